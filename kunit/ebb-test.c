// SPDX-License-Identifier: GPL-2.0
/* A busy arena gives back the pages of a spike that has passed. */
#include "../src/api/arena.h"
#include "harness.h"

#define SPIKE		SZ_16M

/* Twice as many as it takes to forget the spike. */
#define MANY_CALLS	(128 * (SPIKE / PAGE_SIZE))

static void spike(struct kunit *test, struct kalloc_arena *arena, size_t size)
{
	void *chain = NULL, **p;
	size_t n;

	for (n = SPIKE / size; n; n--) {
		p = kalloc(arena, size, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, p);
		*p = chain;
		chain = p;
	}
	kt_free_chain(chain);
}

/* Returns what the arena holds afterwards. */
static u64 keep_busy(struct kalloc_arena *arena, size_t calls)
{
	while (calls--) {
		kalloc_free(kalloc(arena, 64, GFP_KERNEL));
		cond_resched();
	}
	kt_await_worker(arena);
	return kt_stat(arena, reserved_bytes);
}

static struct kalloc_arena *growing_arena(struct kunit *test)
{
	return kt_arena(test, .reserve = SZ_1M, .limit = 8 * SPIKE);
}

static void a_spike_of_any_size_goes_back(struct kunit *test)
{
	size_t size;

	for (size = 1000; size < SZ_1M; size *= 300) {
		struct kalloc_arena *arena = growing_arena(test);

		spike(test, arena, size);
		KUNIT_EXPECT_GE(test, keep_busy(arena, 1000), SPIKE);
		KUNIT_EXPECT_LE(test, keep_busy(arena, MANY_CALLS), SPIKE / 2);
	}
}

static void a_spike_that_recurs_stays(struct kunit *test)
{
	struct kalloc_arena *arena = growing_arena(test);
	unsigned int i;

	for (i = 0; i < 8; i++) {
		spike(test, arena, 1000);
		KUNIT_ASSERT_GE(test, keep_busy(arena, MANY_CALLS / 16), SPIKE);
	}
}

static void callers_that_cannot_block_keep_it(struct kunit *test)
{
	struct kalloc_arena *arena = growing_arena(test);

	spike(test, arena, 1000);
	kalloc_free(kalloc(arena, 100, GFP_ATOMIC));
	KUNIT_EXPECT_GE(test, keep_busy(arena, MANY_CALLS), SPIKE);
}

/* Each round leaves a chunk that is nearly all hole, and the next one is a little smaller. */
static void holes_do_not_use_up_the_refs(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_16M);
	size_t size, n = 0;
	u32 rows;

	for (size = SZ_2M; size > SZ_256K; size -= SZ_64K, n++) {
		void *p = kalloc(arena, size, GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, p);
		KUNIT_ASSERT_PTR_EQ(test, kalloc_realloc(arena, p, SZ_16K, GFP_KERNEL), p);
		kalloc_arena_trim(arena);
	}
	rows = rcu_dereference_raw(arena->pool.chunks.table)->nr_rows;
	KUNIT_EXPECT_LE(test, (u64)rows * REF_UNIT << ROW_SHIFT, SZ_8M);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, chunks), n);
	kt_expect_sound(test, arena);
	kalloc_arena_reset(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_spike_of_any_size_goes_back),
	KUNIT_CASE(a_spike_that_recurs_stays),
	KUNIT_CASE(callers_that_cannot_block_keep_it),
	KUNIT_CASE(holes_do_not_use_up_the_refs),
	{}
};

KT_SUITE(ebb, cases);
