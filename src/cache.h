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

#include <linux/hash.h>
#include <linux/preempt.h>

#include "chain.h"
#include "pool.h"

#define LARGER_CLASSES	2
#define NR_LARGE_BINS	4
#define NR_BINS		(NR_CLASSES + NR_LARGE_BINS)

/* These bound the work of emptying a cache, whatever the arena's size. */
#define MAX_CAPACITY	512
#define MAX_SHARE	SZ_4M
#define MAX_SPILLS	(MAX_SHARE / RUN_MAX)

struct kalloc_gate {
	enum { GATE_OPEN, GATE_SHUT } state;
};

struct kalloc_cache {
	struct kalloc_gate gate;
	u16 hand, owed;			/* the bin that is being asked for capacity, and how much */
	u64 allocs;
	u32 starved;			/* misses that found no capacity to spare */
	struct kalloc_caches *caches;
	size_t allotted;		/* all capacities, in bytes */
	u32 large_size[NR_LARGE_BINS];	/* that a large bin holds */
	u32 large_seen[NR_LARGE_BINS];	/* sizes lately asked for in vain, by hash */
	bool large_used[NR_LARGE_BINS];
	u8 large_turn;
	u8 nr_classes;			/* that have a bin */
	bool tight;			/* the last miss found no capacity to spare */
	int room[CLASS_TABLE];		/* capacity less contents, in blocks */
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
	/* Under the pool's lock: */
	size_t budget, share;			/* for all capacities, and for one CPU's */
	size_t allotted;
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
void *kalloc_cache_refill_large(struct kalloc_cache *cache, u32 size, unsigned long caller);
bool kalloc_cache_shed(struct kalloc_cache *cache, unsigned int bin, unsigned long caller);

/* Under the pool's lock, when the arena's size has changed, and now and then for CPUs' sake. */
void kalloc_caches_rebudget(struct kalloc_caches *caches);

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

static inline size_t caches_allotted_estimate(const struct kalloc_caches *caches)
{
	return data_race(caches->allotted); /* without the lock: only for heuristics */
}

/* With preemption off. An interrupt between the test and the store leaves before we go on. */
static __always_inline bool gate_enter(struct kalloc_gate *gate)
{
	/* Only this CPU writes it. READ_ONCE() would cost an instruction. */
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

/* Hiding @bin keeps the compiler from spending an instruction to share an address. */
static __always_inline bool bin_pop(struct kalloc_cache *cache, unsigned long bin, void **p)
{
	u64 head = cache->head[bin];

	if (!chain_pop(&head, p))
		return false;
	ENTRY_OF(cache->room, bin)++;
	OPTIMIZER_HIDE_VAR(bin);
	cache->head[bin] = head;
	cache->allocs++;
	return true;
}

/* False if the bin is full; kalloc_cache_overflow() must then be called. */
static __always_inline bool bin_push(struct kalloc_cache *cache, unsigned long bin, void *p,
				     u64 handle)
{
	if (unlikely(--ENTRY_OF(cache->room, bin) < 0))
		return false;
	node_link(p, handle, cache->head[bin]);
	OPTIMIZER_HIDE_VAR(bin);
	cache->head[bin] = handle;
	return true;
}

/*
 * While the budget keeps the bins small, a block from one of the next classes,
 * at most an eighth larger, saves this trip to the pool and a later one.
 */
static __always_inline bool bin_pop_larger(struct kalloc_cache *cache, unsigned long *bin, void **p)
{
	unsigned long last = *bin + LARGER_CLASSES;

	if (!cache->tight || *bin < NR_RUN_CLASSES || last >= cache->nr_classes)
		return false;
	while (++*bin <= last)
		if (cache->head[*bin] != chain_empty())
			return bin_pop(cache, *bin, p);
	return false;
}

/* The large bin that holds blocks of @size, or 0. */
static __always_inline unsigned long large_bin(const struct kalloc_cache *cache, u32 size)
{
	static_assert(NR_LARGE_BINS == 4);
	return cache->large_size[0] == size ? NR_CLASSES :
	       cache->large_size[1] == size ? NR_CLASSES + 1 :
	       cache->large_size[2] == size ? NR_CLASSES + 2 :
	       cache->large_size[3] == size ? NR_CLASSES + 3 : 0;
}

/* Whether a large size that has no bin was asked for just before. Notes it if not. */
static __always_inline bool large_asked_again(struct kalloc_cache *cache, u32 size)
{
	u32 *seen = &cache->large_seen[hash_32(size, ilog2(NR_LARGE_BINS))];
	bool again = *seen == size;

	*seen = size;
	return again;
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
