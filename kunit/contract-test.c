// SPDX-License-Identifier: GPL-2.0
/* The interface's promises, under every policy and flag. The exemptions are in variant.c. */
#include <linux/mm.h>

#include "../src/pages/sanitizer.h"
#include "peek.h"
#include "variant.h"

/* On either side of each boundary that some policy has. */
static const size_t sizes[] = {
	1, 7, 8, 9, 12, 13, 16, 17, 24, 63, 64, 65, 127, 128, 129, 248, 256, 257, 504, 513, 1000,
	2040, 4088, 4096, 4097, 8192, 8193, 20000,
};

#define NR_SIZES	ARRAY_SIZE(sizes)

static void blocks_are_apart_and_counted(struct kunit *test, struct kalloc_arena *arena)
{
	size_t used = 0, i;
	void *p[NR_SIZES];

	for (i = 0; i < NR_SIZES; i++) {
		p[i] = kalloc(arena, sizes[i], i % 2 ? GFP_KERNEL : GFP_ATOMIC);
		KUNIT_ASSERT_NOT_NULL(test, p[i]);
		KUNIT_EXPECT_TRUE(test, IS_ALIGNED((unsigned long)p[i], kt_align(test)));
		KUNIT_EXPECT_TRUE(test, virt_addr_valid(p[i]));
		KUNIT_EXPECT_GE(test, kalloc_usable_size(p[i]), sizes[i]);
		if (kt_align(test) > 8)
			KUNIT_EXPECT_EQ(test, kalloc_usable_size(p[i]) % kt_align(test), 0);
		used += kalloc_usable_size(p[i]);
		kt_fill(p[i], sizes[i], i);
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), used);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), NR_SIZES);
	kt_expect_sound(test, arena);

	for (i = 0; i < NR_SIZES; i++) {
		KUNIT_EXPECT_TRUE(test, kt_holds(p[i], sizes[i], i));
		kalloc_free(p[i]);
		KUNIT_EXPECT_EQ(test, kalloc_usable_size(p[i]), 0);
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, allocs), NR_SIZES);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, frees), NR_SIZES);
	KUNIT_EXPECT_GE(test, kt_stat(arena, peak_used_bytes), used);
}

static void roundup_costs_no_more(struct kunit *test, struct kalloc_arena *arena)
{
	bool whole = kt_config(test, 0, 0).flags & KALLOC_NO_SPLIT;
	size_t i;

	for (i = 0; i < NR_SIZES; i++) {
		size_t rounded = kalloc_size_roundup(arena, sizes[i]);
		void *p = kt_alloc(test, arena, rounded);

		KUNIT_EXPECT_GE(test, rounded, sizes[i]);
		KUNIT_EXPECT_EQ(test, kalloc_size_roundup(arena, rounded), rounded);
		/* It may keep a remainder too small to split off, or come from the next bin up. */
		if (!whole)
			KUNIT_EXPECT_LE(test, kalloc_usable_size(p), rounded + rounded / 8 + 8);
		kalloc_free(p);
	}
	KUNIT_EXPECT_EQ(test, kalloc_size_roundup(arena, 0), 0);
	KUNIT_EXPECT_EQ(test, kalloc_size_roundup(arena, KALLOC_MAX_SIZE), KALLOC_MAX_SIZE);
	KUNIT_EXPECT_EQ(test, kalloc_size_roundup(arena, SIZE_MAX), SIZE_MAX);
}

static void aligned_blocks_are_aligned(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t asked[] = { 1, 40, 128, 700 };
	size_t align, i;

	for (align = 1; align <= SZ_128K; align *= align < SZ_512 ? 2 : 4) {
		void *p[ARRAY_SIZE(asked)];

		for (i = 0; i < ARRAY_SIZE(asked); i++) {
			p[i] = kalloc_aligned(arena, asked[i], align, GFP_KERNEL);
			KUNIT_ASSERT_NOT_NULL_MSG(test, p[i], "%zu at %zu", asked[i], align);
			KUNIT_EXPECT_EQ(test, (unsigned long)p[i] % max(align, kt_align(test)), 0);
			kt_fill(p[i], asked[i], i);
		}
		for (i = 0; i < ARRAY_SIZE(asked); i++) {
			KUNIT_EXPECT_TRUE(test, kt_holds(p[i], asked[i], i));
			kalloc_free(p[i]);
		}
	}
}

