/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool is the memory of one arena: its chunks, and the heaps that carve them.
 * A heap is a set of frames with its own lock, free lists and counters.
 *
 * Each NUMA node has a main heap, which new chunks go to. The default policy has
 * further heaps, which borrow frames from the main ones; see cache/loan.c.
 */
#ifndef _KALLOC_POOL_H
#define _KALLOC_POOL_H

#include <linux/atomic.h>
#include <linux/irq_work.h>
#include <linux/mutex.h>
#include <linux/ratelimit.h>
#include <linux/spinlock.h>
#include <linux/topology.h>

#include "../../kalloc.h"
#include "../tuning.h"
#include "policy.h"

#define GROUP_SHIFT	5
#define GROUP_LISTS	32U
#define NR_GROUPS	16
#define NR_LISTS	(NR_GROUPS * GROUP_LISTS)

#define MAX_NODES	8	/* Further NUMA nodes share the heaps of these. */
#define MAX_HEAPS	(MAX_NODES + 32)

/* What the steps of a call cost, in the units of CALL_EFFORT. */
enum {
	EFFORT_SLOT = 1,	/* taking or returning one slot */
	EFFORT_LINK = 2,	/* putting one block on a chain, or taking it off */
	EFFORT_LOOK = 3,	/* looking at one free block */
	EFFORT_LOCK = 5,
	EFFORT_REPORT = 12,	/* what a refusal takes beyond the block that it has not cut */
	EFFORT_BLOCK = 14,	/* cutting or merging one block */
};

/**
 * struct kalloc_call - one call into kalloc, as the lower layers see it
 * @caller: who is named if a bug is met
 * @effort: what is left of its CALL_EFFORT
 * @patient: it may block, so it gets its effort anew for each heap that it tries
 * @busy: it has been turned away from a lock
 * @searched: the id of the last heap that it has searched, or 0
 */
struct kalloc_call {
	unsigned long caller;
	int effort;
	bool patient, busy;
	u8 searched;
};

#define KALLOC_CALL(caller)	((struct kalloc_call){ caller, CALL_EFFORT })

/* Whether a call has the effort for one more step, and to report a failure after it. */
static __always_inline bool has_time(const struct kalloc_call *call)
{
	return call->patient || call->effort > EFFORT_REPORT;
}

/* Whether it has enough to finish with a step that is not followed by a report. */
static __always_inline bool has_time_to_finish(const struct kalloc_call *call)
{
	return call->patient || call->effort > 0;
}

/* A set of list numbers in which the next member is found in constant time. */
struct kalloc_bitmap {
	u32 groups;
	u32 lists[NR_GROUPS];
};

struct kalloc_lists {
	struct kalloc_bitmap nonempty;
	u32 head[NR_LISTS];
};

/**
 * struct kalloc_heap - one lock's worth of a pool
 * @lock: over all that follows, and over the tags and links in the heap's frames
 * @id: what its frames have as their owner, from 1
 * @relisting: the lists were dropped, and some free blocks are on none
 * @last_list: of the index, that the block which was freed last went to
 * @asked_for: it is the spare, and a nested caller has missed its stock, so that stays
 * @link_key: encodes the links; a new one makes all old links void
 * @pool: the pool
 * @index: files its free blocks, if the O(1) index does not
 * @call: the holder of @lock
 * @irq_flags: the holder's
 * @locks: times that @lock was taken, other than to look
 * @allocs: blocks that went straight to a caller
 * @splits: see &struct kalloc_stats
 * @merges: likewise
 * @searches: likewise
 * @examined: likewise
 * @peak_used: the most that the pool was seen to have in use
 * @peak_extent: the most that @extent has been
 * @spare_due: a main heap stocks the spare unasked only once @locks has come to this
 * @free_bytes: in free blocks and free slots. From here on, a reset zeroes everything.
 * @spare_bytes: whole pages inside free blocks, the reserve's aside
 * @used_bytes: the usable size of the blocks that callers and caches have
 * @used_blocks: their number
 * @told_free: the part of @free_bytes that the pool knows of
 * @told_used: the same for @used_bytes
 * @extent: the bytes of its chunks that lie below their breaks
 * @cursor: the block that a walk is at
 * @lists: the free lists
 */
struct kalloc_heap {
	raw_spinlock_t lock;
	u8 id;
	bool relisting, asked_for;
	u16 last_list;
	u32 link_key;
	struct kalloc_pool *pool;
	const struct kalloc_index *index;
	struct kalloc_call *call;
	unsigned long irq_flags;
	u64 locks, allocs, splits, merges, searches, examined;
	size_t peak_used, peak_extent;
	unsigned long spare_due;

	size_t free_bytes, spare_bytes, used_bytes, used_blocks;
	size_t told_free, told_used;
	size_t extent;
	void *cursor;
	struct kalloc_lists lists;
};

/* What contexts that cannot sleep leave to the arena's worker. */
enum kalloc_job {
	JOB_REPAIR,	/* heal tags and file free blocks anew */
	JOB_RECOVER,	/* find the cached blocks that a broken chain has lost */
	JOB_DRAIN,	/* empty the caches */
	JOB_REDRAW,	/* empty them, and choose the clean regions anew */
	JOB_SET_ASIDE,	/* stock the spare heap; the kick does this itself */
	JOB_LEND,	/* lend frames to the CPUs' heaps that have run out */
	JOB_POINT_OUT,	/* find the block that a search had no time for */
	JOB_STOCK,	/* grow until min_free is met */
	JOB_EBB,	/* give back the pages of a spike that has passed */
};

