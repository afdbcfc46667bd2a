/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each CPU keeps ready blocks in a cache, with a bin for each class. A bin is a
 * chain of blocks; see chain.h. The cache has one limit in bytes for all its bins.
 *
 * A CPU enters its cache with preemption off, by setting a flag. An interrupt or
 * NMI that finds the flag set goes to a heap instead. So there is no atomic
 * operation, IRQ toggle or shared write until a bin is empty or the cache is full.
 */
#ifndef _KALLOC_CACHE_H
#define _KALLOC_CACHE_H

#include <linux/hash.h>
#include <linux/percpu.h>
#include <linux/preempt.h>

#include "../slab/slab.h"
#include "chain.h"

/* No frame's cache_node is this, so such a cache takes no block. */
#define CACHE_CLOSED	U8_MAX

/* One of so many allocations leaves the fast path, so that the arena learns that it is busy. */
#define CACHE_LAP	16384

/* The bins after those of the classes each hold larger blocks of one size at a time. */
#define LARGE_BITS	4
#define NR_BINS		(NR_CLASSES + (1 << LARGE_BITS))

/**
 * struct kalloc_cache - one CPU's ready blocks
 * @busy: the CPU is inside it
 * @node: 1 plus the node whose blocks it takes, or CACHE_CLOSED. A frame whose blocks
 *	may be cached has the same number as its cache_node.
 * @in_use: it may hold blocks, so a drain has to visit it
 * @hand: the bin that is next asked to shrink
 * @refilled: the class that last got blocks from a heap
 * @rest: how many more trips to the heaps it makes before it looks at the budget again
 * @evictions: how often a bin has had to make room since it was empty, up to U8_MAX
 * @turned_away: frees that it could not take since the arena last made room for them
 * @laps: the last bits of how many laps it has told of
 * @room: @limit less what its bins hold; negative while it has too much
 * @allocs: blocks handed out
 * @limit: its part of the budget
 * @home: the heap that it fills from, on its own node
 * @bins: by class
 * @batch: how many blocks each class last asked a heap for
 */
struct kalloc_cache {
	bool busy;
	u8 node;
	bool in_use;
	u8 hand, refilled;
	u8 rest, evictions;
	u16 turned_away;
	u8 laps;
	long room;
	u64 allocs;
	long limit;
	struct kalloc_heap *home;
	struct kalloc_chain bins[NR_BINS];
	u8 batch[NR_BINS];
} ____cacheline_aligned_in_smp;

/**
 * struct kalloc_caches - all the caches of one arena
 * @cpu: NULL if the arena has none
 * @pool: what they fill from
 * @depots: one for each heap
 * @pauses: while there is one, no cache opens
 * @nr_open: the caches that are open
 * @bytes: the sum of the caches' limits
 * @parked: what the depots hold
 * @tickets: how many caches of each node have been given a home
 * @budget: the bytes that all bins may hold, and the depots as many again
 * @demand: the most that callers have had of the arena at one time
 * @largest: the largest block above the classes that they have asked for
 * @calm: how often the budget has been reviewed since @demand last rose
 * @serves_atomic: a call that cannot block has been to the heaps
 * @fresh_calls: how many more allocations an emptied arena serves before a cache opens
 * @redrawn: when the clean regions were last chosen, in jiffies
 */
struct kalloc_caches {
	struct kalloc_cache __percpu *cpu;
	struct kalloc_pool *pool;
	struct kalloc_depot *depots;
	atomic_t pauses, nr_open;
	size_t budget, demand, largest;
	u32 calm;
	bool serves_atomic;
	atomic_t fresh_calls;
	atomic_long_t bytes ____cacheline_aligned_in_smp;
	atomic_long_t parked;
	atomic_t tickets[MAX_NODES];
	unsigned long redrawn;
};

struct kalloc_cache_sums {
	u64 allocs;
	size_t bytes, blocks;
};

/* Any context. NULL or false sends the caller to the heaps. */
void *kalloc_cache_alloc(struct kalloc_caches *caches, u32 size, u32 align,
			 struct kalloc_call *call);