static void sizes_at_the_edges(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t huge[] = { KALLOC_MAX_SIZE + 1, U32_MAX - 7, SIZE_MAX / 2, SIZE_MAX };
	size_t i;
	u8 *p;

	KUNIT_EXPECT_PTR_EQ(test, kalloc(arena, 0, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_EXPECT_PTR_EQ(test, kalloc_aligned(arena, 0, 64, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_EXPECT_PTR_EQ(test, kalloc_realloc(arena, NULL, 0, GFP_KERNEL), ZERO_SIZE_PTR);
	for (i = 0; i < ARRAY_SIZE(huge); i++) {
		KUNIT_EXPECT_NULL(test, kalloc(arena, huge[i], KT_MAY_BLOCK));
		KUNIT_EXPECT_NULL(test, kalloc_aligned(arena, huge[i], 64, KT_MAY_BLOCK));
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 2 * ARRAY_SIZE(huge));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), 0);

	p = kalloc(arena, KALLOC_MAX_SIZE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, p);
	p[0] = 1;
	p[KALLOC_MAX_SIZE - 1] = 1;
	KUNIT_EXPECT_TRUE(test, virt_addr_valid(p));
	for (i = 0; i < ARRAY_SIZE(huge); i++)
		if (huge[i] > kalloc_usable_size(p))
			KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p, huge[i], KT_MAY_BLOCK));
	KUNIT_EXPECT_GE(test, kalloc_usable_size(p), KALLOC_MAX_SIZE);
}

static void zeroes_outlast_realloc(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t steps[] = { 5, 13, 100, 90, 101, 3000, 9, 5000, 4900, 5100, 9000, 300 };
	size_t had = 0, i;
	void *p = NULL;

	/* Leave no zero in the arena that a missing memset could pass off as its own. */
	while ((i = kt_stat(arena, largest_free)))
		memset(kalloc(arena, i, GFP_KERNEL), 0xff, i);
	kalloc_arena_reset(arena);

	for (i = 0; i < ARRAY_SIZE(steps); had = steps[i++]) {
		size_t kept = min(had, steps[i]);
		void *other = kalloc(arena, steps[i], GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, other);
		memset(other, 0xff, steps[i]);
		kalloc_free(other);
		other = kalloc_zalloc(arena, steps[i], GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, other);
		KUNIT_EXPECT_TRUE(test, kt_all(other, steps[i], 0));
		kalloc_free(other);

		p = kalloc_realloc(arena, p, steps[i], GFP_KERNEL | __GFP_ZERO);
		KUNIT_ASSERT_NOT_NULL(test, p);
		KUNIT_EXPECT_TRUE(test, kt_holds(p, kept, 0));
		KUNIT_EXPECT_TRUE_MSG(test, kt_all(p + kept, steps[i] - kept, 0), "step %zu", i);
		kt_fill(p, steps[i], 0);
	}
}

static void realloc_works_in_place(struct kunit *test, struct kalloc_arena *arena)
{
	void *p = kalloc_realloc(arena, ZERO_SIZE_PTR, 10000, GFP_KERNEL), *q;

	KUNIT_ASSERT_FALSE(test, ZERO_OR_NULL_PTR(p));
	kt_fill(p, 10000, 0);
	q = kalloc_realloc(arena, p, 40000, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, q);
	KUNIT_EXPECT_TRUE(test, kt_holds(q, 10000, 0));
	KUNIT_EXPECT_EQ(test, q == p, kt_keeps(test, KT_GROWS_IN_PLACE));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, allocs), q == p ? 1 : 2);
	kt_fill(q, 40000, 0);

	p = kalloc_realloc(arena, q, 1000, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, p);
	KUNIT_EXPECT_TRUE(test, kt_holds(p, 1000, 0));
	KUNIT_EXPECT_EQ(test, p == q, kt_keeps(test, KT_SHRINKS_IN_PLACE));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes) < 2000, kt_keeps(test, KT_SHRINK_FREES));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), kalloc_usable_size(p));

	KUNIT_EXPECT_PTR_EQ(test, kalloc_realloc(arena, p, 0, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);
}