/**
 * struct kalloc_pool - the memory of one arena
 * @ops: the policy's code
 * @policy: the policy; a switch keeps @ops
 * @flags: the arena's
 * @align: of every block
 * @overhead: a block's size less its usable size
 * @header: the bytes of that which lie just before the next block
 * @min_block: the smallest piece that a split may leave
 * @nr_nodes: the first so many heaps are the main ones
 * @nr_heaps: how many heaps there are
 * @heaps: by their id less 1
 * @chunks: the chunks
 * @used_bytes: the sum over the heaps, each of which tells only of large changes
 * @free_bytes: likewise
 * @lost: cached blocks that have been dropped because of damage, and not yet found again
 * @loans: frames that are on their way between heaps; -1 while a walk forbids that
 * @mutex: serializes the slow jobs. Nothing is allocated under it; api/grow.c says why.
 * @only_cached: when last seen, it held little but cached blocks, which a drain will merge
 * @jobs: a bit for each &enum kalloc_job
 * @short_heaps: those that wait for JOB_LEND, by their id less 1
 * @kick: leads from any context to the worker
 * @bad_frees: callers' bugs caught
 * @bug_limit: of the log lines about them
 * @name: the arena's
 */
struct kalloc_pool {
	const struct kalloc_ops *ops;
	const struct kalloc_policy *policy;
	unsigned int flags;
	u32 align, overhead, header, min_block;
	u8 nr_nodes, nr_heaps;
	struct kalloc_heap **heaps;
	struct kalloc_chunks chunks;

	atomic_long_t used_bytes ____cacheline_aligned_in_smp;
	atomic_long_t free_bytes;
	atomic_long_t lost;
	atomic_t loans;
	struct mutex mutex;	/* It serializes the slow jobs. */
	unsigned long jobs;
	DECLARE_BITMAP(short_heaps, MAX_HEAPS);
	bool only_cached;
	struct irq_work kick;
	atomic64_t bad_frees;
	struct ratelimit_state bug_limit;
	char name[KALLOC_NAME_MAX];
};

int kalloc_pool_init(struct kalloc_pool *pool, const struct kalloc_policy *policy, u32 align,
		     unsigned int nr_nodes, unsigned int nr_heaps);
void kalloc_pool_exit(struct kalloc_pool *pool);
void kalloc_pool_post(struct kalloc_pool *pool, enum kalloc_job job);

/* These need the pool's mutex. */
void kalloc_pool_clear(struct kalloc_pool *pool);
void kalloc_pool_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk);

/* Any context. Locking fails only in NMI, or if kalloc has interrupted itself. */
bool kalloc_heap_lock(struct kalloc_heap *heap, struct kalloc_call *call);
void kalloc_heap_unlock(struct kalloc_heap *heap);

/* For a task that is not inside kalloc already. This is not counted as an acquisition. */
void kalloc_heap_enter(struct kalloc_heap *heap, struct kalloc_call *call);

/* Whether this CPU might be refused a lock. */
bool kalloc_is_nested(void);

#define for_each_heap(heap, i, pool) \
	for (i = 0; i < (pool)->nr_heaps && (heap = (pool)->heaps[i]); i++)

/* The heap that has the frame at @p. A block that is in use keeps that from changing. */
static __always_inline struct kalloc_heap *heap_of(const struct kalloc_chunk *chunk, const void *p)
{
	return chunk->pool->heaps[chunk_owner(chunk, p) - 1];
}

static inline struct kalloc_heap *main_heap_of(const struct kalloc_chunk *chunk)
{
	return chunk->pool->heaps[chunk->node];
}

/* The pool's number for a NUMA node. */
static inline unsigned int pool_node(const struct kalloc_pool *pool, int nid)
{
	return pool->nr_nodes == 1 ? 0 : (unsigned int)nid % pool->nr_nodes;
}

/* The main heap of this CPU's node. */
static inline struct kalloc_heap *near_heap(const struct kalloc_pool *pool)
{
	return pool->heaps[pool_node(pool, numa_mem_id())];
}

static inline size_t pool_free_estimate(const struct kalloc_pool *pool)
{
	return max(atomic_long_read(&pool->free_bytes), 0L);
}

/* The free bytes of @chunk that lie past its blocks. It is exact if the arena is quiet. */
static inline u32 pool_room_estimate(const struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	return pool->ops->room ? data_race(pool->ops->room(chunk)) : 0; /* see above */
}

static __always_inline void heap_spend(struct kalloc_heap *heap, int effort)
{
	heap->call->effort -= effort;
}

static __always_inline bool heap_has_effort(const struct kalloc_heap *heap)
{
	return heap->call->effort > 0;
}

/* Negative numbers count what has come back. */
static __always_inline void heap_count_used(struct kalloc_heap *heap, long bytes, long blocks)
{
	heap->used_bytes += bytes;
	heap->used_blocks += blocks;
}

/*
 * A chunk's break is what sbrk() is to a heap in user space: the heap's extent is
 * measured by it, and the textbook's policies search below it first.
 */
static __always_inline void heap_move_break(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					    void *to)
{
	void *brk = READ_ONCE(chunk->brk);

	if (likely(to <= brk))
		return;
	heap->extent += to - brk;
	heap->peak_extent = max(heap->peak_extent, heap->extent);
	WRITE_ONCE(chunk->brk, to);
}

#endif /* _KALLOC_POOL_H */
