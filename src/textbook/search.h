/* SPDX-License-Identifier: GPL-2.0 */
/* A fit finds a free block for the boundary-tag policies. It knows nothing of splits or merges. */
#ifndef _KALLOC_SEARCH_H
#define _KALLOC_SEARCH_H

#include "tagged.h"

/**
 * struct kalloc_search - one search
 * @size: of the block that is wanted
 * @align: of that block
 * @found: the choice so far; NO_BLOCK if there is none
 * @beyond: the first block that would do if its chunk's break moved
 */
struct kalloc_search {
	u32 size, align;
	struct kalloc_block found, beyond;
};

/**
 * struct kalloc_fit - one way to keep track of free blocks
 * @list_of: the list that holds free blocks of a size; NULL if there are no lists
 * @insert: optional; put a block on its list elsewhere than at the front
 * @check: optional; what is wrong with a block's place on its list, or NULL
 * @find: offer free blocks to first_fit() or best_fit() until that returns true
 */
struct kalloc_fit {
	u32 (*list_of)(u32 size);
	void (*insert)(struct kalloc_heap *heap, struct kalloc_block block);
	const char *(*check)(struct kalloc_heap *heap, struct kalloc_block block);
	void (*find)(struct kalloc_heap *heap, struct kalloc_search *search);
};

extern const struct kalloc_fit kalloc_implicit_first, kalloc_implicit_next, kalloc_implicit_best,
	kalloc_explicit_lifo, kalloc_explicit_address, kalloc_explicit_best,
	kalloc_segregated_pow2, kalloc_segregated;

/* Whether @block, of any kind, serves the search from below the break. */
static __always_inline bool serves(struct kalloc_heap *heap, struct kalloc_search *search,
				   struct kalloc_block block)
{
	void *end;

	heap->examined++;
	if (!is_free(block))
		return false;
	end = fit_start(heap, block, search->align) + search->size;
	if (end <= end_below_break(block))
		return true;
	if (end <= block_end(block) && !search->beyond.p)
		search->beyond = block;
	return false;
}

/* Choose the first block that serves. */
static __always_inline bool first_fit(struct kalloc_heap *heap, struct kalloc_search *search,
				      struct kalloc_block block)
{
	if (!serves(heap, search, block))
		return false;
	search->found = block;
	return true;
}

/* Choose the smallest block that serves. Only an exact fit ends the search early. */
static __always_inline bool best_fit(struct kalloc_heap *heap, struct kalloc_search *search,
				     struct kalloc_block block)
{
	size_t size = end_below_break(block) - block.p;

	if (!serves(heap, search, block))
		return false;
	if (!search->found.p || size < end_below_break(search->found) - search->found.p)
		search->found = block;
	return size == search->size;
}

typedef bool (*kalloc_choose_t)(struct kalloc_heap *heap, struct kalloc_search *search,
				struct kalloc_block block);

/* Offer the blocks of @list to @choose, front to back. True if @choose ended the search. */
static __always_inline bool search_list(struct kalloc_heap *heap, struct kalloc_search *search,
					u32 list, kalloc_choose_t choose)
{
	struct kalloc_block block;

	for_each_on_list(block, heap, list)
		if (choose(heap, search, block))
			return true;
	return false;
}

#endif /* _KALLOC_SEARCH_H */
