// SPDX-License-Identifier: GPL-2.0
/* How much an arena holds: its limit, the worker's top-ups, and why calls fail. */
#include "../src/pages/sanitizer.h"
#include "harness.h"

static void set_limit_refuses_less_than_the_reserve(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_128K, .limit = SZ_1M);

	KUNIT_EXPECT_EQ(test, kalloc_arena_set_limit(arena, SZ_64K), -EINVAL);
	kt_expect_line(test, "below the reserve");
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), SZ_1M);

	KUNIT_EXPECT_EQ(test, kalloc_arena_set_limit(arena, SZ_128K + 1), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), SZ_128K + PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, kalloc_arena_set_limit(arena, SIZE_MAX), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), SIZE_MAX);
	KUNIT_EXPECT_EQ(test, kalloc_arena_set_limit(arena, 0), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), SZ_128K);
}

static void a_higher_limit_allows_growth(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K);

	KUNIT_EXPECT_NULL(test, kalloc(arena, SZ_128K, KT_MAY_BLOCK));
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_limit(arena, SZ_256K), 0);
	kt_alloc(test, arena, SZ_128K);
	KUNIT_EXPECT_LE(test, kt_stat(arena, reserved_bytes), SZ_256K);
}

static void a_lower_limit_trims_and_spares_live_blocks(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .limit = SZ_4M);
	void *live = kt_alloc(test, arena, 200000), *chain;
	u64 busy = kt_stat(arena, reserved_bytes);

	kalloc_free(kt_alloc(test, arena, 500000));
	KUNIT_ASSERT_GT(test, kt_stat(arena, reserved_bytes), busy);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_limit(arena, SZ_128K), 0);
	KUNIT_EXPECT_LE(test, kt_stat(arena, reserved_bytes), busy);
	busy = kt_stat(arena, reserved_bytes);

	KUNIT_EXPECT_GT(test, kt_exhaust(arena, 5000, KT_MAY_BLOCK, &chain), 0);
	KUNIT_EXPECT_NULL(test, kalloc(arena, 5000, KT_ATOMIC));
	kt_await_worker(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), busy);
	KUNIT_EXPECT_TRUE(test, kt_holds(live, 200000, 0));

	kt_free_chain(chain);
	kalloc_free(live);
	KUNIT_EXPECT_EQ(test, kalloc_arena_trim(arena), busy - SZ_64K);
}

/* Giving back chunks that would not make enough room would only cost the next callers. */
static void a_hopeless_request_trades_nothing(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_512K);
	u64 held;

	kt_alloc(test, arena, 200000);
	kalloc_free(kt_alloc(test, arena, 100000));
	held = kt_stat(arena, reserved_bytes);
	KUNIT_EXPECT_NULL(test, kalloc(arena, 400000, KT_MAY_BLOCK));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), held);
}

static const struct gfp_case {
	const char *name;
	gfp_t gfp;
	bool grows;
} gfps[] = {
	{ "GFP_KERNEL", GFP_KERNEL, true },
	{ "GFP_KERNEL_ACCOUNT", GFP_KERNEL_ACCOUNT, true },
	{ "GFP_USER", GFP_USER, true },
	{ "GFP_NOFS", GFP_NOFS, true },
	{ "GFP_NOIO", GFP_NOIO, true },
	{ "__GFP_NORETRY", GFP_KERNEL | __GFP_NORETRY, true },
	{ "GFP_ATOMIC", GFP_ATOMIC },
	{ "GFP_NOWAIT", GFP_NOWAIT },
	{ "none" },
};

KUNIT_ARRAY_PARAM_DESC(gfps, gfps, name);

static void only_a_call_that_may_block_grows(struct kunit *test)
{
	const struct gfp_case *param = test->param_value;
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_1M);

	KUNIT_EXPECT_EQ(test, !!kalloc(arena, 100000, param->gfp | __GFP_NOWARN), param->grows);
	if (param->grows)
		return;
	kt_await_worker(arena);
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, 100000, param->gfp));
}

static void the_worker_tops_up_before_a_call_fails(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .limit = SZ_512K);
	size_t got = 0;

	for (; kalloc(arena, 1000, KT_ATOMIC); got += 1000)
		kt_await_worker(arena);
	KUNIT_EXPECT_GT(test, got, SZ_512K * 4 / 5);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_512K);
}

static const size_t fill_sizes[] = {
	64, 65, 129, 257, 1025, 2049, 4097, 8193, 16385, 31000, SZ_32K,
};

static void describe_size(const size_t *size, char *desc)
{
	snprintf(desc, KUNIT_PARAM_DESC_SIZE, "%zu", *size);
}

KUNIT_ARRAY_PARAM(fill_sizes, fill_sizes, describe_size);

static void one_size_fills_four_fifths(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M);
	const size_t *size = test->param_value;
	void *chain;

	/* The gap that KASAN needs between slots is not held against them. */
	KUNIT_EXPECT_GE(test, (*size + SLOT_GAP) * kt_exhaust(arena, *size, KT_ATOMIC, &chain),
			SZ_1M * 4 / 5);
}

