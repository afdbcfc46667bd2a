// SPDX-License-Identifier: GPL-2.0
/* Calls made under a heap's lock, which is where an NMI or a probe on kalloc can find itself. */
#include "../src/api/arena.h"
#include "../src/cache/loan.h"
#include "harness.h"

/* Whether @arena serves @size to a caller whose own CPU has @heap locked. */
static bool serves_under(struct kalloc_heap *heap, struct kalloc_arena *arena, size_t size)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	void *p;

	if (!kalloc_heap_lock(heap, &call))
		return false;
	p = kalloc(arena, size, KT_ATOMIC);
	kalloc_free(p);
	kalloc_heap_unlock(heap);
	return p;
}

static struct kalloc_arena *arena_on_one_node(struct kunit *test, size_t reserve)
{
	return kt_arena(test, .reserve = reserve, .flags = KALLOC_BIND_NODE,
			.node = first_memory_node);
}

static void the_first_nested_call_is_served(struct kunit *test)
{
	static const size_t cases[][2] = {
		{ SZ_32K, 24 }, { SZ_64K, 9000 }, { SZ_256K, 4000 }, { SZ_1M, 30000 },
		{ SZ_4M, 512 }, { SZ_16M, 250000 },
	};
	unsigned int i, round;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kalloc_arena *arena = arena_on_one_node(test, cases[i][0]);
		size_t size = cases[i][1];

		for (round = 0; round < 2; round++) {
			kt_alloc(test, arena, 100);
			KUNIT_EXPECT_TRUE_MSG(test, serves_under(arena->pool.heaps[0], arena, size),
					      "%zu of %zu bytes", size, cases[i][0]);
			kt_await_worker(arena);
			kalloc_arena_reset(arena);
		}
	}
}

static void the_stock_for_nested_calls_is_no_loss_to_others(struct kunit *test)
{
	size_t reserve;

	for (reserve = SZ_64K; reserve <= SZ_4M; reserve *= 4) {
		struct kalloc_arena *arena = arena_on_one_node(test, reserve);

		kt_alloc(test, arena, 10000);
		KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, reserve - SZ_16K, GFP_ATOMIC));
	}
}

static void a_call_on_top_of_two_others_is_served(struct kunit *test)
{
	struct kalloc_arena *outer = arena_on_one_node(test, SZ_1M);
	struct kalloc_arena *arena = arena_on_one_node(test, SZ_1M);
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	bool by_spare, by_main;

	kt_alloc(test, arena, 100);
	kalloc_heap_enter(outer->pool.heaps[0], &call);
	by_spare = serves_under(arena->pool.heaps[0], arena, 10000);
	by_main = serves_under(spare_heap(&arena->pool), arena, 10000);
	kalloc_heap_unlock(outer->pool.heaps[0]);
	KUNIT_EXPECT_TRUE(test, by_spare);
	KUNIT_EXPECT_TRUE(test, by_main);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(the_first_nested_call_is_served),
	KUNIT_CASE(the_stock_for_nested_calls_is_no_loss_to_others),
	KUNIT_CASE(a_call_on_top_of_two_others_is_served),
	{}
};

KT_SUITE(nested, cases);
