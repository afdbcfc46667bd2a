// SPDX-License-Identifier: GPL-2.0
/* The per-CPU caches: what they save, what they may hold, and how they are emptied. */
#include <linux/cpumask.h>
#include <linux/mm.h>
#include <trace/events/csd.h>

#include "harness.h"

#define BURST	48

static void burst(struct kunit *test, struct kalloc_arena *arena, size_t size, unsigned int rounds)
{
	void *blocks[BURST];

	while (rounds--) {
		KUNIT_ASSERT_EQ(test, kalloc_bulk(arena, size, GFP_KERNEL, BURST, blocks), BURST);
		kalloc_free_bulk(BURST, blocks);
	}
}

static void cache_on_every_cpu(struct kunit *test, struct kalloc_arena *arena)
{
	u64 used = kt_stat(arena, used_bytes);
	unsigned int cpu = num_online_cpus();
	size_t size;

	while (cpu--) {
		kt_move_to(test, cpu);
		for (size = 16; size <= SZ_2K; size += size / 2)
			burst(test, arena, size, 2);
		/* In a small arena the large sizes can leave the cache empty. */
		burst(test, arena, 64, 2);
	}
	KUNIT_ASSERT_GT(test, kt_stat(arena, cached_bytes), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), used);
}

static void a_warm_cache_spares_the_lock(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_16M);
	size_t size;

	for (size = 8; size <= SZ_1K; size *= 2) {
		u64 locks;

		burst(test, arena, size, 8);
		locks = kt_stat(arena, lock_acquisitions);
		burst(test, arena, size, 8);
		locks = kt_stat(arena, lock_acquisitions) - locks;
		KUNIT_EXPECT_LE(test, locks, 8 * 2 * BURST / 4);
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, allocs), 8 * 16 * BURST);
}

static void a_spike_that_has_gone_back_is_forgotten(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M, .limit = SZ_8M);
	void *chain;
	u64 locks;

	kt_exhaust(arena, SZ_4K, KT_MAY_BLOCK, &chain);
	kt_free_chain(chain);
	kalloc_arena_trim(arena);
	KUNIT_ASSERT_EQ(test, kt_stat(arena, reserved_bytes), SZ_1M);
	burst(test, arena, 512, 8);
	locks = kt_stat(arena, lock_acquisitions);
	burst(test, arena, 512, 8);
	KUNIT_EXPECT_LE(test, kt_stat(arena, lock_acquisitions) - locks, 8);
}

static void reuse_large(struct kunit *test, unsigned int flags, size_t size)
{
	struct kalloc_config config = { .reserve = SZ_4M, .flags = flags };
	struct kalloc_arena *arena = kt_scratch_arena(test, &config);
	unsigned int round;
	u64 locks;
	void *p;

	for (round = 0; round < 100; round++)
		kalloc_free(kalloc(arena, size, GFP_KERNEL));
	locks = kt_stat(arena, lock_acquisitions);
	p = kt_alloc(test, arena, size);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(p), kalloc_size_roundup(arena, size));
	kalloc_free(p);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, lock_acquisitions), locks);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, cached_bytes), kalloc_size_roundup(arena, size));
	kt_expect_sound(test, arena);

	kt_log_clear();
	kalloc_free(p);
	kt_expect_line(test, "second free");
	KUNIT_EXPECT_EQ(test, kt_stat(arena, frees), round + 1);
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, SZ_4M - PAGE_SIZE, GFP_KERNEL));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, cached_bytes), 0);
}

static void a_large_size_that_recurs_takes_no_lock(struct kunit *test)
{
	static const size_t sizes[] = { SZ_8K + 1, SZ_16K, 20000, SZ_64K };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		reuse_large(test, 0, sizes[i]);
		reuse_large(test, KALLOC_VIRTUAL, sizes[i]);
	}
}

static void no_cache_holds_nothing_and_costs_nothing(struct kunit *test)
{
	struct kalloc_arena *with = kt_arena(test, .reserve = SZ_1M);
	struct kalloc_arena *without = kt_arena(test, .reserve = SZ_1M, .flags = KALLOC_NO_CACHE);

	burst(test, without, 64, 2);
	burst(test, without, 640, 2);
	KUNIT_EXPECT_EQ(test, kt_stat(without, cached_bytes), 0);
	KUNIT_EXPECT_GE(test, kt_stat(without, lock_acquisitions), 2 * 2 * 2 * BURST);
	KUNIT_EXPECT_GT(test, kt_stat(without, metadata_bytes), 0);
	KUNIT_EXPECT_LT(test, kt_stat(without, metadata_bytes), kt_stat(with, metadata_bytes));
}

static void trim_empties_every_cache(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .limit = SZ_1M);
	u64 fresh = kt_stat(arena, free_bytes);

	cache_on_every_cpu(test, arena);
	kt_expect_sound(test, arena);
	KUNIT_EXPECT_GT(test, kalloc_arena_trim(arena), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, cached_bytes), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, free_bytes), fresh);
}

static void reset_forgets_every_cache(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_256K);

	cache_on_every_cpu(test, arena);
	kalloc_arena_reset(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, cached_bytes), 0);
	cache_on_every_cpu(test, arena);
}

static void a_blocking_call_takes_back_every_cache(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_256K);
	size_t whole = SZ_256K - 64;

	cache_on_every_cpu(test, arena);
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, whole, GFP_KERNEL));
}

