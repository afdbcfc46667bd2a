/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool is the part of an arena that all CPUs share: its chunks, the policy
 * that carves them, the counters, and the lock over all of these.
 */
#ifndef _KALLOC_POOL_H
#define _KALLOC_POOL_H

#include <linux/atomic.h>
#include <linux/hardirq.h>
#include <linux/irq_work.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/ratelimit.h>
#include <linux/spinlock.h>

#include "../kalloc.h"
#include "class.h"
#include "policy.h"

#define BREAK_STEP	SZ_4K

#define GROUP_SHIFT	5
#define GROUP_LISTS	32U
#define NR_GROUPS	15
#define NR_LISTS	(NR_GROUPS * GROUP_LISTS)
#define ALL_LISTED	U32_MAX

/* A set of list numbers in which the next member is found in constant time. */
struct kalloc_bitmap {
	u32 groups;
	u32 lists[NR_GROUPS];
};

/* All that a policy remembers outside the chunks. Zeroed when the pool is emptied. */
struct kalloc_carving {
	size_t free_bytes;
	size_t extent;			/* the chunks' bytes below their breaks */
	size_t used_bytes, used_blocks;	/* handed out, to callers or to caches */
	size_t lost_bytes, lost_blocks;	/* of those, out of reach behind a damaged link */
	void *cursor;			/* the block that a walk visits next */
	void *rover;			/* the block that next fit looks at first */
	u32 hint;			/* the last block filed in address order */
	u32 mean_size;			/* of recent requests */
	bool unmerged;			/* there are frees whose coalescing was put off */
	struct kalloc_chunk *bumping;	/* the chunk whose break is being moved */
	u32 spare_room;			/* the most room in any other chunk */
	u32 partial[NR_SLOT_CLASSES];	/* the runs that have both free and taken slots */
	u32 idle[NR_RUN_CLASSES];	/* one run whose slots are all free */
};

struct kalloc_lists {
	struct kalloc_bitmap nonempty;
	u32 head[NR_LISTS];
};

/* Free blocks by size, for an index whose lists do not tell which is the largest. */
struct kalloc_census {
	struct kalloc_bitmap nonempty;
	u32 count[NR_LISTS];
};

struct kalloc_pool {
	/* Set at creation; an index is only ever swapped for another. */
	const struct kalloc_ops *ops;
	const struct kalloc_index *index;
	unsigned int flags;
	u32 align;			/* of every block */
	u32 overhead;			/* a block's size less its usable size */
	u32 min_block;			/* the smallest piece that a split may leave */
	struct kalloc_census *census;

	raw_spinlock_t lock ____cacheline_aligned_in_smp;
	u32 listed;			/* free blocks from this ref up are on no list */
	bool distrusted;
	unsigned long irq_flags;
	const char *fault;		/* to be reported once the lock is dropped */
	const void *fault_at;
	u64 locks, peeks, allocs, splits, merges, searches, examined;
	size_t reserved, peak_used, peak_extent;
	size_t limit;			/* of @reserved; changed under the mutex */
	u32 nr_chunks, salt;
	struct kalloc_table table;	/* changed under both locks, read under either */
	struct kalloc_carving now;
	struct kalloc_lists lists;

	/* Serializes the slow jobs. Nothing is allocated under it: see grow.c. */
	struct mutex mutex;
	struct irq_work kick;		/* queued when there is work for a task */
	const void *known_damage;
	atomic64_t bad_frees;
	struct ratelimit_state bug_limit;
	char name[KALLOC_NAME_MAX];
};

DECLARE_PER_CPU(struct kalloc_pool *, kalloc_locking);

int kalloc_pool_init(struct kalloc_pool *pool, const struct kalloc_policy *policy, u32 align,
		     unsigned int flags);