bool kalloc_cache_free(struct kalloc_caches *caches, struct kalloc_frame *frame, u32 size,
		       struct kalloc_entry entry, struct kalloc_call *call);
bool kalloc_cache_spill(struct kalloc_caches *caches, u32 size, struct kalloc_call *call);
struct kalloc_grant kalloc_cache_alloc_larger(struct kalloc_caches *caches, u32 size, u32 align);
bool kalloc_cache_is_cramped(struct kalloc_caches *caches);

/* Preemption is off. An interrupt, wherever it comes, leaves the flag as it found it. */
static __always_inline bool cache_enter(struct kalloc_cache *cache)
{
	if (unlikely(cache->busy))
		return false;
	WRITE_ONCE(cache->busy, true);
	barrier();
	return true;
}

static __always_inline void cache_leave(struct kalloc_cache *cache)
{
	barrier();
	WRITE_ONCE(cache->busy, false);
}

/* Nothing closes a cache while its CPU is inside. A drain only repeats the store. */
static __always_inline bool cache_is_closed(const struct kalloc_cache *cache)
{
	return data_race(cache->node) == CACHE_CLOSED; /* see above */
}

static __always_inline bool cache_ends_lap(const struct kalloc_cache *cache)
{
	return unlikely(!(cache->allocs % CACHE_LAP));
}

/* Whether this CPU's cache has begun a new lap. It says so once, or twice if the task moves. */
static inline bool cache_has_lapped(struct kalloc_caches *caches)
{
	u8 laps = this_cpu_read(caches->cpu->allocs) / CACHE_LAP;

	if (likely(laps == this_cpu_read(caches->cpu->laps)))
		return false;
	this_cpu_write(caches->cpu->laps, laps);
	return true;
}

static __always_inline struct kalloc_chain *cache_bin(struct kalloc_cache *cache,
						      unsigned long number)
{
	return cache->bins + number;
}

/* The bin for blocks of a usable @size above the classes, which it may share with other sizes. */
static __always_inline unsigned long large_bin(u32 size)
{
	return NR_CLASSES + hash_32(size, LARGE_BITS);
}

/*
 * Hand out the first block of a bin, if it has @align and its link and state are intact.
 * A @plain call leaves a block whose state takes a lookup to the general one.
 */
static __always_inline bool cache_pop(struct kalloc_cache *cache, unsigned long number,
				      size_t align, bool plain, void **p)
{
	struct kalloc_chain *bin = cache_bin(cache, number);
	struct kalloc_entry entry;
	struct kalloc_link link;

	if (unlikely(cache_is_closed(cache) || !(state_is_near(bin) || (!plain && bin->first)) ||
		     !IS_ALIGNED((unsigned long)bin->first, align)))
		return false;
	entry = chain_first(bin);
	if (!chain_peek(bin, &link) || unlikely(*entry_state(entry) != STATE_CACHED))
		return false;
	chain_advance(bin, link);
	cache->room += bin->size;
	cache->allocs++;
	WRITE_ONCE(*entry_state(entry),
		   plain || likely(number < NR_CLASSES) ? number : sized_state(entry));
	*p = entry.p;
	return true;
}

/* Whether this CPU's cache does. That is only a hint, since the task may move. */
static inline bool cache_holds_blocks(struct kalloc_caches *caches)
{
	return caches->cpu && this_cpu_read(caches->cpu->room) < this_cpu_read(caches->cpu->limit);
}

/* Whether the cache, which has been entered, may take blocks of @frame. */
static __always_inline bool cache_takes(const struct kalloc_cache *cache,
					const struct kalloc_frame *frame)
{
	/* Either value of a cache_node that is changing will do. */
	return likely(data_race(frame->cache_node == cache->node));
}

/* Take in a live block, whether there is room or not. */
static __always_inline void cache_add(struct kalloc_cache *cache, unsigned long number,
				      struct kalloc_entry entry)
{
	cache->room -= cache_bin(cache, number)->size;
	chain_push(cache_bin(cache, number), entry);
	WRITE_ONCE(*entry_state(entry), STATE_CACHED);
}

#endif /* _KALLOC_CACHE_H */
