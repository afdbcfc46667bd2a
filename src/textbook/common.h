/* SPDX-License-Identifier: GPL-2.0 */
/* What the textbook's policies share. Each of their arenas has one heap. */
#ifndef _KALLOC_COMMON_H
#define _KALLOC_COMMON_H

#include "../heap/freelist.h"

#define BREAK_STEP	SZ_4K

extern const struct kalloc_ops kalloc_tagged_ops, kalloc_bump_ops, kalloc_simple_ops,
	kalloc_buddy_ops;

void kalloc_extend_heap(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *to, u32 request);
void kalloc_unlist_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
			 u32 (*list_of)(const struct kalloc_pool *, struct kalloc_block));

/* Members of kalloc_ops. The first is for the policies that count each chunk's live blocks. */
bool kalloc_none_live(struct kalloc_heap *heap, struct kalloc_chunk *chunk);
bool kalloc_tag_set_pending(struct kalloc_chunk *chunk, void *p, bool pending);

/* The first chunk of the heap that ends after @ref. One that is coming or going is left out. */
static inline struct kalloc_chunk *next_chunk(const struct kalloc_heap *heap, u32 ref)
{
	struct kalloc_chunk *chunk = kalloc_chunks_next(&heap->pool->chunks, ref);

	while (chunk && !heap_owns(heap, chunk, chunk->base))
		chunk = kalloc_chunks_next(&heap->pool->chunks, chunk->stop);
	return chunk;
}

#define for_each_heap_chunk(chunk, heap) \
	for (chunk = next_chunk(heap, 0); chunk; chunk = next_chunk(heap, chunk->stop))

static inline bool could_be_block(const struct kalloc_chunk *chunk, const void *p)
{
	return p >= chunk->first && p < READ_ONCE(chunk->end) &&
	       IS_ALIGNED((unsigned long)p, BLOCK_ALIGN);
}

/* The size of the live block at a caller's pointer @p, or 0. This needs no lock. */
static inline u32 size_if_live(struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block;

	if (!could_be_block(chunk, p))
		return 0;
	block = block_at(chunk, p);
	if (block.tag & (TAG_FREE | TAG_DEAD | TAG_PENDING) || !block_fits_chunk(block))
		return 0;
	return block_size(block);
}

/* Count a block that goes to a caller. */
static inline struct kalloc_grant grant(struct kalloc_heap *heap, void *p, u32 usable)
{
	heap_count_used(heap, usable, 1);
	return (struct kalloc_grant){ p, usable };
}

/* Count one that comes back. */
static inline u32 taken_back(struct kalloc_heap *heap, u32 usable)
{
	heap_count_used(heap, -(long)usable, -1);
	return usable;
}

#endif /* _KALLOC_COMMON_H */
