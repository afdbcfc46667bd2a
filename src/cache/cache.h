/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each CPU keeps ready blocks in a cache, with a bin for each class. A bin is a
 * stack of entries in an array, so the cache never touches a block's payload.
 *
 *   bins:     | 16: ---. | 24: none | 32: -------------. | ...
 *                      v                               v
 *   entries:         | p p p p p . . . |   unused    | p . . . |
 *
 * A CPU enters its cache with preemption off, by setting a flag. An interrupt or
 * NMI that finds the flag set goes to a heap instead. So there is no atomic
 * operation, IRQ toggle or shared write until a bin is empty or full.
 */
#ifndef _KALLOC_CACHE_H
#define _KALLOC_CACHE_H

#include <linux/percpu.h>
#include <linux/preempt.h>

#include "../slab/slab.h"

/* Bins take entries in multiples of this many, which is a cache line. */
#define ENTRY_UNIT	4
#define MAX_UNITS	(BIN_BYTES / (ENTRY_UNIT * sizeof(struct kalloc_entry)))

/* No frame's cache_node is this, so such a cache takes no block. */
#define CACHE_CLOSED	U8_MAX

/**
 * struct kalloc_bin - a stack of ready blocks of one class
 * @top: past the last of them
 * @base: the first
 * @end: past the room for them
 */
struct kalloc_bin {
	struct kalloc_entry *top, *base, *end;
};

/**
 * struct kalloc_cache - one CPU's ready blocks
 * @busy: the CPU is inside it
 * @node: 1 plus the node whose blocks it takes, or CACHE_CLOSED. A frame whose blocks
 *	may be cached has the same number as its cache_node.
 * @in_use: it may hold blocks, so a drain has to visit it
 * @hand: the bin that is next asked to shrink
 * @rest: how many more bins may run empty or full before one tries to grow again
 * @free_units: the parts of @entries that no bin has
 * @turned_away: frees that it could not take since the arena last made room for them
 * @allocs: blocks handed out
 * @bytes: what its bins may hold
 * @home: the heap that it fills from, on its own node
 * @bins: by class
 * @units: the parts of @entries that bins have
 * @entries: the bins' arrays
 */
struct kalloc_cache {
	bool busy;
	u8 node;
	bool in_use;
	u8 hand;
	u16 rest, free_units;
	u32 turned_away;
	u64 allocs;
	size_t bytes;
	struct kalloc_heap *home;
	struct kalloc_bin bins[NR_CLASSES];
	DECLARE_BITMAP(units, MAX_UNITS);
	struct kalloc_entry entries[] ____cacheline_aligned;
};

/**
 * struct kalloc_caches - all the caches of one arena
 * @cpu: NULL if the arena has none
 * @pool: what they fill from
 * @depots: one for each heap
 * @nr_units: in each cache
 * @pauses: while there is one, no cache opens
 * @nr_open: the caches that are open
 * @bytes: what all bins may hold
 * @parked: what the depots hold, as far as they have told
 * @tickets: how many caches of each node have been given a home
 * @budget: the bytes that all bins may hold, and the depots as many again
 * @demand: the most that callers have had of the arena at one time
 * @calm: how often the budget has been reviewed since @demand last rose
 * @serves_atomic: a call that cannot block has been to the heaps
 * @redrawn: when the clean regions were last chosen, in jiffies
 */
struct kalloc_caches {
	struct kalloc_cache __percpu *cpu;
	struct kalloc_pool *pool;
	struct kalloc_depot *depots;
	u32 nr_units;
	atomic_t pauses, nr_open;
	size_t budget, demand;
	u32 calm;
	bool serves_atomic;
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
void *kalloc_cache_alloc(struct kalloc_caches *caches, unsigned int class, u32 align,
			 struct kalloc_call *call);
bool kalloc_cache_free(struct kalloc_caches *caches, struct kalloc_frame *frame, unsigned int class,
		       struct kalloc_entry entry, struct kalloc_call *call);
void kalloc_cache_spill(struct kalloc_caches *caches, struct kalloc_call *call);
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

static __always_inline struct kalloc_bin *cache_bin(struct kalloc_cache *cache, unsigned long class)
{
	return cache->bins + class;
}

static __always_inline u32 bin_count(const struct kalloc_bin *bin)
{
	return bin->top - bin->base;
}

static __always_inline u32 bin_limit(const struct kalloc_bin *bin)
{
	return bin->end - bin->base;
}

/*
 * Hand out the last block of a bin, if it has @align. A block is handed out only
 * while its state says that it is cached, so no damage makes that happen twice.
 */
static __always_inline bool cache_pop(struct kalloc_cache *cache, unsigned long class, size_t align,
				      void **p)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	struct kalloc_entry entry, *top;

	if (unlikely(cache_is_closed(cache)))
		return false;
	top = bin->top;
	if (unlikely(top == bin->base))
		return false;
	entry = *--top;
	if (unlikely(!IS_ALIGNED((unsigned long)entry.p, align) ||
		     *entry.state != STATE_CACHED))
		return false;
	bin->top = top;
	WRITE_ONCE(*entry.state, class);
	cache->allocs++;
	*p = entry.p;
	return true;
}

/* Take in a live block of @frame, if the cache takes that frame's and the bin has room. */
static __always_inline bool cache_push(struct kalloc_cache *cache, const struct kalloc_frame *frame,
				       unsigned long class, struct kalloc_entry entry)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	struct kalloc_entry *top;

	/* Either value of a cache_node that is changing will do. */
	if (unlikely(data_race(frame->cache_node != cache->node)))
		return false;
	top = bin->top;
	if (unlikely(top == bin->end))
		return false;
	*top = entry;
	bin->top = top + 1;
	WRITE_ONCE(*entry.state, STATE_CACHED);
	return true;
}

#endif /* _KALLOC_CACHE_H */
