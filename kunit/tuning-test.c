// SPDX-License-Identifier: GPL-2.0
/* How the default policy suits itself to a load. Judged by counters and layout, never by time. */
#include <linux/cpumask.h>
#include <linux/mm.h>

#include "harness.h"
#include "peek.h"

#define MANY	400

struct load {
	struct kunit *test;
	struct kalloc_arena *arena;
	void **block;
	u64 locks;
};

static struct load new_load(struct kunit *test, size_t reserve)
{
	struct load load = { test };

	load.arena = kt_arena(test, .reserve = reserve);
	load.block = kunit_kcalloc(test, MANY, sizeof(void *), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, load.block);
	return load;
}

/* Since this was last asked. */
static u64 locks_taken(struct load *load)
{
	u64 before = load->locks;

	load->locks = kt_stat(load->arena, lock_acquisitions);
	return load->locks - before;
}

static void take(struct load *load, size_t n, size_t size, size_t align)
{
	size_t i;

	for (i = 0; i < n; i++) {
		load->block[i] = kalloc_aligned(load->arena, size, align, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(load->test, load->block[i]);
		KUNIT_ASSERT_TRUE(load->test, IS_ALIGNED((unsigned long)load->block[i], align));
		kt_fill(load->block[i], size, i);
	}
	for (i = 0; i < n; i++)
		KUNIT_ASSERT_TRUE(load->test, kt_holds(load->block[i], size, i));
}

static void cycle(struct load *load, size_t n, size_t size, unsigned int rounds)
{
	while (rounds--) {
		take(load, n, size, 8);
		kalloc_free_bulk(n, load->block);
	}
}

static void idle_sizes_make_way(struct kunit *test)
{
	struct load load = new_load(test, SZ_1M);
	size_t size;

	for (size = 300; size < SZ_8K; size += size / 8)
		cycle(&load, 40, size, 2);
	cycle(&load, 8, 200, 200);
	locks_taken(&load);
	cycle(&load, 8, 200, 3);
	KUNIT_EXPECT_EQ(test, locks_taken(&load), 0);
}

static void aligned_blocks_come_in_batches(struct kunit *test)
{
	static const size_t cases[][2] = { { 200, 64 }, { 700, 128 }, { 3000, SZ_4K } };
	struct load load = new_load(test, SZ_16M);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		kalloc_arena_reset(load.arena);
		locks_taken(&load);
		take(&load, MANY, cases[i][0], cases[i][1]);
		KUNIT_EXPECT_LT(test, locks_taken(&load), MANY / 2);
	}

	/* Where the gap is as large as the block, it is left for others. */
	take(&load, 1, SZ_4K, SZ_4K);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(load.block[0]), SZ_4K);
}

static void a_size_in_demand_gets_runs(struct kunit *test)
{
	struct load load = new_load(test, SZ_4M);
	u64 fresh = kt_stat(load.arena, free_bytes);

	take(&load, MANY, 64, 8);
	KUNIT_EXPECT_TRUE(test, kt_is_slot(load.block[MANY - 1]));

	/* Slots and heap blocks in turn, so that they share a bin. */
	for (int i = 0; i < MANY / 2; i++) {
		kalloc_free(load.block[i]);
		kalloc_free(load.block[MANY - 1 - i]);
	}
	kalloc_arena_trim(load.arena);
	KUNIT_EXPECT_EQ(test, kt_stat(load.arena, free_bytes), fresh);
}

static void a_freed_slot_is_had_again(struct kunit *test)
{
	struct load load = new_load(test, SZ_4M);
	void *slot, *chain;

	take(&load, MANY, 64, 8);
	slot = load.block[MANY - 1];
	KUNIT_ASSERT_TRUE(test, kt_is_slot(slot));
	kt_exhaust(load.arena, SZ_16K, KT_MAY_BLOCK, &chain);
	kt_exhaust(load.arena, 64, KT_MAY_BLOCK, &chain);
	kalloc_free(slot);
	kalloc_arena_trim(load.arena);
	KUNIT_EXPECT_EQ(test, kt_stat(load.arena, largest_free), 64);
	KUNIT_EXPECT_PTR_EQ(test, kalloc(load.arena, 64, GFP_ATOMIC), slot);
}

static void a_small_arena_waits_for_many_blocks(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_32K);
	void *p = NULL;
	size_t i;

	/* A run for each of these would take twice the arena. */
	for (i = 16; i <= 128; i += 8)
		KUNIT_EXPECT_FALSE(test, kt_is_slot(kt_alloc(test, arena, i)));
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, SZ_16K, GFP_KERNEL));

	arena = kt_arena(test, .reserve = SZ_64K, .flags = KALLOC_NO_CACHE);
	for (i = 0; i < 2000; i++)
		p = kt_alloc(test, arena, 16);
	KUNIT_EXPECT_TRUE(test, kt_is_slot(p));
}

static void an_aligned_arena_is_served_by_its_cache(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_4M, .align = 16);
	size_t size;

	for (size = 200; size <= SZ_8K; size += size / 5) {
		void *p = kt_alloc(test, arena, size);
		u64 locks;

		KUNIT_EXPECT_TRUE(test, IS_ALIGNED(kalloc_usable_size(p), 16));
		kalloc_arena_trim(arena);
		kalloc_free(p);
		locks = kt_stat(arena, lock_acquisitions);
		KUNIT_EXPECT_PTR_EQ(test, kalloc(arena, size, GFP_KERNEL), p);
		kalloc_free(p);
		KUNIT_EXPECT_EQ(test, kt_stat(arena, lock_acquisitions), locks);
	}
}

static void the_checker_leaves_a_cache_as_it_was(struct kunit *test)
{
	struct load load = new_load(test, SZ_4M);
	u64 cached;

	cycle(&load, 20, 600, 1);
	cached = kt_stat(load.arena, cached_bytes);
	KUNIT_ASSERT_GT(test, cached, 0);
	KUNIT_EXPECT_EQ(test, kalloc_arena_check(load.arena), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(load.arena, cached_bytes), cached);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(idle_sizes_make_way),
	KUNIT_CASE(aligned_blocks_come_in_batches),
	KUNIT_CASE(a_size_in_demand_gets_runs),
	KUNIT_CASE(a_freed_slot_is_had_again),
	KUNIT_CASE(a_small_arena_waits_for_many_blocks),
	KUNIT_CASE(an_aligned_arena_is_served_by_its_cache),
	KUNIT_CASE(the_checker_leaves_a_cache_as_it_was),
	{}
};

KT_SUITE(tuning, cases);
