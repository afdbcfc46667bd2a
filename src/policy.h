/* SPDX-License-Identifier: GPL-2.0 */
/* What an allocation policy provides, and the policies that there are. */
#ifndef _KALLOC_POLICY_H
#define _KALLOC_POLICY_H

#include "tag.h"

struct kalloc_index;
struct kalloc_pool;

/* A block and its size, or NULL. Small enough to be returned in registers. */
struct kalloc_grant {
	void *p;
	u32 size;
};

#define NO_GRANT	((struct kalloc_grant){})

enum kalloc_state {
	KALLOC_USED,
	KALLOC_CACHED,
	KALLOC_FREE,
	KALLOC_DEAD,
	KALLOC_RUN,
};

/**
 * struct kalloc_info - what a walk learns about one block
 * @state: what the block is for
 * @payload: the address that a caller holds; of the first slot, for a run
 * @usable: the usable size; of each slot, for a run
 * @stride: from one slot to the next
 * @slots: 1 for a used or cached block, more for a run, else 0
 * @taken: those of @slots that are used or cached
 * @free_bytes: the block's part of the pool's free_bytes
 */
struct kalloc_info {
	enum kalloc_state state;
	void *payload;
	u32 usable, stride, slots, taken, free_bytes;
};

/**
 * struct kalloc_ops - how a policy carves chunks into blocks
 * @init: optional; adjust the pool's overhead, min_block and flags
 * @round: the usable size that a request gets at least. Needs no lock.
 * @chunk_for: the smallest fresh chunk that serves a request. Needs no lock.
 * @add_chunk: lay out a fresh chunk
 * @is_empty: whether a chunk has no live block
 * @remove_chunk: forget an empty chunk
 * @alloc: a block and its usable size, for a size that came from @round
 * @usable: the usable size of a live block, or 0 if a caller's pointer is none.
 *	Needs only preemption off.
 * @free: take a block back and return its usable size; or refuse and return 0
 * @resize: optional; change a live block's size without a second block. Returns
 *	NULL, the block, or a lower address at which the block now starts: the
 *	caller then moves the contents and calls again to drop the excess.
 * @tidy: optional; release what is held back for speed
 * @largest_free: the largest request that @alloc is sure to serve
 * @relist: optional; file a free block again after the lists were dropped
 * @inspect: describe a block whose size is sane; returns what is wrong, or NULL
 * @room: optional; the free bytes of a chunk that lie past its blocks
 * @side_bytes: room in chunk->side for each frame
 *
 * Unless noted, the pool's lock is held. A policy keeps free_bytes, splits,
 * merges, searches and examined; the pool keeps the other counters.
 */
struct kalloc_ops {
	void (*init)(struct kalloc_pool *pool);
	u32 (*round)(const struct kalloc_pool *pool, u32 size);
	size_t (*chunk_for)(const struct kalloc_pool *pool, u32 size, u32 align);
	void (*add_chunk)(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
	bool (*is_empty)(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
	void (*remove_chunk)(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
	struct kalloc_grant (*alloc)(struct kalloc_pool *pool, u32 size, u32 align);
	u32 (*usable)(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p);
	u32 (*free)(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p);
	struct kalloc_grant (*resize)(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p,
				      u32 size);
	void (*tidy)(struct kalloc_pool *pool);
	u32 (*largest_free)(struct kalloc_pool *pool);
	void (*relist)(struct kalloc_pool *pool, struct kalloc_block block);
	const char *(*inspect)(struct kalloc_pool *pool, struct kalloc_block block,
			       struct kalloc_info *info);
	u32 (*room)(const struct kalloc_chunk *chunk);
	size_t side_bytes;
};

struct kalloc_policy {
	const char *name;
	const struct kalloc_ops *ops;
	const struct kalloc_index *index;	/* of the heap's free blocks, if it has a heap */
};

extern const struct kalloc_ops kalloc_slab_ops, kalloc_heap_ops, kalloc_bump_ops,
	kalloc_simple_ops, kalloc_buddy_ops;

const struct kalloc_policy *kalloc_policy_find(const char *name);

#endif /* _KALLOC_POLICY_H */
