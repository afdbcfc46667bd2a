// SPDX-License-Identifier: GPL-2.0
/* An arena's caches on all CPUs: setting them up, adding them up, and reaching into them. */
#include <linux/printk.h>
#include <linux/sched.h>
#include <linux/smp.h>

#include "cache.h"

#define MAX_LARGE	(MAX_SHARE / 2)

static size_t cache_bytes(const struct kalloc_caches *caches)
{
	return sizeof(struct kalloc_cache) + caches->nr_bins * sizeof(u64);
}

static void cache_clear(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	cache->caches = caches;
	cache->nr_classes = min_t(u32, caches->nr_bins, NR_CLASSES);
	cache->allotted = 0;
	memset(cache->room, 0, sizeof(cache->room));
	memset(cache->capacity, 0, sizeof(cache->capacity));
	memset64(cache->head, chain_empty(), caches->nr_bins);
}

/* A small arena gets no bins for the sizes that its budget could not hold. */
int kalloc_caches_init(struct kalloc_caches *caches, struct kalloc_pool *pool, size_t limit)
{
	size_t largest = max_t(size_t, cache_budget(limit) / 2, RUN_MAX);
	unsigned int cpu;

	caches->pool = pool;
	if (largest > CLASS_MAX) {
		caches->nr_bins = NR_BINS;
		caches->max_size = MAX_LARGE;
	} else {
		caches->nr_bins = class_of(largest) + 1;
		caches->max_size = class_size(caches->nr_bins - 1);
	}
	caches->cpu = __alloc_percpu(cache_bytes(caches), SMP_CACHE_BYTES);
	caches->taken = kmalloc(cache_bytes(caches), GFP_KERNEL);
	if (!caches->cpu || !caches->taken)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		cache_clear(caches, per_cpu_ptr(caches->cpu, cpu));
	return 0;
}

void kalloc_caches_exit(struct kalloc_caches *caches)
{
	free_percpu(caches->cpu);
	kfree(caches->taken);
}

size_t kalloc_caches_metadata(const struct kalloc_caches *caches)
{
	return caches->cpu ? cache_bytes(caches) * (num_possible_cpus() + 1) : 0;
}

void kalloc_caches_rebudget(struct kalloc_caches *caches)
{
	if (caches->cpu) {
		caches->budget = cache_budget(caches->pool->reserved);
		WRITE_ONCE(caches->share,
			   min_t(size_t, caches->budget / num_online_cpus(), MAX_SHARE));
	}
}

/* Returns whether the cache holds any block. */
static bool add_bins(const struct kalloc_caches *caches, const struct kalloc_cache *cache,
		     struct kalloc_cache_sums *sums)
{
	size_t before = sums->blocks;
	unsigned int bin;

	sums->allocs += cache->allocs;
	if (!cache->allotted)
		return false;
	for (bin = 1; bin < caches->nr_bins; bin++) {
		int count = bin_count(cache, bin);

		if (count > 0) {
			sums->blocks += count;
			sums->bytes += (size_t)count * bin_size(cache, bin);
		}
	}
	return sums->blocks != before;
}

static bool cache_sum(const struct kalloc_caches *caches, unsigned int cpu,
		      struct kalloc_cache_sums *sums)
{
	/* Exact only while the CPU leaves its cache alone. */
	return data_race(add_bins(caches, per_cpu_ptr(caches->cpu, cpu), sums));
}

void kalloc_caches_sum(const struct kalloc_caches *caches, struct kalloc_cache_sums *sums)
{
	unsigned int cpu;

	*sums = (struct kalloc_cache_sums){};
	if (caches->cpu)
		for_each_possible_cpu(cpu)
			cache_sum(caches, cpu, sums);
}

/*
 * Another CPU's cache is reached by an IPI, which enters and leaves it like any
 * interrupt, so the fast path needs no barrier for this. The IPI does a small,
 * bounded job.
 */
struct visit {
	void (*job)(struct kalloc_cache *cache, struct visit *visit);
	struct kalloc_cache *cache;
	unsigned int bin;
	const void *damage;
	bool done;
};

static void visit_here(void *arg)
{
	struct visit *visit = arg;

	visit->done = gate_enter(&visit->cache->gate);
	if (visit->done) {
		visit->job(visit->cache, visit);
		gate_leave(&visit->cache->gate);
	}
}

/* False if the CPU has gone offline; kalloc_caches_drain_dead() is then on its way. */
static bool visit_cpu(struct kalloc_caches *caches, unsigned int cpu, struct visit *visit)
{
	lockdep_assert_held(&caches->pool->mutex);
	visit->cache = per_cpu_ptr(caches->cpu, cpu);
	while (!smp_call_function_single(cpu, visit_here, visit, true)) {
		if (visit->done)
			return true;
		cond_resched();
	}
	return false;
}

static void empty(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int bin;

	for (bin = 1; bin < caches->nr_bins; bin++)
		while (kalloc_cache_shed(cache, bin, _RET_IP_))
			cond_resched();
}

static void hand_in(struct kalloc_cache *cache, struct visit *visit)
{
	memcpy(cache->caches->taken, cache, cache_bytes(cache->caches));
	cache_clear(cache->caches, cache);
}

/* The CPU only hands its bins in. The work of freeing their blocks is the caller's. */
static void drain_cpu(struct kalloc_caches *caches, unsigned int cpu)
{
	struct visit visit = { .job = hand_in };

	if (visit_cpu(caches, cpu, &visit))
		empty(caches, caches->taken);
}

/* CPUs that cache nothing are not disturbed. */
void kalloc_caches_drain(struct kalloc_caches *caches)
{
	unsigned int cpu;

	if (!caches_allotted_estimate(caches))
		return;
	for_each_online_cpu(cpu) {
		struct kalloc_cache_sums sums = {};

		if (cache_sum(caches, cpu, &sums))
			drain_cpu(caches, cpu);
	}
}

/* Drain the caches until their capacities fit @budget, even those that hold nothing now. */
void kalloc_caches_fit(struct kalloc_caches *caches, size_t budget)
{
	unsigned int cpu;

	for_each_online_cpu(cpu)
		if (caches_allotted_estimate(caches) > budget &&
		    data_race(per_cpu_ptr(caches->cpu, cpu)->allotted)) /* a hint */
			drain_cpu(caches, cpu);
}

void kalloc_caches_drain_dead(struct kalloc_caches *caches, unsigned int cpu)
{
	if (caches->cpu)
		empty(caches, per_cpu_ptr(caches->cpu, cpu));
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

static void check_bin(struct kalloc_cache *cache, struct visit *visit)
{
	u64 handle = cache->head[visit->bin];
	int left = bin_count(cache, visit->bin);

	for (; left > 0 && node_sealed(chain_node(handle), handle); left--)
		handle = chain_node(handle)->next;
	if (left || handle != chain_empty())
		visit->damage = chain_node(handle);
}

int kalloc_caches_check(struct kalloc_caches *caches)
{
	struct visit visit = { .job = check_bin };
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		for (visit.bin = 1; visit.bin < caches->nr_bins; visit.bin++) {
			/* A hint, to spare the CPU an IPI for each empty bin. */
			if (data_race(bin_count(per_cpu_ptr(caches->cpu, cpu), visit.bin)))
				visit_cpu(caches, cpu, &visit);
			if (visit.damage) {
				pr_err("arena %s: check: cached block (%p) of CPU %u: its link is overwritten\n",
				       caches->pool->name, visit.damage, cpu);
				return -EUCLEAN;
			}
		}
	}
	return 0;
}
