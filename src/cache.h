/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Per-CPU caches of ready blocks, in front of the default policy.
 *
 * A cache has a bin for each class, and a few that take on whatever larger sizes
 * keep being asked for. Its CPU enters it with preemption off by shutting a gate.
 * An interrupt or NMI that finds the gate shut goes to the pool instead, so no
 * atomic operation or IRQ toggle is needed.
 *
 * The bins share one allowance of bytes, so any of them can use all of it. The
 * allowances of all CPUs come out of a budget of 1/16 of the arena.
 */
#ifndef _KALLOC_CACHE_H
#define _KALLOC_CACHE_H

#include <linux/hash.h>
#include <linux/preempt.h>

#include "chain.h"
#include "pool.h"

#define LARGER_CLASSES	4
#define NR_LARGE_BINS	4
#define NR_BINS		(NR_CLASSES + NR_LARGE_BINS)

/* The largest allowance. It bounds the work of emptying a cache, whatever the arena's size. */
#define MAX_SHARE	SZ_4M

#define GATE_OPEN	1

struct kalloc_gate {
	int state;
};

struct kalloc_cache {
	struct kalloc_gate gate;
	u32 allowance;			/* the bytes that it may hold */
	s64 room;			/* the allowance, less the WEIGHT() of each block */
	struct kalloc_caches *caches;
	u32 large_size[NR_LARGE_BINS];	/* that a large bin holds */
	u32 large_seen[NR_LARGE_BINS];	/* sizes lately asked for in vain, by hash */
	u8 large_turn;
	u8 hand, wait;			/* the bin to look at next, and after how many misses */
	u8 borrowers;			/* the classes below this may use the next ones' blocks */
	s8 trend[NR_BINS];		/* blocks taken from the pool in a row; below 0, given */
	u16 seen[NR_BINS];		/* its allocs when the hand last passed */
	u64 allocs[NR_BINS];
	void *head[];
};

struct kalloc_caches {
	struct kalloc_cache __percpu *cpu;	/* NULL if the arena has none */
	struct kalloc_cache *taken;		/* from a CPU, by the holder of the pool's mutex */
	struct kalloc_pool *pool;
	unsigned int nr_bins;
	u32 max_size;				/* that has a bin; 0 if there are none */
	size_t allotted;			/* all allowances; under the pool's lock */
};

struct kalloc_cache_sums {
	u64 allocs;
	size_t bytes, blocks;
};

int kalloc_caches_init(struct kalloc_caches *caches, struct kalloc_pool *pool);
void kalloc_caches_exit(struct kalloc_caches *caches);
size_t kalloc_caches_metadata(const struct kalloc_caches *caches);
void kalloc_caches_sum(const struct kalloc_caches *caches, struct kalloc_cache_sums *sums);

/* Any context. NULL or false sends the caller to the pool. */
void *kalloc_cache_alloc(struct kalloc_caches *caches, u32 size, u32 align, unsigned long caller);
bool kalloc_cache_free(struct kalloc_caches *caches, void *p, u32 size, unsigned long caller);
bool kalloc_cache_spill(struct kalloc_caches *caches, unsigned long caller);

/* With the cache entered. */
void *kalloc_cache_refill(struct kalloc_cache *cache, unsigned long bin, u32 size, u32 align,
			  unsigned long caller);
bool kalloc_cache_overflow(struct kalloc_cache *cache, unsigned long bin, void *p, u32 size,
			   unsigned long caller);
unsigned long kalloc_cache_adopt(struct kalloc_cache *cache, u32 size, unsigned long caller);
bool kalloc_cache_shed(struct kalloc_cache *cache, unsigned long caller);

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

/*
 * With preemption off. An interrupt, wherever it comes, leaves the gate as it found
 * it, so the decrement need not be atomic.
 */
static __always_inline bool gate_enter(struct kalloc_gate *gate)
{
	/* Only this CPU writes it, and the volatile accessors would cost instructions. */
	if (unlikely(data_race(--gate->state))) {
		barrier();
		data_race(gate->state++); /* likewise */
		return false;
	}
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

/* In bytes. */
static __always_inline u32 cache_room(const struct kalloc_cache *cache)
{
	return cache->room >> WEIGHT_SHIFT;
}

static __always_inline u32 cache_blocks(const struct kalloc_cache *cache)
{
	return cache->room;
}

static __always_inline bool bin_is_empty(const struct kalloc_cache *cache, unsigned long bin)
{
	return cache->head[bin] == CHAIN_END;
}

static __always_inline bool bin_is_aligned(const struct kalloc_cache *cache, unsigned long bin,
					   size_t align)
{
	return IS_ALIGNED((unsigned long)cache->head[bin], align);
}

/* Here and below, hiding a variable keeps the compiler from spending instructions to share it. */
static __always_inline bool __bin_pop(struct kalloc_cache *cache, unsigned long bin,
				      const s64 *weight, void **p)
{
	void *head = cache->head[bin];

	if (!chain_pop(&head, p))
		return false;
	cache->room += *weight;
	(*(cache->allocs + bin))++;
	OPTIMIZER_HIDE_VAR(bin);
	cache->head[bin] = head;
	return true;
}

static __always_inline bool class_pop(struct kalloc_cache *cache, unsigned long class, void **p)
{
	return __bin_pop(cache, class, &ENTRY_OF(kalloc_classes.weight, class), p);
}

static __always_inline bool bin_pop(struct kalloc_cache *cache, unsigned long bin, u32 size,
				    void **p)
{
	return __bin_pop(cache, bin, &(s64){ WEIGHT(size) }, p);
}

/* False if there is no room. The weight is taken even so: kalloc_cache_overflow() returns it. */
static __always_inline bool bin_push(struct kalloc_cache *cache, unsigned long bin, s64 weight,
				     void *p)
{
	OPTIMIZER_HIDE_VAR(weight);
	cache->room -= weight;
	if (unlikely(cache->room < 0))
		return false;
	OPTIMIZER_HIDE_VAR(p);
	node_link(p, cache->head[bin]);
	OPTIMIZER_HIDE_VAR(bin);
	cache->head[bin] = p;
	return true;
}

/*
 * While the cache is full, a block from one of the next classes, at most a quarter
 * larger, saves this trip to the pool and a later one. Returns that class, or 0.
 */
static __always_inline unsigned long class_lender(const struct kalloc_cache *cache,
						  unsigned long class)
{
	void *const *head = &cache->head[class];

	static_assert(LARGER_CLASSES == 4);
	if (class < NR_RUN_CLASSES || class >= cache->borrowers)
		return 0;
	return head[1] != CHAIN_END ? class + 1 : head[2] != CHAIN_END ? class + 2 :
	       head[3] != CHAIN_END ? class + 3 : head[4] != CHAIN_END ? class + 4 : 0;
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

/* A large @size has no bin. It may get one if it was also asked for just before. */
static __always_inline unsigned long large_bin_if_wanted(struct kalloc_cache *cache, u32 size,
							 unsigned long caller)
{
	u32 *seen = &cache->large_seen[hash_32(size, ilog2(NR_LARGE_BINS))];

	if (*seen == size)
		return kalloc_cache_adopt(cache, size, caller);
	*seen = size;
	return 0;
}

static inline u32 bin_size(const struct kalloc_cache *cache, unsigned int bin)
{
	return bin < NR_CLASSES ? class_size(bin) : cache->large_size[bin - NR_CLASSES];
}

#endif /* _KALLOC_CACHE_H */
