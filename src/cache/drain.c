// SPDX-License-Identifier: GPL-2.0
/*
 * To empty another CPU's cache, one IPI closes it. The work is then done by the
 * task that wants the memory, and the CPU opens its cache again when it next needs it.
 */
#include <linux/cpumask.h>
#include <linux/jiffies.h>
#include <linux/sched.h>
#include <linux/sched/isolation.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "../heap/walk.h"
#include "../pages/region.h"
#include "bin.h"
#include "budget.h"
#include "depot.h"
#include "drain.h"
#include "loan.h"

/* On failure, call kalloc_caches_exit(). */
int kalloc_caches_init(struct kalloc_caches *caches, struct kalloc_pool *pool)
{
	unsigned int cpu, class;

	caches->pool = pool;
	caches->redrawn = jiffies - HZ;
	caches->depots = kvcalloc(pool->nr_heaps, sizeof(*caches->depots), GFP_KERNEL);
	if (!caches->depots)
		return -ENOMEM;
	caches->cpu = alloc_percpu(struct kalloc_cache);
	if (!caches->cpu)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct kalloc_cache *cache = per_cpu_ptr(caches->cpu, cpu);

		cache->node = CACHE_CLOSED;
		for (class = 1; class < NR_CLASSES; class++)
			cache_bin(cache, class)->size = class_size(class);
	}
	return 0;
}

void kalloc_caches_exit(struct kalloc_caches *caches)
{
	free_percpu(caches->cpu);
	kvfree(caches->depots);
}

size_t kalloc_caches_metadata(const struct kalloc_caches *caches)
{
	if (!caches->cpu)
		return 0;
	return num_possible_cpus() * sizeof(struct kalloc_cache) +
	       caches->pool->nr_heaps * sizeof(*caches->depots);
}

static void sum_depots(struct kalloc_caches *caches, struct kalloc_cache_sums *sums)
{
	unsigned int i;

	for (i = 0; i < caches->pool->nr_heaps; i++) {
		sums->bytes += data_race(caches->depots[i].bytes); /* an estimate */
		sums->blocks += data_race(caches->depots[i].blocks); /* likewise */
	}
}

void kalloc_caches_sum(struct kalloc_caches *caches, struct kalloc_cache_sums *sums)
{
	unsigned int cpu, i;

	*sums = (struct kalloc_cache_sums){};
	if (!caches->cpu)
		return;
	sum_depots(caches, sums);
	for_each_possible_cpu(cpu) {
		struct kalloc_cache *cache = per_cpu_ptr(caches->cpu, cpu);

		sums->allocs += data_race(cache->allocs); /* an estimate */
		if (!READ_ONCE(cache->in_use))
			continue;
		for (i = 1; i < NR_BINS; i++) {
			sums->blocks += data_race(cache_bin(cache, i)->count); /* likewise */
			sums->bytes += data_race(chain_bytes(cache_bin(cache, i))); /* likewise */
		}
	}
}

/* The most that bins and depots can be holding, without a look at any CPU. */
size_t kalloc_caches_may_hold(struct kalloc_caches *caches)
{
	return kalloc_depots_hold(caches) + atomic_long_read(&caches->bytes);
}

void kalloc_caches_pause(struct kalloc_caches *caches)
{
	atomic_inc(&caches->pauses);
	smp_mb__after_atomic(); /* Pairs with the barrier in open_cache(). */
}

void kalloc_caches_resume(struct kalloc_caches *caches)
{
	atomic_dec_return_release(&caches->pauses);
}

struct closing {
	struct kalloc_cache *cache;
	bool done;
};

/* This runs on the cache's CPU, which looks at cache->node only after it has set cache->busy. */
static void close_if_idle(void *arg)
{
	struct closing *closing = arg;
	struct kalloc_cache *cache = closing->cache;

	if (READ_ONCE(cache->busy))
		return;
	WRITE_ONCE(cache->node, CACHE_CLOSED);
	closing->done = true;
}