static void realloc_keeps_or_gains_alignment(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t steps[][2] = {
		{ 40, 64 }, { 200, 64 }, { 190, 256 }, { 3000, SZ_4K }, { 9000, SZ_4K },
		{ 100, SZ_4K }, { 100, SZ_16K }, { 20000, 512 }, { 8, 1 },
	};
	size_t had = 0, i;
	void *p = NULL;

	for (i = 0; i < ARRAY_SIZE(steps); had = steps[i++][0]) {
		size_t size = steps[i][0], align = steps[i][1], kept = min(had, size);

		p = kalloc_realloc_aligned(arena, p, size, align, GFP_KERNEL | __GFP_ZERO);
		KUNIT_ASSERT_NOT_NULL_MSG(test, p, "step %zu", i);
		KUNIT_EXPECT_EQ(test, (unsigned long)p % max(align, kt_align(test)), 0);
		KUNIT_EXPECT_TRUE(test, kt_holds(p, kept, 0) && kt_all(p + kept, size - kept, 0));
		kt_fill(p, size, 0);
		/* A neighbour, so that it cannot always grow in place. */
		kt_alloc(test, arena, 24);
	}

	/* A refusal leaves the block as it was. */
	KUNIT_EXPECT_NULL(test, kalloc_realloc_aligned(arena, p, 8, 24, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_realloc_aligned(arena, p, 8, 0, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_realloc_aligned(arena, p, 8, SZ_4M, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_realloc_aligned(arena, p, SZ_1M, 64, KT_MAY_BLOCK));
	KUNIT_EXPECT_TRUE(test, kt_holds(p, had, 0));
	p = kalloc_realloc_aligned(arena, p, 0, 64, GFP_KERNEL);
	KUNIT_EXPECT_PTR_EQ(test, p, ZERO_SIZE_PTR);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), ARRAY_SIZE(steps));
}

static void realloc_in_a_full_arena(struct kunit *test, struct kalloc_arena *arena)
{
	void *p = kt_alloc(test, arena, 3000), *chain;
	size_t usable = kalloc_usable_size(p), size;

	for (size = SZ_4K; size >= 8; size /= 2)
		kt_exhaust(arena, size, KT_MAY_BLOCK, &chain);
	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p, 9000, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p, 9000, KT_ATOMIC));
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(p), usable);
	KUNIT_EXPECT_TRUE(test, kt_holds(p, 3000, 0));

	/* Not even an injected fault fails a shrink. */
	kalloc_arena_inject_faults(arena, 0, 1);
	for (size = 2999; size; size /= 3) {
		p = kalloc_realloc(arena, p, size, GFP_ATOMIC);
		KUNIT_ASSERT_NOT_NULL(test, p);
		KUNIT_EXPECT_TRUE(test, kt_holds(p, size, 0));
	}
}

/* In a full arena, and from a caller who cannot sleep. */
static void a_freed_block_is_had_again(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t asked[] = { 100, 600, 5000 };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(asked); i++) {
		void *p = kt_alloc(test, arena, asked[i]), *chain;

		KUNIT_ASSERT_GT(test, kt_exhaust(arena, asked[i], KT_MAY_BLOCK, &chain), 0);
		kalloc_free(p);
		p = kalloc(arena, asked[i], KT_ATOMIC);
		KUNIT_EXPECT_EQ_MSG(test, !!p, kt_keeps(test, KT_REUSES), "%zu bytes", asked[i]);
		KUNIT_EXPECT_NULL(test, kalloc(arena, asked[i], KT_ATOMIC));
		kalloc_arena_reset(arena);
	}
}