static void a_refusal_has_the_worker_take_back_every_cache(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_256K);

	cache_on_every_cpu(test, arena);
	kalloc_free(kalloc(arena, SZ_256K - 64, KT_ATOMIC));
	kt_await_worker(arena);
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, SZ_256K - 64, GFP_ATOMIC));
}

#ifdef CONFIG_SMP
struct calls {
	struct task_struct *from;
	struct cpumask to;
};

static void note_call(void *arg, const unsigned int cpu, unsigned long site, smp_call_func_t func,
		      call_single_data_t *csd)
{
	struct calls *calls = arg;

	/* Waking a task on another CPU is a call too, but not one that anybody waits for. */
	if (in_task() && current == calls->from &&
	    (csd->node.u_flags & CSD_FLAG_TYPE_MASK) == CSD_TYPE_SYNC)
		cpumask_set_cpu(cpu, &calls->to);
}

static void failing_disturbs_only_cpus_that_cache(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_256K);
	struct calls calls = { .from = current };
	unsigned int cacher;

	kt_need_cpus(test, 3);
	kt_move_to(test, 1);
	cacher = raw_smp_processor_id();
	kt_alloc(test, arena, 64);
	burst(test, arena, 64, 4);
	kt_move_to(test, 0);

	KUNIT_ASSERT_EQ(test, register_trace_csd_queue_cpu(note_call, &calls), 0);
	cpumask_clear(&calls.to);
	KUNIT_EXPECT_NULL(test, kalloc(arena, SZ_256K, KT_MAY_BLOCK));
	KUNIT_EXPECT_TRUE(test, cpumask_equal(&calls.to, cpumask_of(cacher)));
	cpumask_clear(&calls.to);
	KUNIT_EXPECT_NULL(test, kalloc(arena, SZ_256K, KT_MAY_BLOCK));
	KUNIT_EXPECT_TRUE(test, cpumask_empty(&calls.to));
	unregister_trace_csd_queue_cpu(note_call, &calls);
	tracepoint_synchronize_unregister();
}
#endif

/* No second block of the new size fits, so only the room of the freed neighbours can serve. */
static void realloc_grows_over_cached_neighbours(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M);
	void *before = kt_alloc(test, arena, 3000), *p = kt_alloc(test, arena, 200000);
	void *after = kt_alloc(test, arena, 2000);

	kalloc_free(before);
	kalloc_free(after);
	KUNIT_ASSERT_GT(test, kt_stat(arena, cached_bytes), 0);
	p = kalloc_realloc(arena, p, SZ_1M - SZ_1K, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, p);
	KUNIT_EXPECT_TRUE(test, kt_holds(p, 200000, 0));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 0);
}

/* Take blocks on @cpu, giving the worker its turn, and return how many are on another node. */
static unsigned int take_on(struct kunit *test, struct kalloc_arena *arena, unsigned int cpu,
			    size_t size, void **blocks)
{
	unsigned int remote = 0, i;

	kt_move_to(test, cpu);
	for (i = 0; i < BURST; i++) {
		blocks[i] = kt_alloc(test, arena, size);
		remote += page_to_nid(virt_to_page(blocks[i])) != numa_mem_id();
		kt_await_worker(arena);
	}
	return remote;
}

/* Each CPU frees what the other took, which must not make those blocks its own. */
static void a_nodes_freed_blocks_stay_on_that_node(struct kunit *test)
{
	static const size_t sizes[] = { 16, 200, 1000, SZ_4K, SZ_8K, 20000 };
	unsigned int far = num_online_cpus() - 1, round, i;
	void *near_blocks[BURST], *far_blocks[BURST];

	if (cpu_to_mem(0) == cpu_to_mem(far))
		kunit_skip(test, "needs two NUMA nodes");
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct kalloc_arena *arena;

		kt_move_to(test, 0);
		arena = kt_arena(test, .reserve = SZ_1M, .limit = SZ_32M);
		for (round = 0; round < 5; round++) {
			unsigned int remote = take_on(test, arena, 0, sizes[i], near_blocks) +
					      take_on(test, arena, far, sizes[i], far_blocks);

			/* At first the far node has no memory in the arena. */
			if (round > 1)
				KUNIT_EXPECT_EQ_MSG(test, remote, 0, "%zu bytes", sizes[i]);
			kalloc_free_bulk(BURST, near_blocks);
			kt_move_to(test, 0);
			kalloc_free_bulk(BURST, far_blocks);
		}
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(realloc_grows_over_cached_neighbours),
	KUNIT_CASE(a_nodes_freed_blocks_stay_on_that_node),
	KUNIT_CASE(a_warm_cache_spares_the_lock),
	KUNIT_CASE(a_spike_that_has_gone_back_is_forgotten),
	KUNIT_CASE(a_large_size_that_recurs_takes_no_lock),
	KUNIT_CASE(no_cache_holds_nothing_and_costs_nothing),
	KUNIT_CASE(trim_empties_every_cache),
	KUNIT_CASE(reset_forgets_every_cache),
	KUNIT_CASE(a_blocking_call_takes_back_every_cache),
	KUNIT_CASE(a_refusal_has_the_worker_take_back_every_cache),
#ifdef CONFIG_SMP
	KUNIT_CASE(failing_disturbs_only_cpus_that_cache),
#endif
	{}
};

KT_SUITE(cache, cases);
