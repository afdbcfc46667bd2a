/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Moving a break pointer, which is all of the bump policy and the source of
 * fresh blocks for simple segregated storage. Here chunk->end is that pointer.
 */
#ifndef _KALLOC_BUMP_H
#define _KALLOC_BUMP_H

#include "common.h"

/**
 * struct kalloc_bump - the heap of a policy that moves a break pointer
 * @heap: the heap
 * @bumping: the chunk whose break is being moved
 * @spare_room: the most room in any other chunk
 */
struct kalloc_bump {
	struct kalloc_heap heap;
	struct kalloc_chunk *bumping;
	u32 spare_room;
};

struct kalloc_block kalloc_bump_cut(struct kalloc_heap *heap, u32 size, u32 align);
u32 kalloc_bump_room(const struct kalloc_chunk *chunk);

/* Members of kalloc_bump_ops that others share. */
size_t kalloc_bump_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align);
void kalloc_bump_add_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			   void *end);
void kalloc_bump_remove_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk);
u32 kalloc_bump_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p);
u32 kalloc_bump_largest_free(struct kalloc_heap *heap);

/* Count @block, unless it is NO_BLOCK, as a caller's. */
static inline struct kalloc_grant bump_grant(struct kalloc_heap *heap, struct kalloc_block block,
					     u32 usable)
{
	if (!block.p)
		return NO_GRANT;
	block.chunk->live++;
	return grant(heap, block.p, usable);
}

/* Count the block at a caller's pointer as freed. Returns its usable size, or 0 if it is none. */
static inline u32 bump_take_back(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	u32 usable = kalloc_bump_usable(heap->pool, chunk, p);

	if (!usable)
		return 0;
	chunk->live--;
	return taken_back(heap, usable);
}

#endif /* _KALLOC_BUMP_H */
