// SPDX-License-Identifier: GPL-2.0
/* The boundary-tag heap, block by block: split, coalesce, realloc, and the flags that undo them. */
#include "script.h"

#define FRONT	KALLOC_SPLIT_FRONT

static const struct kt_step five[] = {
	{ 'a', 100 }, { 'b', 196 }, { 'c', 300 }, { 'd', 396 },
	{ 'e', 500, "a104 b200 c304 d400 e504 _" },
	{}
};

static const struct kt_step by_turns[] = {
	{ 'a', 2996 }, { 'b', 20 }, { 'c', 2996 }, { 'd', 20 },
	{ 'e', 2996, "a3000 b24 c3000 d24 e3000 _" },
	{}
};

/* Fills the chunk after those five, so that every policy has to choose the same block. */
#define REST	(SZ_64K - 16 - 1512 - 4)

static const struct kt_script scripts[] = {
	{ "tags take 4 bytes, sizes are multiples of 8 from 16", NULL, FRONT, NULL, {
		{ 'a', 1, "a16 _" },
		{ 'b', 12, "a16 b16 _" },
		{ 'c', 13, "a16 b16 c24 _" },
		{ 'd', 20, "a16 b16 c24 d24 _" },
		/* The prologue and the epilogue take 16 bytes of the chunk. */
		{ 'e', SZ_64K - 16 - 80 - 4, "a16 b16 c24 d24 e65440" },
		{ 'e', 0, "a16 b16 c24 d24 _" },
	} },
	{ "a split leaves a whole block or nothing", NULL, FRONT, five, {
		{ 'z', REST },
		{ 'b', 0, "a104 _200 c304 d400 e504 z64008" },
		{ 'f', 180, "a104 f184 _16 c304 d400 e504 z64008" },
		{ 'f', 0, "a104 _200 c304 d400 e504 z64008" },
		{ 'f', 188, "a104 f200 c304 d400 e504 z64008" },
	} },
	{ "coalescing with neither, the next, the previous", NULL, FRONT, five, {
		{ 'c', 0, "a104 b200 _304 d400 e504 _" },
		{ 'b', 0, "a104 _504 d400 e504 _" },
		{ 'd', 0, "a104 _904 e504 _" },
	} },
	{ "coalescing with both, and at the edges", NULL, FRONT, five, {
		{ 'a', 0, "_104 b200 c304 d400 e504 _" },
		{ 'c', 0, "_104 b200 _304 d400 e504 _" },
		{ 'b', 0, "_608 d400 e504 _" },
		{ 'e', 0, "_608 d400 _" },
		{ 'd', 0, "_" },
	} },
	{ "an aligned block leaves a free one in front", NULL, FRONT, NULL, {
		{ 'a', 100, "_240 a104 _", 256 },
		/* 8 bytes on would be aligned, but are too few for a block. */
		{ 'b', 300, "_240 a104 _24 b304 _", 16 },
		{ 'a', 0, "_368 b304 _" },
	} },
	{ "realloc shrinks in place", NULL, FRONT, five, {
		{ 'b', 190, "a104 b200 c304 d400 e504 _" },
		{ 'b', 188, "a104 b200 c304 d400 e504 _" },
		{ 'b', 100, "a104 b104 _96 c304 d400 e504 _" },
		{ 'b', 92, "a104 b96 _104 c304 d400 e504 _" },
		{ 'e', 1, "a104 b96 _104 c304 d400 e16 _" },
	} },
	{ "realloc grows into the next block", NULL, FRONT, five, {
		{ 'c', 0 },
		{ 'b', 300, "a104 b304 _200 d400 e504 _" },
		{ 'b', 490, "a104 b504 d400 e504 _" },
		{ 'e', 1500, "a104 b504 d400 e1504 _" },
	} },
	{ "realloc slides back, and else moves", NULL, FRONT, five, {
		{ 'a', 0 },
		{ 'b', 252, "b256 _48 c304 d400 e504 _" },
		{ 'd', 0 },
		{ 'c', 732, "b256 c736 _16 e504 _" },
		{ 'b', 260, "_256 c736 _16 e504 b264 _" },
	} },
	{ "small blocks between large ones get a nursery", NULL, 0, by_turns, {
		{ 'f', 20, "a3000 b24 c3000 d24 e3000 _24 f24 _" },
		{ 'g', 2996, "a3000 b24 c3000 d24 e3000 _24 f24 g3000 _" },
		{ 'h', 20, "a3000 b24 c3000 d24 e3000 h24 f24 g3000 _" },
	} },
	{ "a free starts the count for a nursery anew", NULL, 0, by_turns, {
		{ 'e', 0 }, { 'e', 2996 },
		{ 'f', 20, "a3000 b24 c3000 d24 e3000 f24 _" },
	} },
	{ "split-front", NULL, FRONT, by_turns, {
		{ 'f', 20, "a3000 b24 c3000 d24 e3000 f24 _" },
	} },
	{ "realloc slides back rather than move the break", NULL, FRONT, NULL, {
		{ 'a', 20 }, { 'b', 996 }, { 'c', 996 }, { 'b', 0 }, { 'a', 0 },
		{ 'a', 20, "a24 _1000 c1000 _" },
		{ 'c', 1196, "a24 _48 c1200 _" },
		{ 'c', 2996, "a24 _48 c3000 _" },
	} },
	{ "defer-coalesce", NULL, FRONT | KALLOC_DEFER_COALESCE, five, {
		{ 'z', REST },
		{ 'b', 0 }, { 'd', 0 },
		{ 'c', 0, "a104 _200 _304 _400 e504 z64008" },
		{ 'd', 396, "a104 _200 _304 d400 e504 z64008" },
		{ 'g', 420, "a104 g424 _80 d400 e504 z64008" },
	} },
	{ "footers", NULL, FRONT | KALLOC_FOOTERS, NULL, {
		{ 'a', 8, "a16 _" },
		{ 'b', 9, "a16 b24 _" },
		{ 'c', 100, "a16 b24 c112 _" },
		{ 'b', 0, "a16 _24 c112 _" },
		{ 'a', 0, "_40 c112 _" },
	} },
	/* A block takes all that is free up to the break, which here moves by 4 KiB. */
	{ "no-split", "implicit-first", KALLOC_NO_SPLIT | KALLOC_EAGER_BREAK, NULL, {
		{ 'a', 100, "a4096 _" },
		{ 'b', 100, "a4096 b4096 _" },
		{ 'a', 10, "a4096 b4096 _" },
		{ 'a', 0, "_4096 b4096 _" },
		{ 'c', 1, "c4096 b4096 _" },
	} },
	{ "copy-realloc", NULL, FRONT | KALLOC_COPY_REALLOC, NULL, {
		{ 'a', 100, "a104 _" },
		{ 'a', 196, "_104 a200 _" },
		{ 'a', 180, "_304 a184 _" },
	} },
};