/* False if the CPU has gone offline. Its cache is then drained as a dead one's. */
static bool close_cache(struct kalloc_caches *caches, unsigned int cpu)
{
	struct closing closing = { per_cpu_ptr(caches->cpu, cpu) };

	while (!closing.done)
		if (smp_call_function_single(cpu, close_if_idle, &closing, true))
			return false;
	return true;
}

static void mark_empty(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	if (cache->home)
		atomic_dec(&caches->nr_open);
	cache->home = NULL;
	cache_raise_limit(caches, cache, -cache->limit);
	cache->room = 0;
	memset(cache->batch, 0, sizeof(cache->batch));
	cache->rest = 0;
	cache->evictions = 0;
	cache->turned_away = 0;
	WRITE_ONCE(cache->node, CACHE_CLOSED);
	WRITE_ONCE(cache->in_use, false);
}

static void empty_chain(struct kalloc_caches *caches, struct kalloc_chain *chain)
{
	while (chain->first) {
		preempt_disable();
		kalloc_chain_flush(caches->pool, chain, 0,
				   &(struct kalloc_call){ _RET_IP_, 2 * CALL_EFFORT });
		preempt_enable();
		cond_resched();
	}
}

static void empty_cache(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int i;

	for (i = 1; i < NR_BINS; i++)
		empty_chain(caches, cache_bin(cache, i));
	mark_empty(caches, cache);
}

void kalloc_depots_empty(struct kalloc_caches *caches)
{
	struct kalloc_chain chain = {};
	struct kalloc_heap *heap;
	unsigned int i, class;

	for_each_heap(heap, i, caches->pool)
		for (class = 1; class < NR_CLASSES; class++)
			if (kalloc_depot_take(caches, heap, class, &chain, &KALLOC_CALL(_RET_IP_)))
				empty_chain(caches, &chain);
}

static bool is_isolated(unsigned int cpu)
{
	return !housekeeping_cpu(cpu, HK_TYPE_DOMAIN) || !housekeeping_cpu(cpu, HK_TYPE_TICK);
}

/* Returns whether every cache is empty now. */
static bool drain(struct kalloc_caches *caches, enum kalloc_reach reach)
{
	unsigned int cpu, i;
	bool all = true;

	for_each_possible_cpu(cpu) {
		struct kalloc_cache *cache = per_cpu_ptr(caches->cpu, cpu);

		if (!READ_ONCE(cache->in_use))
			continue;
		if ((reach == ALL_CPUS || !is_isolated(cpu)) && close_cache(caches, cpu))
			empty_cache(caches, cache);
		else
			all = false;
	}
	kalloc_depots_empty(caches);
	WRITE_ONCE(caches->pool->only_cached, false);
	for (i = 0; all && i < MAX_NODES; i++)
		atomic_set(&caches->tickets[i], 0);
	return all;
}

/*
 * Merge what the depots and the caches within @reach hold. A CPU that holds
 * nothing is not disturbed.
 */
void kalloc_caches_drain(struct kalloc_caches *caches, enum kalloc_reach reach)
{
	if (!caches->cpu)
		return;
	kalloc_caches_pause(caches);
	drain(caches, reach);
	kalloc_caches_resume(caches);
}

void kalloc_caches_drain_dead(struct kalloc_caches *caches, unsigned int cpu)
{
	if (caches->cpu)
		empty_cache(caches, per_cpu_ptr(caches->cpu, cpu));
}

static void make_regions_clean(struct kalloc_pool *pool)
{
	struct kalloc_chunk *chunk;
	void *start, *end, *p;

	for_each_chunk(chunk, &pool->chunks) {
		for_each_piece(start, end, chunk) {
			rcu_read_lock();
			for (p = start; p < end; p += FRAME_BYTES)
				WRITE_ONCE(pagemap_frame(p)->cache_node, 0);
			rcu_read_unlock();
			kalloc_regions_reset(&pool->chunks, chunk, start, end, pool->nr_nodes);
		}
		cond_resched();
	}
}