static void unhonoured_gfp_flags_give_null(struct kunit *test)
{
	static const gfp_t refused[] = {
		__GFP_NOFAIL, __GFP_DMA, __GFP_DMA32, __GFP_HIGHMEM, __GFP_MOVABLE,
	};
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M);
	void *p = kt_alloc(test, arena, 64);
	size_t i;

	/* With a block in the cache, so that the fast paths have to refuse too. */
	kalloc_free(kt_alloc(test, arena, 64));
	for (i = 0; i < ARRAY_SIZE(refused); i++) {
		gfp_t gfp = GFP_KERNEL | refused[i];

		KUNIT_EXPECT_NULL(test, kalloc(arena, 64, gfp));
		KUNIT_EXPECT_NULL(test, kalloc_zalloc(arena, 64, gfp));
		KUNIT_EXPECT_NULL(test, kalloc_aligned(arena, 64, 64, gfp));
		KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p, 640, gfp));
	}
	KUNIT_EXPECT_TRUE(test, kt_holds(p, 64, 0));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 4 * ARRAY_SIZE(refused));
	/* Once a boot, so not at all if the suite is run again. */
	KUNIT_EXPECT_LE(test, kt_log_lines(), 1);
}

static void a_failure_names_its_cause(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K);
	size_t too_large = KALLOC_MAX_SIZE + 1;
	void *first = kt_alloc(test, arena, 30000);

	kt_alloc(test, arena, 10000);
	KUNIT_EXPECT_NULL(test, kalloc(arena, 40000, KT_MAY_BLOCK));
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);

	KUNIT_EXPECT_NULL(test, kalloc(arena, 40000, GFP_KERNEL));
	KUNIT_EXPECT_TRUE(test, kt_logged("40000 bytes for %s", __func__));
	kt_expect_line(test, "at its limit");

	kalloc_free(first);
	KUNIT_EXPECT_NULL(test, kalloc(arena, 40000, GFP_KERNEL));
	KUNIT_EXPECT_TRUE(test, kt_logged("block %llu,", kt_stat(arena, largest_free)));
	kt_expect_line(test, "fragmentation");
	KUNIT_EXPECT_GT(test, kt_stat(arena, fragmentation_pct), 40);
	KUNIT_EXPECT_LT(test, kt_stat(arena, fragmentation_pct), 55);

	KUNIT_EXPECT_NULL(test, kalloc(arena, too_large, GFP_KERNEL));
	kt_expect_line(test, "that large");
	KUNIT_EXPECT_NULL(test, kalloc_aligned(arena, 8, 24, GFP_KERNEL));
	kt_expect_line(test, "alignment");
	KUNIT_EXPECT_NULL(test, kalloc_aligned(arena, 8, 0, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_aligned(arena, 8, SZ_4M, KT_MAY_BLOCK));

	kalloc_arena_set_limit(arena, SZ_1M);
	KUNIT_EXPECT_NULL(test, kalloc(arena, 40000, GFP_ATOMIC));
	kt_expect_line(test, "cannot sleep");
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 8);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, busy_failures), 0);
}

static void failure_lines_are_rate_limited(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = 1);
	unsigned int i;

	for (i = 0; i < 100; i++)
		KUNIT_EXPECT_NULL(test, kalloc(arena, SZ_1M, GFP_ATOMIC));
	KUNIT_EXPECT_GT(test, kt_log_lines(), 0);
	KUNIT_EXPECT_LT(test, kt_log_lines(), 50);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 100);
}

static void peaks_last_until_they_are_reset(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_4M, .flags = KALLOC_NO_CACHE);

	kt_alloc(test, arena, 10000);
	kalloc_free(kt_alloc(test, arena, 500000));
	kalloc_arena_trim(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, peak_used_bytes), 510000);
	KUNIT_EXPECT_GE(test, kt_stat(arena, peak_extent_bytes), 510000);

	kalloc_arena_reset_peak(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, peak_used_bytes), 10000);
	KUNIT_EXPECT_GE(test, kt_stat(arena, peak_extent_bytes), 10000);
	KUNIT_EXPECT_LT(test, kt_stat(arena, peak_extent_bytes), 10000 + SZ_4K);
}

/* Many free blocks that are all just too small: the worst case of a list search. */
static u64 examined_behind(struct kunit *test, const char *policy, unsigned int holes)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M, .policy = policy,
					      .flags = KALLOC_NO_CACHE | KALLOC_SPLIT_FRONT);
	void *chain = NULL;
	u64 before;

	while (holes--) {
		void **hole = kt_alloc(test, arena, 1024);

		*hole = chain;
		chain = hole;
		kt_alloc(test, arena, 200);
	}
	kt_free_chain(chain);
	before = kt_stat(arena, blocks_examined);
	kt_alloc(test, arena, 1040);
	return kt_stat(arena, blocks_examined) - before;
}

static void a_search_does_not_grow_with_the_heap(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, examined_behind(test, "slab", 300),
			examined_behind(test, "slab", 30));
	KUNIT_EXPECT_EQ(test, examined_behind(test, "segregated", 300),
			examined_behind(test, "segregated", 30));
	KUNIT_EXPECT_GT(test, examined_behind(test, "segregated-pow2", 300), 300);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(set_limit_refuses_less_than_the_reserve),
	KUNIT_CASE(a_higher_limit_allows_growth),
	KUNIT_CASE(a_lower_limit_trims_and_spares_live_blocks),
	KUNIT_CASE(a_hopeless_request_trades_nothing),
	KUNIT_CASE_PARAM(only_a_call_that_may_block_grows, gfps_gen_params),
	KUNIT_CASE(the_worker_tops_up_before_a_call_fails),
	KUNIT_CASE_PARAM(one_size_fills_four_fifths, fill_sizes_gen_params),
	KUNIT_CASE(unhonoured_gfp_flags_give_null),
	KUNIT_CASE(a_failure_names_its_cause),
	KUNIT_CASE(failure_lines_are_rate_limited),
	KUNIT_CASE(peaks_last_until_they_are_reset),
	KUNIT_CASE(a_search_does_not_grow_with_the_heap),
	{}
};

KT_SUITE(limit, cases);