KUNIT_ARRAY_PARAM_DESC(scripts, scripts, name);

/* The first block fits in the break's first step; the second needs more than another. */
static u64 extent_after_two_blocks(struct kunit *test, unsigned int flags)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .policy = "implicit-first",
					      .flags = FRONT | flags);

	kt_alloc(test, arena, 2996);
	kt_alloc(test, arena, 9996);
	return kt_stat(arena, peak_extent_bytes);
}

static void eager_break_moves_by_the_whole_request(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, extent_after_two_blocks(test, 0), 16 + 3000 + 10000);
	KUNIT_EXPECT_EQ(test, extent_after_two_blocks(test, KALLOC_EAGER_BREAK),
			16 + SZ_4K + 10000);
}

static void the_break_moves_by_what_is_missing(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .policy = "segregated");
	void *p;

	kt_alloc(test, arena, 100);
	p = kt_alloc(test, arena, 196);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, peak_extent_bytes), 16 + 104 + 200);
	kalloc_free(p);
	kt_alloc(test, arena, 300);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, peak_extent_bytes), 16 + 104 + 304);
}

/* If the small blocks stood between the large ones, the heap would nearly double. */
static void large_blocks_merge_past_small_ones(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_2M, .policy = "segregated");
	const unsigned int n = 2000;
	void **large = kunit_kcalloc(test, n, sizeof(*large), GFP_KERNEL);
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, large);
	for (i = 0; i < n; i++) {
		kt_alloc(test, arena, 36);
		large[i] = kt_alloc(test, arena, 196);
	}
	kalloc_free_bulk(n, large);
	for (i = 0; i < n; i++)
		kt_alloc(test, arena, 236);
	KUNIT_EXPECT_LE(test, kt_stat(arena, peak_extent_bytes), n * (40 + 240) * 102 / 100);
}

static void bytes_and_work_are_counted_exactly(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .policy = "implicit-first",
					      .flags = FRONT);
	void *a = kt_alloc(test, arena, 100), *b = kt_alloc(test, arena, 196);
	struct kalloc_stats stats;

	kt_alloc(test, arena, 300);
	kt_alloc(test, arena, 396);
	kalloc_free(a);
	kalloc_free(b);

	kalloc_arena_stats(arena, &stats);
	KUNIT_EXPECT_EQ(test, stats.used_bytes, 300 + 396);
	KUNIT_EXPECT_EQ(test, stats.overhead_bytes, 16 + 2 * 4);
	KUNIT_EXPECT_EQ(test, stats.free_bytes, SZ_64K - 16 - 304 - 400);
	KUNIT_EXPECT_EQ(test, stats.peak_used_bytes, 100 + 196 + 300 + 396);
	KUNIT_EXPECT_EQ(test, stats.splits, 4);
	KUNIT_EXPECT_EQ(test, stats.merges, 1);
	KUNIT_EXPECT_EQ(test, stats.searches, 4);
	KUNIT_EXPECT_EQ(test, stats.blocks_examined, 1 + 2 + 3 + 4);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(kt_follows_script, scripts_gen_params),
	KUNIT_CASE(eager_break_moves_by_the_whole_request),
	KUNIT_CASE(the_break_moves_by_what_is_missing),
	KUNIT_CASE(large_blocks_merge_past_small_ones),
	KUNIT_CASE(bytes_and_work_are_counted_exactly),
	{}
};

KT_SUITE(layout, cases);