/* Drain, and if that empties every cache, let them claim the regions that they use from now on. */
void kalloc_caches_redraw(struct kalloc_caches *caches, enum kalloc_reach reach)
{
	if (!caches->cpu)
		return;
	kalloc_caches_pause(caches);
	if (drain(caches, reach)) {
		/* No caller is short of memory, and the next NMI may need the spare heap. */
		kalloc_loans_recall(caches->pool, false);
		make_regions_clean(caches->pool);
	}
	WRITE_ONCE(caches->redrawn, jiffies);
	kalloc_caches_resume(caches);
}

static int free_if_cached(struct kalloc_heap *heap, struct kalloc_block block, void *unused)
{
	if (block_sane(heap, block))
		kalloc_slab_free_cached(heap, block);
	return 0;
}

static int count_cached(struct kalloc_heap *heap, struct kalloc_block block, void *count)
{
	struct kalloc_info info = {};

	if (block_sane(heap, block))
		kalloc_slab_ops.inspect(heap, block, &info);
	*(long *)count += info.cached;
	return 0;
}

/*
 * With every cache and depot empty, a block that is still marked as cached has been lost. If
 * more have the mark than were lost, a stray write has put it on a live one, and none is freed.
 */
void kalloc_caches_recover(struct kalloc_caches *caches)
{
	long marked = 0, lost;

	kalloc_caches_pause(caches);
	if (drain(caches, ALL_CPUS)) {
		clear_bit(JOB_RECOVER, &caches->pool->jobs);
		lost = atomic_long_read(&caches->pool->lost);
		kalloc_walk_pool(caches->pool, count_cached, &marked);
		if (marked <= lost) {
			kalloc_walk_pool(caches->pool, free_if_cached, NULL);
			atomic_long_sub(lost, &caches->pool->lost);
		}
	}
	kalloc_caches_resume(caches);
}

/* Nothing changes @chain meanwhile. */
static int check_chain(struct kalloc_caches *caches, struct kalloc_chain chain)
{
	struct kalloc_link link;

	while (chain.first) {
		if (!chain_peek(&chain, &link)) {
			pr_err("arena %s: check: cached block at %p: its link is overwritten\n",
			       caches->pool->name, chain.first);
			return -EUCLEAN;
		}
		chain_advance(&chain, link);
		cond_resched();
	}
	return 0;
}

/* Cached blocks are checked with their heaps, by their states. That leaves their links. */
int kalloc_caches_check(struct kalloc_caches *caches)
{
	unsigned int cpu, i, class;
	int err = 0;

	if (!caches->cpu)
		return 0;
	kalloc_caches_pause(caches);
	for_each_possible_cpu(cpu) {
		struct kalloc_cache *cache = per_cpu_ptr(caches->cpu, cpu);

		if (READ_ONCE(cache->in_use) && close_cache(caches, cpu))
			for (i = 1; i < NR_BINS && !err; i++)
				err = check_chain(caches, *cache_bin(cache, i));
	}
	for (i = 0; i < caches->pool->nr_heaps; i++)
		for (class = 1; class < NR_CLASSES && !err; class++)
			err = check_chain(caches, caches->depots[i].chains[class]);
	kalloc_caches_resume(caches);
	return err;
}

/* The arena is being reset, so no CPU is using it. */
void kalloc_caches_forget(struct kalloc_caches *caches)
{
	unsigned int cpu, i;

	if (!caches->cpu)
		return;
	for_each_possible_cpu(cpu) {
		struct kalloc_cache *cache = per_cpu_ptr(caches->cpu, cpu);

		if (!cache->in_use)
			continue;
		for (i = 1; i < NR_BINS; i++)
			chain_forget(cache_bin(cache, i));
		mark_empty(caches, cache);
	}
	memset(caches->depots, 0, caches->pool->nr_heaps * sizeof(*caches->depots));
	memset(caches->tickets, 0, sizeof(caches->tickets));
	atomic_long_set(&caches->parked, 0);
	atomic_long_set(&caches->pool->lost, 0);
	atomic_set(&caches->fresh_calls, 0);
	WRITE_ONCE(caches->pool->only_cached, false);
}
