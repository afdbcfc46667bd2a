// SPDX-License-Identifier: GPL-2.0
/* Searching the O(1) index. */
#include "index.h"

/* How far down its own list a request looks when no larger block is left. */
#define LAST_TRIES	12

static __always_inline bool fits(struct kalloc_heap *heap, struct kalloc_block block, u32 size,
				 u32 align)
{
	heap->examined++;
	heap_spend(heap, starts_frame(block.p) ? EFFORT_LOOK : 0);
	return fit_start(heap, block, align) + size <= block_end(block);
}

static __always_inline bool head_fits(struct kalloc_heap *heap, u32 list, u32 size, u32 align,
				      struct kalloc_block *found)
{
	return list < NR_LISTS && freelist_load(heap, heap->lists.head[list], found) &&
	       fits(heap, *found, size, align);
}

/* A search leaves the time to go to another heap. Whole regions are only in the main one. */
static __always_inline bool may_look_on(const struct kalloc_heap *heap, u32 align)
{
	return heap->call->effort > (align == REGION_BYTES ? EFFORT_LOCK : 2 * EFFORT_REPORT);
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
		if (++tries == LAST_TRIES || !may_look_on(heap, align))
			break;
	}
	return false;
}

/*
 * Whether the blocks from @list up fit depends on where they start. One of them is tried,
 * or as many as there is time for if there is no block that is sure to fit.
 */
static noinline bool find_aligned(struct kalloc_heap *heap, u32 list, u32 size, u32 align,
				  struct kalloc_block *found)
{
	const struct kalloc_bitmap *nonempty = &heap->lists.nonempty;
	u32 sure = lists_above(nonempty,
			       index_list(min_t(u32, size + align + BLOCK_MIN, CHUNK_MAX)));
	u32 last;

	heap_spend(heap, 3 * EFFORT_LOOK);
	for (; list < sure && may_look_on(heap, align); list = lists_above(nonempty, list)) {
		heap_spend(heap, 2 * EFFORT_LOOK);
		if (head_fits(heap, list, size, align, found))
			return true;
		if (sure < NR_LISTS)
			break;
	}
	if (sure < NR_LISTS)
		return head_fits(heap, sure, size, align, found);
	/* However little time is left, a block just freed and a chunk just added are found. */
	heap_spend(heap, 2 * EFFORT_LOOK);
	last = lists_last(nonempty);
	return (heap->last_list >= list && head_fits(heap, heap->last_list, size, align, found)) ||
	       (last >= list && last != heap->last_list &&
		head_fits(heap, last, size, align, found));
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
	heap_spend(heap, EFFORT_LOOK);
	return may_look_on(heap, align) && find_deeper(heap, own, size, align, found);
}
