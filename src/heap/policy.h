/* SPDX-License-Identifier: GPL-2.0 */
/* What an allocation policy provides. */
#ifndef _KALLOC_POLICY_H
#define _KALLOC_POLICY_H

#include "tag.h"

struct kalloc_fit;
struct kalloc_heap;
struct kalloc_pool;

/* A block and its usable size, or NULL. It is small enough to be returned in registers. */
struct kalloc_grant {
	void *p;
	u32 size;
};

#define NO_GRANT	((struct kalloc_grant){})

enum kalloc_kind {
	KALLOC_USED,
	KALLOC_CACHED,
	KALLOC_FREE,
	KALLOC_DEAD,
	KALLOC_RUN,
};

/**
 * struct kalloc_info - what a walk learns about one block
 * @kind: what the block is for
 * @payload: the address that a caller holds; of the first slot, for a run
 * @usable: the usable size; of each slot, for a run
 * @stride: from one slot to the next
 * @slots: 1 for a used or cached block, more for a run, else 0
 * @taken: those of @slots that are used or cached
 * @cached: those of @taken that are cached
 * @free_bytes: the block's part of its heap's free_bytes
 */
struct kalloc_info {
	enum kalloc_kind kind;
	void *payload;
	u32 usable, stride, slots, taken, cached, free_bytes;
};

/**
 * struct kalloc_ops - how a policy carves chunks into blocks
 * @heap_bytes: the size of the policy's own state, which starts with a &struct kalloc_heap
 * @init: optional; adjust the pool's overhead, header and min_block
 * @clear: optional; set up a heap whose own state has been zeroed
 * @round: the usable size that a request gets at least. Needs no lock.
 * @chunk_for: the smallest fresh chunk that serves a request. Needs no lock.
 * @add_piece: lay out fresh memory. Only the default policy gets less than a chunk.
 * @is_empty: whether a chunk with no hole has no live block
 * @remove_chunk: forget an empty chunk
 * @alloc: a block for a size that came from @round
 * @usable: the usable size of a live block, or 0 if a caller's pointer is none.
 *	Needs only preemption off.
 * @set_pending: mark a live block as one whose free is put off, or with @pending
 *	false make such a block live again. False if @p is no such block. Needs only
 *	preemption off.
 * @free: take a block back and return its usable size; or refuse and return 0
 * @resize: optional; change a live block's size without a second block. Returns
 *	NULL, the block, or a lower address at which the block now starts: the
 *	caller then moves the contents and calls again to drop the excess.
 * @tidy: optional; do whatever merging was put off
 * @largest_free: the largest request that @alloc is sure to serve. Needs only RCU.
 * @relist: optional; file a free block again after the lists were dropped
 * @vouches: optional; whether more than its tag says that a used block is one
 * @inspect: describe a block whose size is sane; returns what is wrong, or NULL
 * @room: optional; the free bytes of a chunk that lie past its blocks
 *
 * Unless noted, the heap's lock is held. A policy keeps all of the heap's counters
 * but locks, allocs and the peak of what is used.
 */
struct kalloc_ops {
	size_t heap_bytes;
	void (*init)(struct kalloc_pool *pool);
	void (*clear)(struct kalloc_heap *heap);
	u32 (*round)(const struct kalloc_pool *pool, u32 size);
	size_t (*chunk_for)(const struct kalloc_pool *pool, u32 size, u32 align);
	void (*add_piece)(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			  void *end);
	bool (*is_empty)(struct kalloc_heap *heap, struct kalloc_chunk *chunk);
	void (*remove_chunk)(struct kalloc_heap *heap, struct kalloc_chunk *chunk);
	struct kalloc_grant (*alloc)(struct kalloc_heap *heap, u32 size, u32 align);
	u32 (*usable)(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p);
	bool (*set_pending)(struct kalloc_chunk *chunk, void *p, bool pending);
	u32 (*free)(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p);
	struct kalloc_grant (*resize)(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p,
				      u32 size, u32 align);
	void (*tidy)(struct kalloc_heap *heap);
	u32 (*largest_free)(struct kalloc_heap *heap);
	void (*relist)(struct kalloc_heap *heap, struct kalloc_block block);
	bool (*vouches)(struct kalloc_heap *heap, struct kalloc_block block);
	const char *(*inspect)(struct kalloc_heap *heap, struct kalloc_block block,
			       struct kalloc_info *info);
	u32 (*room)(const struct kalloc_chunk *chunk);
};

/**
 * struct kalloc_policy - a policy as users choose it
 * @name: its name
 * @ops: its code
 * @fit: how it finds a free block, if it is one of the textbook's boundary-tag policies
 */
struct kalloc_policy {
	const char *name;
	const struct kalloc_ops *ops;
	const struct kalloc_fit *fit;
};

#endif /* _KALLOC_POLICY_H */