static void freed_blocks_merge(struct kunit *test, struct kalloc_arena *arena)
{
	size_t whole = kt_stat(arena, largest_free);
	void *chain;

	KUNIT_ASSERT_GT(test, kt_exhaust(arena, 100, KT_MAY_BLOCK, &chain), 1);
	kt_free_chain(chain);
	/* What a call that cannot block leaves in the caches, it has the worker merge. */
	if (kt_stat(arena, cached_bytes)) {
		kalloc_free(kalloc(arena, whole, KT_ATOMIC));
		kt_await_worker(arena);
	}
	KUNIT_EXPECT_EQ(test, !!kalloc(arena, whole, KT_ATOMIC), kt_keeps(test, KT_MERGES));
}

static void largest_free_is_served_and_close(struct kunit *test, struct kalloc_arena *arena)
{
	size_t largest, rounds, i;
	void *p[NR_SIZES];

	for (i = 0; i < NR_SIZES; i++)
		p[i] = kalloc(arena, 1 + sizes[5 * i % NR_SIZES] / 4, KT_MAY_BLOCK);
	for (i = 0; i < NR_SIZES; i++)
		if (i % 3)
			kalloc_free(p[i]);

	for (rounds = 0; rounds < 24; rounds++) {
		kalloc_arena_trim(arena);
		largest = kt_stat(arena, largest_free);
		if (!largest)
			break;
		KUNIT_EXPECT_NULL_MSG(test, kalloc(arena, largest + largest / 7 + 1, KT_ATOMIC),
				      "largest_free is %zu", largest);
		KUNIT_ASSERT_NOT_NULL_MSG(test, kalloc(arena, largest, GFP_ATOMIC),
					  "largest_free is %zu", largest);
	}
	KUNIT_EXPECT_GT(test, rounds, 0);
}

/* A scaled-down promise, since some searches are linear. The limit suite has the full one. */
static void one_size_fills_the_arena(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t asked[] = { 65, 513, 1025 };
	size_t least = SIZE_MAX, i;
	void *chain;

	for (i = 0; i < ARRAY_SIZE(asked); i++) {
		size_t n = kt_exhaust(arena, asked[i], KT_MAY_BLOCK, &chain);

		least = min(least, n * (asked[i] + SLOT_GAP));
		kalloc_arena_reset(arena);
	}
	KUNIT_EXPECT_GE(test, least, kt_keeps(test, KT_FILLS) ? SZ_32K * 4 / 5 : 1);
}

static void grows_to_the_limit_and_trims(struct kunit *test, struct kalloc_arena *arena)
{
	void *kept = kt_alloc(test, arena, 100), *chain;
	u64 failures = kt_stat(arena, failures);

	KUNIT_EXPECT_GT(test, kt_exhaust(arena, 3000, KT_MAY_BLOCK, &chain), SZ_128K / 3000);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_32K + SZ_256K);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), failures + 1);
	KUNIT_EXPECT_EQ(test, kalloc_arena_trim(arena), 0);
	kt_expect_sound(test, arena);

	kt_free_chain(chain);
	KUNIT_EXPECT_EQ(test, kalloc_arena_trim(arena), SZ_256K);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_32K);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, chunks), 1);
	KUNIT_EXPECT_TRUE(test, kt_holds(kept, 100, 0));
}

static void empty_chunks_are_traded(struct kunit *test, struct kalloc_arena *arena)
{
	void *chain;

	kt_exhaust(arena, 3000, KT_MAY_BLOCK, &chain);
	KUNIT_ASSERT_GT(test, kt_stat(arena, chunks), 2);
	kt_free_chain(chain);
	KUNIT_EXPECT_LT(test, kt_stat(arena, largest_free), 130000);
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, 130000, GFP_KERNEL));
	KUNIT_EXPECT_LE(test, kt_stat(arena, reserved_bytes), SZ_32K + SZ_256K);
}

