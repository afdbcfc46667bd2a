/* SPDX-License-Identifier: GPL-2.0 */
/* An arena: a pool, the caches in front of it, and the supply of pages behind it. */
#ifndef _KALLOC_ARENA_H
#define _KALLOC_ARENA_H

#include <linux/list.h>
#include <linux/workqueue.h>

#include "../cache/cache.h"
#include "../debug/debugfs.h"
#include "../debug/guard.h"
#include "../pages/supply.h"
#include "ebb.h"
#include "mapping.h"
#include "meminfo.h"
#include "waiters.h"

/* A failure that has yet to be logged. It is taken while @size is set, and ready once @why is. */
struct kalloc_late_failure {
	size_t size;
	const char *why;
	unsigned long caller;
};

/**
 * struct kalloc_arena - one arena
 * @cached_max: requests up to this size look in the cache first; 0 if none does
 * @plain_max: the same for requests that are sure to be rounded to a class
 * @align_mask: its alignment less 1
 * @added_gfp: __GFP_ZERO if every block is to be zeroed
 * @guard: what KALLOC_DEBUG and KALLOC_TRACK need; NULL without them
 * @guard_bytes: what that adds to each block
 * @used_rcu: kalloc_free_rcu() has been called on a block
 * @dying: the worker is not to be woken any more
 * @reserve: the bytes that it always holds
 * @reserve_held: the bytes in the reserve's chunks, which is less only during a trade
 * @may_trade: the reserve has had a makeshift chunk
 * @min_free: as in &struct kalloc_config
 * @reclaim: likewise
 * @data: likewise
 * @caches: the per-CPU caches
 * @pool: the chunks and their heaps
 * @supply: where the chunks come from
 * @mappings: its blocks that are contiguous only virtually
 * @meminfo: what the kernel has been told could go back
 * @ebb: how much of it has been in use
 * @waiters: the callers that wait for room
 * @put_off: the last free that found its heap's lock busy
 * @taken_up: the next of those frees to be carried out
 * @finishing: someone is carrying those frees out
 * @chunk_wanted: the size of chunk that the worker is asked for
 * @missed: the size and the alignment of the last request that was refused after a search
 * @pointed_out: the heap in which the worker has found a block for that, until a call looks there
 * @node_wanted: the NUMA node that it should come from
 * @dry_nodes: the pool's nodes that had no memory to give when they were last asked
 * @stock_failed_at: when the arena last could not grow for @min_free, in jiffies
 * @spare_wanted: the size of block that the spare heap should be stocked for
 * @failures: calls that returned NULL
 * @busy_failures: those that were turned away from a lock
 * @failure_limit: of the log lines about them
 * @late_failure: one whose call had no time for that
 * @faults: the failures that are to be injected
 * @view: its folder in debugfs
 * @work: the worker
 * @link: in kalloc_arenas
 * @rcu: a stray free may still be looking at it when it goes
 */
struct kalloc_arena {
	size_t cached_max, plain_max, align_mask;
	gfp_t added_gfp;
	struct kalloc_guard *guard;
	u32 guard_bytes;
	bool used_rcu, dying;
	size_t reserve, reserve_held;
	bool may_trade;
	size_t min_free;
	size_t (*reclaim)(struct kalloc_arena *arena, size_t bytes, void *data);
	void *data;
	struct kalloc_caches caches;
	struct kalloc_pool pool;
	struct kalloc_supply supply;
	struct kalloc_mappings mappings;
	struct kalloc_meminfo meminfo;
	struct kalloc_ebb ebb;
	struct kalloc_waiters waiters;

	void *put_off, *taken_up;
	unsigned long finishing;
	atomic_t chunk_wanted, spare_wanted;
	atomic64_t missed;
	struct kalloc_heap *pointed_out;
	int node_wanted;
	unsigned long dry_nodes, stock_failed_at;
	atomic64_t failures, busy_failures;
	struct ratelimit_state failure_limit;
	struct kalloc_late_failure late_failure;
	struct kalloc_faults faults;
	struct kalloc_view view;
	struct work_struct work;
	struct list_head link;
	struct rcu_head rcu;
};

/*
 * All arenas, the default one first, for RCU readers too. Nothing is allocated under
 * the mutex; grow.c says why.
 */
extern struct list_head kalloc_arenas;
extern struct mutex kalloc_arenas_mutex;

/*
 * An entry point passes OWN_CALLER to what it inlines. Its return address is then loaded
 * only on the branches that use it.
 */
#define OWN_CALLER	0

static __always_inline unsigned long caller_ip(unsigned long caller)
{
	return __builtin_constant_p(caller) ? _RET_IP_ : caller;
}

static inline struct kalloc_arena *arena_of(struct kalloc_pool *pool)
{
	return container_of(pool, struct kalloc_arena, pool);
}

/* Whether a request may be served by a mapping, which is aligned only to a page. */
static __always_inline bool may_map(const struct kalloc_arena *arena, size_t size, size_t align)
{
	return unlikely(arena->pool.flags & KALLOC_VIRTUAL) && align <= PAGE_SIZE &&
	       size > PAGE_SIZE - arena->guard_bytes;
}

/* A virtual arena's larger blocks are whole pages, so that realloc can map them and not copy. */
static __always_inline bool takes_whole_pages(const struct kalloc_arena *arena, size_t size)
{
	return unlikely(arena->pool.flags & KALLOC_VIRTUAL) && size > 2 * PAGE_SIZE;
}

/* The freed mappings that a virtual arena keeps for the next request of their size. */
static inline size_t virtual_cached_bytes(const struct kalloc_arena *arena)
{
	if (!(arena->pool.flags & KALLOC_VIRTUAL))
		return 0;
	return mappings_freed_bytes(&arena->mappings);
}

/* No request above this can ever be served. */
static inline size_t largest_block(const struct kalloc_arena *arena, size_t align)
{
	size_t pages = min_t(size_t, READ_ONCE(arena->pool.chunks.limit) >> PAGE_SHIFT,
			     totalram_pages());

	/* A guard counts a block's bytes in 32 bits. */
	if (arena->guard)
		pages = min_t(size_t, pages, INT_MAX >> PAGE_SHIFT);
	return may_map(arena, SIZE_MAX, align) ? max(pages << PAGE_SHIFT, KALLOC_MAX_SIZE) :
						 KALLOC_MAX_SIZE;
}

/* The usable size to ask the pool for. @size is 1 to KALLOC_MAX_SIZE. */
static __always_inline u32 arena_round(const struct kalloc_arena *arena, u32 size)
{
	const struct kalloc_pool *pool = &arena->pool;

	size += arena->guard_bytes;
	if (takes_whole_pages(arena, size))
		return PAGE_ALIGN(size);
	return is_slab(pool) ? slab_round(pool, size) : pool->ops->round(pool, size);
}

struct kalloc_arena *kalloc_arena_create_from(const char *name, const struct kalloc_config *config,
					      const struct kalloc_supply *supply);
void *kalloc_refuse_arena(const char *name, const char *why, int err);
const struct kalloc_policy *kalloc_policy_find(const char *name);
u32 kalloc_largest_free(struct kalloc_arena *arena, unsigned int nr_heaps);

int kalloc_arenas_init(const struct kalloc_config *default_config);
void kalloc_arenas_exit(void);

#endif /* _KALLOC_ARENA_H */
