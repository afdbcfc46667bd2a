// SPDX-License-Identifier: GPL-2.0
/* Searching the O(1) index. */
#include "index.h"

/* How many blocks that may not fit are tried before one that must, and then after it. */
#define HOPEFUL_TRIES	2
#define LAST_TRIES	12

static __always_inline bool fits(struct kalloc_heap *heap, struct kalloc_block block, u32 size,
				 u32 align)
{
	heap->examined++;
	return fit_start(heap, block, align) + size <= block_end(block);
}

static __always_inline bool head_fits(struct kalloc_heap *heap, u32 list, u32 size, u32 align,
				      struct kalloc_block *found)
{
	return list < NR_LISTS && freelist_load(heap, heap->lists.head[list], found) &&
	       fits(heap, *found, size, align);
}

/* Whether the blocks from the request's own list up fit depends on where they start. */
static noinline bool find_aligned(struct kalloc_heap *heap, u32 list, u32 size, u32 align,
				  struct kalloc_block *found)
{
	const struct kalloc_bitmap *nonempty = &heap->lists.nonempty;
	u32 sure = index_list(min_t(u32, size + align + BLOCK_MIN, CHUNK_MAX)), tries;

	for (tries = 0; list < NR_LISTS; list = lists_above(nonempty, list)) {
		heap_spend(heap, 2 * EFFORT_LOOK);
		if (++tries == HOPEFUL_TRIES &&
		    head_fits(heap, lists_above(nonempty, sure), size, align, found))
			return true;
		if (head_fits(heap, list, size, align, found))
			return true;
		if (tries >= HOPEFUL_TRIES && !heap_has_effort(heap))
			break;
	}
	return false;
}

/* No larger block is left, but one further down the request's own list may do. */
static noinline bool find_deeper(struct kalloc_heap *heap, u32 list, u32 size, u32 align,
				 struct kalloc_block *found)
{
	u32 ref, tries = 0;

	for_each_listed(*found, ref, heap, list) {
		heap_spend(heap, 2 * EFFORT_LOOK);
		if (tries && fits(heap, *found, size, align))
			return true;
		if (++tries == LAST_TRIES || !heap_has_effort(heap))
			break;
	}
	return false;
}

/*
 * Find a free block with room for @size bytes at a multiple of @align. The head of
 * the request's own list comes first, so that a block just freed is found again.
 */
bool kalloc_index_find(struct kalloc_heap *heap, u32 size, u32 align, struct kalloc_block *found)
{
	u32 own = index_list(size), above;

	if (unlikely(size > CHUNK_MAX))
		return false;
	if (head_fits(heap, own, size, align, found))
		return true;
	above = lists_above(&heap->lists.nonempty, own);
	if (likely(align <= heap->pool->align) ? head_fits(heap, above, size, align, found) :
						 find_aligned(heap, above, size, align, found))
		return true;
	return find_deeper(heap, own, size, align, found);
}