static void reset_keeps_the_reserve_alone(struct kunit *test, struct kalloc_arena *arena)
{
	struct kalloc_stats fresh, now;
	void *p[NR_SIZES];
	size_t i;

	kalloc_arena_stats(arena, &fresh);
	for (i = 0; i < NR_SIZES; i++) {
		kalloc_free(kt_alloc(test, arena, sizes[i]));
		p[i] = kt_alloc(test, arena, sizes[i]);
	}
	KUNIT_ASSERT_GT(test, kt_stat(arena, reserved_bytes), SZ_32K);

	kalloc_arena_reset(arena);
	kalloc_arena_stats(arena, &now);
	KUNIT_EXPECT_EQ(test, now.reserved_bytes, SZ_32K);
	KUNIT_EXPECT_EQ(test, now.free_bytes, fresh.free_bytes);
	KUNIT_EXPECT_EQ(test, now.used_bytes + now.cached_bytes + now.live_blocks, 0);
	KUNIT_EXPECT_EQ(test, now.frees, 2 * NR_SIZES);
	for (i = 0; i < NR_SIZES; i++)
		KUNIT_EXPECT_EQ(test, kalloc_usable_size(p[i]), 0);
	kt_alloc(test, arena, fresh.largest_free);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_32K);
}

/* Lockdep and the atomic-sleep checks object if any of this sleeps or takes a sleeping lock. */
static void works_under_a_raw_spinlock(struct kunit *test, struct kalloc_arena *arena)
{
	static DEFINE_RAW_SPINLOCK(lock);
	struct kalloc_stats stats;
	void *p, *large, *chain;
	unsigned long flags;
	size_t n;

	/* On CPU 0 with IRQs off, the kick that would wake the worker cannot arrive. */
	raw_spin_lock_irqsave(&lock, flags);
	p = kalloc_realloc(arena, kalloc(arena, 50, GFP_NOWAIT), 900, GFP_ATOMIC);
	large = kalloc_aligned(arena, SZ_64K, 64, KT_ATOMIC);
	n = kt_exhaust(arena, 1000, KT_ATOMIC, &chain);
	kalloc_arena_stats(arena, &stats);
	kt_free_chain(chain);
	kalloc_free(p);
	raw_spin_unlock_irqrestore(&lock, flags);

	KUNIT_EXPECT_NOT_NULL(test, p);
	KUNIT_EXPECT_NULL(test, large);
	KUNIT_EXPECT_GT(test, n, 0);
	KUNIT_EXPECT_EQ(test, stats.reserved_bytes, SZ_32K);

	kt_await_worker(arena);
	KUNIT_EXPECT_NOT_NULL(test, kalloc_aligned(arena, SZ_64K, 64, GFP_ATOMIC));
}

/* An arena is slow to create under KASAN, so promises share one, with a reset in between. */
static struct kalloc_arena *afresh(struct kunit *test, struct kalloc_arena *arena)
{
	kt_expect_sound(test, arena);
	kalloc_arena_reset(arena);
	return arena;
}

static void blocks(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_256K, SZ_8M);

	blocks_are_apart_and_counted(test, arena);
	roundup_costs_no_more(test, afresh(test, arena));
	aligned_blocks_are_aligned(test, afresh(test, arena));
}

static void edges(struct kunit *test)
{
	sizes_at_the_edges(test, kt_variant_arena(test, 0, SIZE_MAX));
}

static void resizing(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_256K, 0);

	realloc_works_in_place(test, arena);
	zeroes_outlast_realloc(test, afresh(test, arena));
	realloc_keeps_or_gains_alignment(test, afresh(test, arena));
}

static void at_the_limit(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_32K, 0);

	freed_blocks_merge(test, arena);
	a_freed_block_is_had_again(test, afresh(test, arena));
	one_size_fills_the_arena(test, afresh(test, arena));
	largest_free_is_served_and_close(test, afresh(test, arena));
	realloc_in_a_full_arena(test, afresh(test, arena));
}

static void growth(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_32K, SZ_32K + SZ_256K);

	reset_keeps_the_reserve_alone(test, arena);
	grows_to_the_limit_and_trims(test, afresh(test, arena));
	empty_chunks_are_traded(test, afresh(test, arena));
	works_under_a_raw_spinlock(test, afresh(test, arena));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(blocks, kt_variants),
	KUNIT_CASE_PARAM(edges, kt_variants),
	KUNIT_CASE_PARAM(resizing, kt_variants),
	KUNIT_CASE_PARAM(at_the_limit, kt_variants),
	KUNIT_CASE_PARAM(growth, kt_variants),
	{}
};

KT_SUITE(contract, cases);