void kalloc_pool_exit(struct kalloc_pool *pool);
void kalloc_pool_clear(struct kalloc_pool *pool);
void kalloc_pool_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
bool kalloc_none_live(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
void kalloc_pool_move_break(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *to,
			    u32 request);
bool kalloc_pool_lock_nmi(struct kalloc_pool *pool);
void __cold kalloc_pool_unlock_report(struct kalloc_pool *pool, unsigned long caller);
void __cold kalloc_pool_report(struct kalloc_pool *pool, const char *what, const void *at,
			       unsigned long caller);
void __cold kalloc_pool_fault(struct kalloc_pool *pool, const char *what, const void *at);
void kalloc_pool_damaged(struct kalloc_pool *pool, const char *what, const void *at);
void kalloc_pool_drop_lists(struct kalloc_pool *pool);

static __always_inline void pool_locked(struct kalloc_pool *pool, unsigned long irq_flags)
{
	pool->irq_flags = irq_flags;
	pool->locks++;
}

/* Not for NMI. */
static __always_inline void pool_lock(struct kalloc_pool *pool)
{
	unsigned long flags;

	local_irq_save(flags);
	/* Read by kalloc_pool_lock_nmi() on this CPU; the lock is a compiler barrier. */
	this_cpu_write(kalloc_locking, pool);
	raw_spin_lock(&pool->lock);
	pool_locked(pool, flags);
}

/* Can fail only in NMI. */
static __always_inline bool pool_trylock(struct kalloc_pool *pool)
{
	if (likely(!in_nmi())) {
		pool_lock(pool);
		return true;
	}
	if (!kalloc_pool_lock_nmi(pool))
		return false;
	__acquire(&pool->lock);
	return true;
}

/* Lock it to look, not to allocate or free. Not for NMI. */
static inline void pool_peek(struct kalloc_pool *pool)
{
	pool_lock(pool);
	pool->peeks++;
}

static inline u64 pool_changes(const struct kalloc_pool *pool)
{
	return pool->locks - pool->peeks;
}

static __always_inline void pool_release(struct kalloc_pool *pool)
{
	unsigned long flags = pool->irq_flags;

	raw_spin_unlock(&pool->lock);
	if (likely(!in_nmi()))
		this_cpu_write(kalloc_locking, NULL);
	local_irq_restore(flags);
}

/*
 * As kalloc_pool_damaged(), for the middle of a hot path, where a call would
 * cost even when it is not made. No list is used until the lock is dropped.
 */
static __always_inline void pool_distrust_lists(struct kalloc_pool *pool, const char *what,
						const void *at)
{
	WRITE_ONCE(pool->listed, 0);
	pool->distrusted = true;
	pool->fault = what;
	pool->fault_at = at;
}

/* Any fault that was found under the lock is reported as met by @caller. */
static __always_inline void pool_unlock(struct kalloc_pool *pool, unsigned long caller)
{
	if (unlikely(pool->fault)) {
		kalloc_pool_unlock_report(pool, caller);
		__release(&pool->lock);
	} else {
		pool_release(pool);
	}
}

static inline size_t pool_free_estimate(const struct kalloc_pool *pool)
{
	return data_race(pool->now.free_bytes); /* without the lock: only for heuristics */
}

static inline size_t pool_used_estimate(const struct kalloc_pool *pool)
{
	return data_race(pool->now.used_bytes); /* likewise */
}

/* The free bytes of @chunk that lie past its blocks. */
static inline u32 pool_room_estimate(const struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	return pool->ops->room ? data_race(pool->ops->room(chunk)) : 0; /* exact if quiet */
}

static __always_inline void pool_note_used(struct kalloc_pool *pool, size_t bytes, size_t blocks)
{
	pool->now.used_blocks += blocks;
	pool->now.used_bytes += bytes;
	if (pool->now.used_bytes > pool->peak_used)
		pool->peak_used = pool->now.used_bytes;
}

/* One block has gone straight to a caller. */
static __always_inline void pool_note_alloc(struct kalloc_pool *pool, size_t size)
{
	pool_note_used(pool, size, 1);
	pool->allocs++;
}

static __always_inline void pool_note_freed(struct kalloc_pool *pool, size_t bytes, size_t blocks)
{
	pool->now.used_blocks -= blocks;
	pool->now.used_bytes -= bytes;
}

/* Used blocks that no one can free any more. */
static inline void pool_note_lost(struct kalloc_pool *pool, size_t size, size_t blocks)
{
	pool->now.lost_blocks += blocks;
	pool->now.lost_bytes += blocks * size;
}

/* The heap is about to use @chunk up to @to, for a block of @request bytes. */
static __always_inline void pool_reach(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *to, u32 request)
{
	if (unlikely(to > chunk->brk))
		kalloc_pool_move_break(pool, chunk, to, request);
}

/*
 * The block at @gone has become part of the one at @into. Its tag is wiped, so
 * that a second free finds no block, and whatever pointed at it moves back.
 */
static __always_inline void pool_absorb(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
					void *gone, void *into)
{
	tag_write(chunk, gone, 0);
	if (unlikely(pool->now.cursor == gone))
		pool->now.cursor = into;
	if (unlikely(pool->now.rover == gone))
		pool->now.rover = into;
	pool->merges++;
}

/* A block is not held to blame for a neighbour's tag that has been reported already. */
static __always_inline bool known_damaged(const struct kalloc_pool *pool, const void *p)
{
	return p == READ_ONCE(pool->known_damage);
}

/* Describe a block by its tag alone. */
static inline void pool_describe(const struct kalloc_pool *pool, struct kalloc_block block,
				 struct kalloc_info *info)
{
	*info = (struct kalloc_info){ .payload = block.p };
	if (block.tag & TAG_FREE) {
		info->state = KALLOC_FREE;
		info->free_bytes = tag_size(block.tag);
	} else if (block.tag & TAG_DEAD) {
		info->state = KALLOC_DEAD;
	} else {
		info->state = KALLOC_USED;
		info->usable = tag_size(block.tag) - pool->overhead;
		info->slots = 1;
		info->taken = 1;
	}
}

#endif /* _KALLOC_POOL_H */
