// SPDX-License-Identifier: GPL-2.0
/* How the default policy suits itself to a load. Judged by counters and layout, never by time. */
#include <linux/cpumask.h>
#include <linux/mm.h>

#include "../src/arena.h"
#include "harness.h"

#define MANY	400

struct load {
	struct kunit *test;
	struct kalloc_arena *arena;
	void **block;
	u64 locks;
};

/* Each CPU's cache may hold @share bytes. */
static struct load new_load(struct kunit *test, size_t share)
{
	struct load load = { test };

	load.arena = kt_arena(test, .reserve = 16 * share * num_online_cpus());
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

static bool is_slot(const void *p)
{
	guard(rcu)();
	return pagemap_label(p);
}

static void one_size_may_use_the_whole_share(struct kunit *test)
{
	struct load load = new_load(test, SZ_64K);

	cycle(&load, 80, 600, 3);
	locks_taken(&load);
	cycle(&load, 80, 600, 3);
	KUNIT_EXPECT_EQ(test, locks_taken(&load), 0);
}

static void an_idle_size_makes_way(struct kunit *test)
{
	struct load load = new_load(test, SZ_64K);

	cycle(&load, 100, 600, 2);
	KUNIT_ASSERT_GT(test, kt_stat(load.arena, cached_bytes), SZ_32K);
	cycle(&load, 20, 2000, 20);
	locks_taken(&load);
	cycle(&load, 20, 2000, 3);
	KUNIT_EXPECT_EQ(test, locks_taken(&load), 0);
}

static void the_share_dwindles_as_the_arena_fills(struct kunit *test)
{
	struct load load = new_load(test, SZ_64K);
	void *chain;

	kt_exhaust(load.arena, 600, KT_ATOMIC, &chain);
	for (int i = 0; i < 100; i++) {
		void **p = chain;

		chain = *p;
		kalloc_free(p);
	}
	KUNIT_EXPECT_LE(test, kt_stat(load.arena, cached_bytes), 100 * 600 / 8);
}

static void aligned_blocks_come_in_batches(struct kunit *test)
{
	static const size_t cases[][2] = { { 200, 64 }, { 700, 128 }, { 3000, SZ_4K } };
	struct load load = new_load(test, SZ_256K);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		kalloc_arena_reset(load.arena);
		locks_taken(&load);
		take(&load, MANY, cases[i][0], cases[i][1]);
		KUNIT_EXPECT_LT(test, locks_taken(&load), MANY / 8);
	}

	/* Where the gap is as large as the block, it is left for others. */
	take(&load, 1, SZ_4K, SZ_4K);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(load.block[0]), SZ_4K);
}

static void a_medium_size_in_demand_gets_runs(struct kunit *test)
{
	struct load load = new_load(test, SZ_64K);
	u64 fresh = kt_stat(load.arena, free_bytes);

	take(&load, MANY, 192, 8);
	KUNIT_EXPECT_FALSE(test, is_slot(load.block[0]));
	KUNIT_EXPECT_TRUE(test, is_slot(load.block[MANY - 1]));

	/* Slots and heap blocks in turn, so that they share a chain. */
	for (int i = 0; i < MANY / 2; i++) {
		kalloc_free(load.block[i]);
		kalloc_free(load.block[MANY - 1 - i]);
	}
	kalloc_arena_trim(load.arena);
	KUNIT_EXPECT_EQ(test, kt_stat(load.arena, free_bytes), fresh);
}

static void a_freed_medium_slot_is_had_again(struct kunit *test)
{
	struct load load = new_load(test, SZ_64K);
	void *slot, *chain;

	take(&load, MANY, 192, 8);
	slot = load.block[MANY - 1];
	KUNIT_ASSERT_TRUE(test, is_slot(slot));
	kt_exhaust(load.arena, 192, KT_MAY_BLOCK, &chain);
	kalloc_free(slot);
	kalloc_arena_trim(load.arena);
	KUNIT_EXPECT_EQ(test, kt_stat(load.arena, largest_free), 192);
	KUNIT_EXPECT_PTR_EQ(test, kalloc(load.arena, 192, GFP_ATOMIC), slot);
}

