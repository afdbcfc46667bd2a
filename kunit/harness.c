// SPDX-License-Identifier: GPL-2.0
#include <kunit/test-bug.h>
#include <linux/cpumask.h>
#include <linux/init.h>
#include <linux/moduleparam.h>
#include <linux/prandom.h>
#include <linux/sched.h>
#include <linux/sort.h>

#include "../src/api/arena.h"
#include "harness.h"
#include "peek.h"

/* A prime, so that contents moved by a block's or a page's size do not match. */
#define PERIOD	4093

static unsigned int case_seed = 1;
module_param_named(seed, case_seed, uint, 0444);
MODULE_PARM_DESC(seed, "of the cases' random choices");

static u8 noise[PERIOD + U8_MAX] __ro_after_init;

static int __init make_noise(void)
{
	struct rnd_state state;

	prandom_seed_state(&state, 1);
	prandom_bytes_state(&state, noise, sizeof(noise));
	return 0;
}
device_initcall(make_noise);

void kt_seed(struct rnd_state *random, u32 which)
{
	prandom_seed_state(random, (u64)case_seed * 1000003 + which);
}

int kt_init(struct kunit *test)
{
	kt_move_to(test, 0);
	kt_log_clear();
	return 0;
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_action, kalloc_arena_destroy, struct kalloc_arena *);

struct kalloc_arena *kt_scratch_arena(struct kunit *test, const struct kalloc_config *config)
{
	struct kalloc_arena *arena = kalloc_arena_create(NULL, config);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_action, arena), 0);
	return arena;
}

static void check_action(void *arena)
{
	struct kunit *test = kunit_get_current_test();

	kt_expect_sound(test, arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), 0);
}

struct kalloc_arena *kt_checked_arena(struct kunit *test, const struct kalloc_config *config)
{
	struct kalloc_arena *arena = kt_scratch_arena(test, config);

	KUNIT_ASSERT_EQ(test, kunit_add_action(test, check_action, arena), 0);
	return arena;
}

/* The checker compares the counters with the blocks; overhead_bytes is what is left. */
void kt_expect_sound(struct kunit *test, struct kalloc_arena *arena)
{
	struct kalloc_stats s;

	kt_await_worker(arena);
	KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), 0);
	kalloc_arena_stats(arena, &s);
	KUNIT_EXPECT_EQ(test, s.reserved_bytes,
			s.used_bytes + s.cached_bytes + s.free_bytes + s.overhead_bytes);
	KUNIT_EXPECT_EQ(test, s.allocs - s.frees, s.live_blocks);
	KUNIT_EXPECT_LE(test, s.largest_free, s.free_bytes);
	KUNIT_EXPECT_GE(test, s.peak_used_bytes, s.used_bytes + s.cached_bytes);
}

u64 kt_stat_at(struct kalloc_arena *arena, size_t offset)
{
	struct kalloc_stats stats;

	kalloc_arena_stats(arena, &stats);
	return *(u64 *)((void *)&stats + offset);
}

void kt_fill(void *p, size_t size, u8 seed)
{
	size_t done;

	for (done = 0; done < size; done += PERIOD)
		memcpy(p + done, noise + seed, min_t(size_t, size - done, PERIOD));
}

bool kt_holds(const void *p, size_t size, u8 seed)
{
	size_t done;

	for (done = 0; done < size; done += PERIOD)
		if (!kt_same(p + done, noise + seed, min_t(size_t, size - done, PERIOD)))
			return false;
	return true;
}

void *kt_alloc(struct kunit *test, struct kalloc_arena *arena, size_t size)
{
	void *p = kalloc(arena, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL_MSG(test, p, "%zu bytes", size);
	kt_fill(p, size, 0);
	return p;
}

static int by_address(const void *a, const void *b)
{
	return *(void **)a < *(void **)b ? -1 : 1;
}

void kt_alloc_row(struct kunit *test, struct kalloc_arena *arena, size_t size, size_t n, void **row)
{
	size_t i;

	for (i = 0; i < n; i++)
		row[i] = kt_alloc(test, arena, size);
	sort(row, n, sizeof(*row), by_address, NULL);
}

void *kt_start_runs(struct kunit *test, struct kalloc_arena *arena, size_t size)
{
	void *chain = NULL;

	do {
		void **p = kt_alloc(test, arena, size);

		*p = chain;
		chain = p;
	} while (!kt_is_slot(chain));
	return chain;
}

size_t kt_exhaust(struct kalloc_arena *arena, size_t size, gfp_t gfp, void **chain)
{
	size_t n = 0;
	void **p;

	for (*chain = NULL; (p = kalloc(arena, size, gfp)); *chain = p, n++)
		*p = *chain;
	return n;
}

void kt_free_chain(void *chain)
{
	while (chain) {
		void **p = chain;

		chain = *p;
		kalloc_free(p);
	}
}

void kt_move_to(struct kunit *test, unsigned int cpu)
{
	cpu = cpumask_nth(cpu % num_online_cpus(), cpu_online_mask);
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(cpu)), 0);
}

void kt_need_cpus(struct kunit *test, unsigned int n)
{
	if (num_online_cpus() < n)
		kunit_skip(test, "needs %u CPUs", n);
}

void kt_await_worker(struct kalloc_arena *arena)
{
	/* One job can ask for another. */
	do {
		irq_work_sync(&arena->pool.kick);
	} while (flush_work(&arena->work) || irq_work_is_busy(&arena->pool.kick));
}
