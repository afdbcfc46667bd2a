// SPDX-License-Identifier: GPL-2.0
/* An arena's caches on all CPUs: setting them up, adding them up, and reaching into them. */
#include <linux/log2.h>
#include <linux/printk.h>
#include <linux/sched.h>
#include <linux/smp.h>

#include "cache.h"

/* Heap blocks below a power of two have bins, so that one test of a tag tells. */
#define MIN_BLOCK_BOUND	(2UL * RUN_MAX)
#define MAX_BLOCK_BOUND	(2UL * CLASS_MAX)
#define MAX_LARGE	SZ_2M

static size_t cache_bytes(const struct kalloc_caches *caches)
{
	return sizeof(struct kalloc_cache) + caches->nr_bins * sizeof(u64);
}

static void cache_clear(const struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	cache->allotted = 0;
	memset(cache->room, 0, sizeof(cache->room));
	memset(cache->capacity, 0, sizeof(cache->capacity));
	memset64(cache->head, chain_empty(), caches->nr_bins);
}

/* A small arena gets no bins for the sizes that its budget could not hold. */
int kalloc_caches_init(struct kalloc_caches *caches, struct kalloc_pool *pool, size_t limit)
{
	size_t bound = rounddown_pow_of_two(clamp_t(size_t, cache_budget(limit) / 2,
						    MIN_BLOCK_BOUND, MAX_BLOCK_BOUND));
	unsigned int cpu;

	caches->pool = pool;
	if (bound == MAX_BLOCK_BOUND) {
		caches->nr_bins = NR_BINS;
		caches->max_size = MAX_LARGE;
	} else {
		caches->nr_bins = class_of(bound - BLOCK_ALIGN);
		caches->max_size = class_size(caches->nr_bins - 1);
	}
	caches->cpu = __alloc_percpu(cache_bytes(caches), SMP_CACHE_BYTES);
	if (!caches->cpu)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		cache_clear(caches, per_cpu_ptr(caches->cpu, cpu));
	return 0;
}

void kalloc_caches_exit(struct kalloc_caches *caches)
{
	free_percpu(caches->cpu);
}

size_t kalloc_caches_metadata(const struct kalloc_caches *caches)
{
	return caches->cpu ? cache_bytes(caches) * num_possible_cpus() : 0;
}

/* What lets the fast path of a free put @chunk's blocks into these caches. */
struct kalloc_shortcut kalloc_caches_shortcut(const struct kalloc_caches *caches,
					      const struct kalloc_chunk *chunk)
{
	u32 bound = roundup_pow_of_two(min_t(u32, caches->max_size, CLASS_MAX) + BLOCK_ALIGN);

	return (struct kalloc_shortcut){
		.gate = &caches->cpu->gate,
		.floor = (unsigned long)chunk->base + BLOCK_MIN,
		.slow_tags = ~(bound - 1) | TAG_FREE | TAG_DEAD,
	};
}

/* Exact only while the cache's CPU leaves it alone. */
static void cache_sum(const struct kalloc_caches *caches, const struct kalloc_cache *cache,
		      struct kalloc_cache_sums *sums)
{
	unsigned int bin;

	sums->allocs += data_race(cache->allocs);
	if (!data_race(cache->allotted))
		return;
	for (bin = 1; bin < caches->nr_bins; bin++) {
		int count = data_race(bin_count(cache, bin));

		if (count > 0) {
			sums->blocks += count;
			sums->bytes += (size_t)count * data_race(bin_size(cache, bin));
		}
	}
}

void kalloc_caches_sum(const struct kalloc_caches *caches, struct kalloc_cache_sums *sums)
{
	unsigned int cpu;

	*sums = (struct kalloc_cache_sums){};
	if (caches->cpu)
		for_each_possible_cpu(cpu)
			cache_sum(caches, per_cpu_ptr(caches->cpu, cpu), sums);
}

/*
 * Another CPU's cache is borrowed: an IPI enters it and a second one leaves it.
 * That CPU goes to the pool meanwhile, and does none of the work. The IPIs order
 * the accesses, so the fast path needs no barrier for this.
 */
struct loan {
	struct kalloc_gate *gate;
	bool granted;
};

static void lend(void *arg)
{
	struct loan *loan = arg;

	loan->granted = gate_enter(loan->gate);
}

static void take_back(void *gate)
{
	gate_leave(gate);
}

typedef int (*cache_job_t)(struct kalloc_caches *caches, struct kalloc_cache *cache);

/* A CPU that has gone offline is skipped: kalloc_caches_drain_dead() is on its way. */
static int borrow(struct kalloc_caches *caches, unsigned int cpu, cache_job_t job)
{
	struct kalloc_cache *cache = per_cpu_ptr(caches->cpu, cpu);
	struct loan loan = { .gate = &cache->gate };
	int err;

	lockdep_assert_held(&caches->pool->mutex);
	while (!loan.granted) {
		if (smp_call_function_single(cpu, lend, &loan, true))
			return 0;
		cond_resched();
	}
	err = job(caches, cache);
	if (smp_call_function_single(cpu, take_back, loan.gate, true))
		take_back(loan.gate);
	return err;
}

/* CPUs that cache nothing are not disturbed. */
static int borrow_each(struct kalloc_caches *caches, cache_job_t job)
{
	unsigned int cpu;
	int err = 0;

	if (!caches->cpu)
		return 0;
	for_each_online_cpu(cpu) {
		struct kalloc_cache_sums sums = {};

		cache_sum(caches, per_cpu_ptr(caches->cpu, cpu), &sums);
		if (sums.blocks)
			err = borrow(caches, cpu, job) ?: err;
	}
	return err;
}

static int drain(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int bin;

	for (bin = 1; bin < caches->nr_bins; bin++)
		while (kalloc_cache_shed(caches, cache, bin, _RET_IP_))
			cond_resched();
	return 0;
}

void kalloc_caches_drain(struct kalloc_caches *caches)
{
	borrow_each(caches, drain);
}

/* Drain the caches until their capacities fit @budget, even those that hold nothing now. */
void kalloc_caches_fit(struct kalloc_caches *caches, size_t budget)
{
	unsigned int cpu;

	for_each_online_cpu(cpu)
		if (data_race(caches->allotted > budget && per_cpu_ptr(caches->cpu, cpu)->allotted))
			borrow(caches, cpu, drain);
}

void kalloc_caches_drain_dead(struct kalloc_caches *caches, unsigned int cpu)
{
	if (caches->cpu)
		drain(caches, per_cpu_ptr(caches->cpu, cpu));
}

/* Drop what the caches hold without freeing it. No one may be using the arena. */
void kalloc_caches_forget(struct kalloc_caches *caches)
{
	unsigned int cpu;

	if (!caches->allotted)
		return;
	for_each_possible_cpu(cpu)
		cache_clear(caches, per_cpu_ptr(caches->cpu, cpu));
	caches->allotted = 0;
}

static int check(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int bin;

	for (bin = 1; bin < caches->nr_bins; bin++) {
		u64 handle = cache->head[bin];
		int left = bin_count(cache, bin);

		for (; left > 0 && node_sealed(chain_node(handle), handle); left--)
			handle = chain_node(handle)->next;
		if (left || handle != chain_empty()) {
			pr_err("arena %s: check: cached block %p of %u bytes: its link is overwritten\n",
			       caches->pool->name, chain_node(handle), bin_size(cache, bin));
			return -EUCLEAN;
		}
	}
	return 0;
}

int kalloc_caches_check(struct kalloc_caches *caches)
{
	return borrow_each(caches, check);
}
