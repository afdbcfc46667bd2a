/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Per-CPU caches of ready blocks, in front of the default policy.
 *
 * A cache has a bin for each class, and a few that take on whatever larger sizes
 * keep being asked for. Its CPU enters it with preemption off by setting a flag.
 * An interrupt or NMI that finds the flag set goes to the pool instead, so no
 * atomic operation or IRQ toggle is needed.
 *
 * Each bin has a capacity that starts at nothing and grows as the bin misses.
 * All capacities together come out of a budget of 1/16 of the arena.
 */
#ifndef _KALLOC_CACHE_H
#define _KALLOC_CACHE_H

#include <linux/preempt.h>

#include "chain.h"
#include "pool.h"

#define NR_LARGE_BINS	4
#define NR_BINS		(NR_CLASSES + NR_LARGE_BINS)

/* Enough to empty any cache; the bound holds even if interrupts keep refilling it. */
#define MAX_SPILLS	4096

struct kalloc_gate {
	enum { GATE_OPEN, GATE_SHUT } state;
};

struct kalloc_cache {
	struct kalloc_gate gate;
	u32 hand;			/* the bin that is next to be asked for capacity */
	u64 allocs;
	struct kalloc_caches *caches;
	size_t allotted;		/* all capacities, in bytes */
	u32 large_size[NR_LARGE_BINS];	/* that a large bin holds */
	u32 large_seen[NR_LARGE_BINS];	/* that it was last asked for in vain */
	int room[NR_BINS];		/* capacity less contents, in blocks */
	u16 capacity[NR_BINS];
	bool missed[NR_BINS];		/* since the hand last passed */
	u64 head[];
};

struct kalloc_caches {
	struct kalloc_cache __percpu *cpu;	/* NULL if the arena has none */
	struct kalloc_cache *taken;		/* what a drain has taken from a CPU */
	struct kalloc_pool *pool;
	unsigned int nr_bins;
	u32 max_size;				/* that has a bin; 0 if there are none */
	size_t allotted;			/* on all CPUs; under the pool's lock */
};

struct kalloc_cache_sums {
	u64 allocs;
	size_t bytes, blocks;
};

int kalloc_caches_init(struct kalloc_caches *caches, struct kalloc_pool *pool, size_t limit);
void kalloc_caches_exit(struct kalloc_caches *caches);
size_t kalloc_caches_metadata(const struct kalloc_caches *caches);
void kalloc_caches_sum(const struct kalloc_caches *caches, struct kalloc_cache_sums *sums);

/* Any context. NULL or false sends the caller to the pool. */
void *kalloc_cache_alloc(struct kalloc_caches *caches, u32 size, u32 align, unsigned long caller);
bool kalloc_cache_free(struct kalloc_caches *caches, void *p, u32 size, unsigned long caller);
bool kalloc_cache_spill(struct kalloc_caches *caches, unsigned long caller);

/* With the cache entered. */
void *kalloc_cache_refill(struct kalloc_cache *cache, unsigned long bin, u32 size,
			  unsigned long caller);
bool kalloc_cache_overflow(struct kalloc_cache *cache, unsigned long bin, void *p, u32 size,
			   unsigned long caller);
bool kalloc_cache_shed(struct kalloc_cache *cache, unsigned int bin, unsigned long caller);

/* These need the pool's mutex. */
void kalloc_caches_drain(struct kalloc_caches *caches);
void kalloc_caches_fit(struct kalloc_caches *caches, size_t budget);
void kalloc_caches_drain_dead(struct kalloc_caches *caches, unsigned int cpu);
void kalloc_caches_forget(struct kalloc_caches *caches);
int kalloc_caches_check(struct kalloc_caches *caches);

static inline size_t cache_budget(size_t reserved)
{
	return reserved / 16;
}

/* With preemption off. An interrupt between the test and the store leaves before we go on. */
static __always_inline bool gate_enter(struct kalloc_gate *gate)
{
	if (unlikely(data_race(gate->state) == GATE_SHUT))
		return false;
	WRITE_ONCE(gate->state, GATE_SHUT);
	barrier();
	return true;
}

static __always_inline void gate_leave(struct kalloc_gate *gate)
{
	barrier();
	WRITE_ONCE(gate->state, GATE_OPEN);
}

/* Enter this CPU's cache, with preemption off until cache_leave(). */
static __always_inline bool cache_enter(struct kalloc_caches *caches, struct kalloc_cache **cache)
{
	preempt_disable();
	*cache = raw_cpu_ptr(caches->cpu);
	if (gate_enter(&(*cache)->gate))
		return true;
	preempt_enable();
	return false;
}

static __always_inline void cache_leave(struct kalloc_cache *cache)
{
	gate_leave(&cache->gate);
	preempt_enable();
}

static __always_inline bool bin_pop(struct kalloc_cache *cache, unsigned long bin, void **p)
{
	if (!chain_pop(&cache->head[bin], p))
		return false;
	cache->room[bin]++;
	cache->allocs++;
	return true;
}

/* False if the bin is full; kalloc_cache_overflow() must then be called. */
static __always_inline bool bin_push(struct kalloc_cache *cache, unsigned long bin, void *p,
				     u64 handle)
{
	if (unlikely(--cache->room[bin] < 0))
		return false;
	node_link(p, handle, cache->head[bin]);
	cache->head[bin] = handle;
	return true;
}

static inline int bin_count(const struct kalloc_cache *cache, unsigned int bin)
{
	return cache->capacity[bin] - cache->room[bin];
}

static inline u32 bin_size(const struct kalloc_cache *cache, unsigned int bin)
{
	return bin < NR_CLASSES ? class_size(bin) : cache->large_size[bin - NR_CLASSES];
}

#endif /* _KALLOC_CACHE_H */