static void a_small_arena_waits_for_many_blocks(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_32K);
	void *p = NULL;
	size_t i;

	/* A run for each of these would take twice the arena. */
	for (i = 16; i <= RUN_MAX; i += 8)
		KUNIT_EXPECT_FALSE(test, is_slot(kt_alloc(test, arena, i)));
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, SZ_16K, GFP_KERNEL));

	arena = kt_arena(test, .reserve = SZ_64K, .flags = KALLOC_NO_CACHE);
	for (i = 0; i < 600; i++)
		p = kt_alloc(test, arena, 16);
	KUNIT_EXPECT_TRUE(test, is_slot(p));
}

/* A run is a heap block of the same size as these, and its first slot starts where it does. */
static void a_bulk_free_takes_no_run_for_a_block(struct kunit *test)
{
	struct load load = new_load(test, SZ_64K);
	void *pair[] = { kt_alloc(test, load.arena, RUN_BYTES), kt_alloc(test, load.arena, 64) };
	void *neighbour = kt_alloc(test, load.arena, 64);

	KUNIT_ASSERT_TRUE(test, IS_ALIGNED((unsigned long)pair[1], FRAME_BYTES));
	kalloc_free_bulk(ARRAY_SIZE(pair), pair);
	KUNIT_EXPECT_EQ(test, kt_stat(load.arena, used_bytes), 64);
	cycle(&load, 4, RUN_BYTES, 1);
	KUNIT_EXPECT_TRUE(test, kt_holds(neighbour, 64, 0));
}

/* Returns how many of the steps changed the block. */
static unsigned int grow_in_steps(struct load *load, size_t to, size_t *usable)
{
	void *p = kt_alloc(load->test, load->arena, 256);
	unsigned int changes = 0;
	size_t size;

	for (size = 512; size <= to; size += 256) {
		p = kalloc_realloc(load->arena, p, size, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(load->test, p);
		KUNIT_ASSERT_TRUE(load->test, kt_holds(p, size - 256, 0));
		kt_fill(p, size, 0);
		changes += kalloc_usable_size(p) != *usable;
		*usable = kalloc_usable_size(p);
	}
	return changes;
}

static void realloc_leaves_headroom_only_in_a_roomy_arena(struct kunit *test)
{
	struct load load = new_load(test, SZ_64K);
	size_t usable = 0;

	if (want_init_on_free())
		kunit_skip(test, "init_on_free turns the fast realloc off");
	KUNIT_EXPECT_EQ(test, grow_in_steps(&load, 5120, &usable), 5);
	KUNIT_EXPECT_EQ(test, usable, SZ_8K);
	grow_in_steps(&load, 40960, &usable);
	KUNIT_EXPECT_EQ(test, usable == SZ_64K, !want_init_on_alloc(GFP_KERNEL));

	while (kt_stat(load.arena, used_bytes) < kt_stat(load.arena, limit_bytes) / 4)
		kt_alloc(test, load.arena, 100000);
	grow_in_steps(&load, 40960, &usable);
	KUNIT_EXPECT_LE(test, usable, 40960 + 40960 / 8);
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
	struct load load = new_load(test, SZ_64K);
	u64 cached;

	cycle(&load, 20, 600, 1);
	cached = kt_stat(load.arena, cached_bytes);
	KUNIT_ASSERT_GT(test, cached, 0);
	KUNIT_EXPECT_EQ(test, kalloc_arena_check(load.arena), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(load.arena, cached_bytes), cached);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(one_size_may_use_the_whole_share),
	KUNIT_CASE(an_idle_size_makes_way),
	KUNIT_CASE(the_share_dwindles_as_the_arena_fills),
	KUNIT_CASE(aligned_blocks_come_in_batches),
	KUNIT_CASE(a_medium_size_in_demand_gets_runs),
	KUNIT_CASE(a_freed_medium_slot_is_had_again),
	KUNIT_CASE(a_small_arena_waits_for_many_blocks),
	KUNIT_CASE(a_bulk_free_takes_no_run_for_a_block),
	KUNIT_CASE(realloc_leaves_headroom_only_in_a_roomy_arena),
	KUNIT_CASE(an_aligned_arena_is_served_by_its_cache),
	KUNIT_CASE(the_checker_leaves_a_cache_as_it_was),
	{}
};

KT_SUITE(tuning, cases);
