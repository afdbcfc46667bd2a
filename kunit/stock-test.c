// SPDX-License-Identifier: GPL-2.0
/* What the worker keeps ready for calls that cannot block, with and without config.min_free. */
#include "harness.h"

#define TABLE	SZ_32K

static void expect_tables(struct kunit *test, struct kalloc_arena *arena, unsigned int n)
{
	u64 held = kt_stat(arena, reserved_bytes), limit = kt_stat(arena, limit_bytes);
	unsigned int got = 0;

	/* The worker must not help meanwhile. */
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_limit(arena, held ?: 1), 0);
	while (got < n && kalloc(arena, TABLE, KT_ATOMIC))
		got++;
	KUNIT_EXPECT_EQ(test, got, n);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_limit(arena, limit), 0);
}

static void it_holds_from_creation_under_every_policy(struct kunit *test)
{
	const char *policy;
	unsigned int i;

	for (i = 0; (policy = kalloc_policy_name(i)); i++) {
		struct kalloc_arena *arena = kt_arena(test, .limit = SZ_16M, .min_free = TABLE,
						      .policy = policy);

		KUNIT_EXPECT_LE(test, kt_stat(arena, reserved_bytes), 4 * TABLE);
		expect_tables(test, arena, 1);
	}
	expect_tables(test, kt_arena(test, .limit = SZ_16M, .min_free = 3 * SZ_1M), 90);
}

static void it_is_kept_up_behind_any_call(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_16M, .min_free = 4 * TABLE);
	unsigned int i;

	for (i = 0; i < 100; i++) {
		gfp_t gfp = i % 20 < 10 ? GFP_KERNEL : GFP_ATOMIC;

		KUNIT_ASSERT_NOT_NULL(test, kalloc(arena, TABLE, gfp));
		kt_await_worker(arena);
		KUNIT_ASSERT_GE(test, kt_stat(arena, largest_free), 4 * TABLE);
	}
	KUNIT_EXPECT_LE(test, kt_stat(arena, reserved_bytes), 200 * TABLE);
}

static void scattered_bytes_do_not_count(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M, .min_free = TABLE);
	void *chain, **p;

	kt_exhaust(arena, 9000, KT_MAY_BLOCK, &chain);
	for (p = chain; p && *p; p = *p) {
		void **gone = *p;

		*p = *gone;
		kalloc_free(gone);
	}
	KUNIT_ASSERT_GT(test, kt_stat(arena, free_bytes), 8 * TABLE);
	KUNIT_ASSERT_LT(test, kt_stat(arena, largest_free), TABLE);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_limit(arena, SZ_4M), 0);
	expect_tables(test, arena, 1);
}

static void trim_and_reset_leave_it(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_16M, .min_free = 4 * TABLE);

	kalloc_free(kt_alloc(test, arena, SZ_2M));
	KUNIT_EXPECT_GE(test, kalloc_arena_trim(arena), SZ_1M);
	KUNIT_EXPECT_LE(test, kt_stat(arena, reserved_bytes), SZ_1M);
	expect_tables(test, arena, 4);
	kalloc_arena_reset(arena);
	expect_tables(test, arena, 4);
}

static void the_limit_comes_first(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_256K, .min_free = SIZE_MAX);

	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_256K);
}

static void a_refusal_at_the_limit_gets_a_larger_chunk(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_1M);
	void *chain;

	kt_exhaust(arena, 9000, KT_MAY_BLOCK, &chain);
	kt_free_chain(chain);
	KUNIT_ASSERT_NULL(test, kalloc(arena, SZ_512K, KT_ATOMIC));
	kt_await_worker(arena);
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, SZ_512K, GFP_ATOMIC));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(it_holds_from_creation_under_every_policy),
	KUNIT_CASE(it_is_kept_up_behind_any_call),
	KUNIT_CASE(scattered_bytes_do_not_count),
	KUNIT_CASE(trim_and_reset_leave_it),
	KUNIT_CASE(the_limit_comes_first),
	KUNIT_CASE(a_refusal_at_the_limit_gets_a_larger_chunk),
	{}
};

KT_SUITE(stock, cases);
