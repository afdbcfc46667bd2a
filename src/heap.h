/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The boundary-tag heap. A chunk looks like this:
 *
 *   +-----+----------+-----+---------+-----+-------+---+--------+-----+----------+
 *   | pad | prologue | tag | payload | tag | links |...| footer | ... | epilogue |
 *   +-----+----------+-----+---------+-----+-------+---+--------+-----+----------+
 *      4       8     <- used block -><------- free block ------->          4
 *
 * Only a free block needs a footer: the next block's TAG_PREV_FREE says that it
 * is there. The prologue is a used block of 8 bytes and the epilogue a used
 * block of none, so a chunk's edges are no special case.
 *
 * All of these need the pool's lock, unless their kalloc_ops member does not.
 */
#ifndef _KALLOC_HEAP_H
#define _KALLOC_HEAP_H

#include "pool.h"

/* What a resize may do: move a block down into a free one, and give it more than is asked. */
#define RESIZE_SLIDES	1
#define RESIZE_PADS	2
#define RESIZE_FREELY	(RESIZE_SLIDES | RESIZE_PADS)

/* Sizes here are those of whole blocks, unless called usable. */
struct kalloc_grant kalloc_heap_find(struct kalloc_pool *pool, u32 size, u32 align);
u32 kalloc_heap_largest_block(struct kalloc_pool *pool);

/* Only for a "plain" pool: the O(1) index, merging at once and cutting from the front. */
struct kalloc_grant kalloc_heap_resize(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p, u32 usable, unsigned int how);
struct kalloc_grant kalloc_heap_cut(struct kalloc_pool *pool, u32 size, u32 most);
bool kalloc_heap_release(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p, u32 tag);

/* Members of kalloc_heap_ops that the default policy shares. */
size_t kalloc_heap_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align);
void kalloc_heap_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
bool kalloc_heap_is_empty(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
void kalloc_heap_remove_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk);
void kalloc_heap_relist(struct kalloc_pool *pool, struct kalloc_block block);
const char *kalloc_heap_inspect(struct kalloc_pool *pool, struct kalloc_block block,
				struct kalloc_info *info);

/* Free the caller's block @p in a plain pool. Returns its usable size, or 0 if it is refused. */
static __always_inline u32 heap_put(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	u32 tag = tag_if_live(chunk, p);

	return tag && kalloc_heap_release(pool, chunk, p, tag) ? tag_size(tag) - pool->overhead : 0;
}

/* The most that a block of @size is given beyond a request, when it grows in place. */
static inline u32 heap_headroom(u32 size)
{
	return size < BREAK_STEP ? 0 : size / 16;
}

/* Whether @next, the block after a used one, bears out where that one ends. */
static __always_inline bool follows_used(struct kalloc_block next)
{
	if (block_sane(next))
		return likely(!(next.tag & TAG_PREV_FREE));
	return next.p == next.chunk->end && !next.tag;
}

static __always_inline u32 heap_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p)
{
	u32 size = tag_size(tag_if_live(chunk, p));

	if (unlikely(size <= pool->overhead))
		return 0;
	if (!follows_used(block_at(chunk, p + size)) && !known_damaged(pool, p + size))
		return 0;
	return size - pool->overhead;
}

#endif /* _KALLOC_HEAP_H */
