/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The boundary-tag policies, which differ only in their fit:
 *
 *   implicit.c, explicit.c, segregated.c   find_fit(), by way of search.h
 *   place.c                                place(): which part of the free block is used
 *   tagged.c                               mm_malloc(), mm_free() and mm_realloc()
 *   ../heap/heap.c                         splitting and coalescing, for all policies
 *   upkeep.c                               chunks, bad pointers and live switching
 *
 * The arena's flags each undo one technique.
 */
#ifndef _KALLOC_TAGGED_H
#define _KALLOC_TAGGED_H

#include "common.h"

/**
 * struct kalloc_tagged - the heap of a boundary-tag policy
 * @heap: the heap
 * @fit: the policy's, which changes only under the heap's lock
 * @rover: the block that next fit looks at first
 * @hint: the last block that was filed in address order, if it is still free
 * @mean_size: of recent requests
 * @last_size: of the last one
 * @nursery: a free block that is kept for small requests; see place.c
 * @small_growth: the bytes of small blocks that the heap has grown by since the last free
 * @since_small: the requests since the last small one
 * @unmerged: there are frees whose coalescing was put off
 * @sizes: the sizes that free blocks have, as the O(1) index would list them
 * @count: how many have each. Most fits' own lists do not tell which is the largest.
 */
struct kalloc_tagged {
	struct kalloc_heap heap;
	const struct kalloc_fit *fit;
	void *rover;
	struct kalloc_block hint;
	u32 mean_size, last_size;
	void *nursery;
	u32 small_growth, since_small;
	bool unmerged;
	struct kalloc_bitmap sizes;
	u32 count[NR_LISTS];
};

/* tagged.c */
struct kalloc_grant kalloc_tagged_alloc(struct kalloc_heap *heap, u32 usable, u32 align);
u32 kalloc_tagged_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p);
struct kalloc_grant kalloc_tagged_resize(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					 void *p, u32 usable, u32 align);
void kalloc_coalesce_all(struct kalloc_heap *heap);

/* place.c */
bool kalloc_avoids_nursery(struct kalloc_heap *heap, u32 size);
void *kalloc_place(struct kalloc_heap *heap, struct kalloc_block block, u32 *size, u32 align);

/* upkeep.c: the usable size of the live block at a caller's pointer, or 0 if there is none. */
u32 kalloc_tagged_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p);

static inline struct kalloc_tagged *tagged_of(struct kalloc_heap *heap)
{
	return container_of(heap, struct kalloc_tagged, heap);
}

/*
 * All of a chunk is blocks from the start, so its last free block reaches past the
 * break. This is where @block ends as far as the heap has grown.
 */
static inline void *end_below_break(struct kalloc_block block)
{
	return min(block_end(block), block.chunk->brk);
}

#endif /* _KALLOC_TAGGED_H */
