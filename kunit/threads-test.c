// SPDX-License-Identifier: GPL-2.0
/* Threads that free each other's blocks, while the calls that allow it are made on their arena. */
#include "crowd.h"
#include "variant.h"

static void meddle(struct kunit *test, struct kalloc_arena *arena, unsigned int round)
{
	KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), 0);
	KUNIT_EXPECT_LE(test, kt_stat(arena, reserved_bytes), SZ_1M);
	kalloc_arena_reset_peak(arena);
	if (round % 2)
		kalloc_arena_trim(arena);
	else
		KUNIT_EXPECT_EQ(test, kalloc_arena_set_limit(arena, round % 4 ? SZ_1M : 0), 0);
}

/* The reserve is less than the crowd holds, so chunks come and go. */
static void threads_share_an_arena(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_8K, SZ_1M);

	kt_run_crowd(test, arena, 200, meddle, 4);
	kalloc_arena_trim(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_8K);
}

static void threads_share_warm_caches(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_4M);
	u64 fresh = kt_stat(arena, free_bytes);

	kt_run_crowd(test, arena, 5000, NULL, 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 0);
	KUNIT_EXPECT_GT(test, kt_stat(arena, cached_bytes), 0);
	kalloc_arena_trim(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, free_bytes), fresh);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(threads_share_an_arena, kt_variants),
	KUNIT_CASE(threads_share_warm_caches),
	{}
};

KT_SUITE(threads, cases);
