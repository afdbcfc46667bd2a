// SPDX-License-Identifier: GPL-2.0
/* An arena's caches on all CPUs: setting them up, adding them up, and reaching into them. */
#include <linux/printk.h>
#include <linux/sched.h>
#include <linux/smp.h>

#include "cache.h"

static size_t cache_bytes(const struct kalloc_caches *caches)
{
	return sizeof(struct kalloc_cache) + caches->nr_bins * sizeof(void *);
}

static void cache_clear(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	cache->caches = caches;
	cache->gate.state = GATE_OPEN;
	cache->allowance = 0;
	cache->room = 0;
	cache->wait = 1;
	memset(cache->trend, 0, sizeof(cache->trend));
	memset_p(cache->head, CHAIN_END, caches->nr_bins);
}

/* A small arena gets no bins for the sizes that its budget could not hold. */
int kalloc_caches_init(struct kalloc_caches *caches, struct kalloc_pool *pool)
{
	size_t largest = max_t(size_t, cache_budget(pool->limit) / 2, RUN_MAX);
	unsigned int cpu;

	caches->pool = pool;
	if (largest > CLASS_MAX) {
		caches->nr_bins = NR_BINS;
		caches->max_size = MAX_SHARE;
	} else {
		caches->max_size = rounddown_pow_of_two(largest);
		caches->nr_bins = class_of(caches->max_size) + 1;
	}
	caches->cpu = __alloc_percpu(cache_bytes(caches), SMP_CACHE_BYTES);
	caches->taken = kzalloc(cache_bytes(caches), GFP_KERNEL);
	if (!caches->cpu || !caches->taken)
		return -ENOMEM;
	cache_clear(caches, caches->taken);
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

static u64 count_allocs(const struct kalloc_caches *caches, const struct kalloc_cache *cache)
{
	const u64 *count, *end = cache->allocs + caches->nr_bins;
	u64 allocs = 0;

	for (count = cache->allocs; count < end; count++)
		allocs += *count;
	return allocs;
}

void kalloc_caches_sum(const struct kalloc_caches *caches, struct kalloc_cache_sums *sums)
{
	unsigned int cpu;

	*sums = (struct kalloc_cache_sums){};
	if (!caches->cpu)
		return;
	for_each_possible_cpu(cpu) {
		const struct kalloc_cache *cache = per_cpu_ptr(caches->cpu, cpu);
		s32 allowance = data_race(cache->allowance); /* exact only on a quiet CPU */
		s32 room = data_race(cache_room(cache)); /* below 0 while a free overflows */

		sums->bytes += allowance - clamp(room, 0, allowance);
		sums->blocks += data_race(cache_blocks(cache)); /* as the allowance */
		sums->allocs += data_race(count_allocs(caches, cache)); /* likewise */
	}
}

static bool holds_blocks(struct kalloc_caches *caches, unsigned int cpu)
{
	return data_race(cache_blocks(per_cpu_ptr(caches->cpu, cpu))); /* a hint */
}

struct exchange {
	struct kalloc_caches *caches;
	bool done;
};

/* An IPI, which enters the cache like any interrupt, so the fast path needs no barrier for it. */
static void exchange_here(void *arg)
{
	struct exchange *exchange = arg;
	struct kalloc_caches *caches = exchange->caches;
	struct kalloc_cache *cache, *taken = caches->taken;
	unsigned int i;

	exchange->done = cache_enter(caches, &cache);
	if (!exchange->done)
		return;
	swap(cache->allowance, taken->allowance);
	swap(cache->room, taken->room);
	for (i = 0; i < NR_LARGE_BINS; i++)
		swap(cache->large_size[i], taken->large_size[i]);
	for (i = 1; i < caches->nr_bins; i++)
		swap(cache->head[i], taken->head[i]);
	cache->wait = 1;
	memset(cache->trend, 0, sizeof(cache->trend));
	cache_leave(cache);
}

/*
 * Swap a CPU's bins and allowance with caches->taken, which is otherwise empty. The
 * CPU spends no time on its blocks. Nothing happens if it has gone offline:
 * kalloc_caches_drain_dead() is then on its way.
 */
static void exchange_with(struct kalloc_caches *caches, unsigned int cpu)
{
	struct exchange exchange = { caches };

	lockdep_assert_held(&caches->pool->mutex);
	while (!smp_call_function_single(cpu, exchange_here, &exchange, true) && !exchange.done)
		cond_resched();
}

static void empty(struct kalloc_cache *cache)
{
	while (kalloc_cache_shed(cache, _RET_IP_))
		cond_resched();
}

static void drain_cpu(struct kalloc_caches *caches, unsigned int cpu)
{
	exchange_with(caches, cpu);
	empty(caches->taken);
}

/* CPUs that cache nothing are not disturbed. */
void kalloc_caches_drain(struct kalloc_caches *caches)
{
	unsigned int cpu;

	if (!caches_allotted_estimate(caches))
		return;
	for_each_online_cpu(cpu)
		if (holds_blocks(caches, cpu))
			drain_cpu(caches, cpu);
}

/* Drain the caches until their allowances fit @budget, even those that hold nothing now. */
void kalloc_caches_fit(struct kalloc_caches *caches, size_t budget)
{
	unsigned int cpu;

	for_each_online_cpu(cpu)
		if (caches_allotted_estimate(caches) > budget &&
		    data_race(per_cpu_ptr(caches->cpu, cpu)->allowance)) /* a hint */
			drain_cpu(caches, cpu);
}

void kalloc_caches_drain_dead(struct kalloc_caches *caches, unsigned int cpu)
{
	if (caches->cpu)
		empty(per_cpu_ptr(caches->cpu, cpu));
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

/* The first block that does not lead on to the end of its bin, or NULL. */
static const void *find_damage(const struct kalloc_cache *cache)
{
	u32 left = cache_blocks(cache), bin;
	void *p;

	for (bin = 1; bin < cache->caches->nr_bins; bin++) {
		for (p = cache->head[bin]; p != CHAIN_END; p = node_next(p))
			if (!left-- || !chain_holds(p))
				return p;
		cond_resched();
	}
	return NULL;
}

/* Each CPU lends its bins for the walk. What it has cached meanwhile is freed. */
int kalloc_caches_check(struct kalloc_caches *caches)
{
	const void *damage;
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		if (!caches->cpu || !holds_blocks(caches, cpu))
			continue;
		exchange_with(caches, cpu);
		damage = find_damage(caches->taken);
		drain_cpu(caches, cpu);
		if (damage) {
			pr_err("arena %s: check: cached block (%p) of CPU %u: its link is overwritten\n",
			       caches->pool->name, damage, cpu);
			return -EUCLEAN;
		}
	}
	return 0;
}
