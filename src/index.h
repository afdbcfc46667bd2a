/* SPDX-License-Identifier: GPL-2.0 */
/* An index finds a free block for the boundary-tag heap. It knows nothing of splits or merges. */
#ifndef _KALLOC_INDEX_H
#define _KALLOC_INDEX_H

#include "freelist.h"

struct kalloc_search {
	u32 size, align;		/* of the block that is wanted */
	struct kalloc_block found;	/* the choice so far; its p is NULL if there is none */
	struct kalloc_block beyond;	/* the first that would do if its chunk's break moved */
};

/**
 * struct kalloc_index - one way to keep track of free blocks
 * @list_of: the list that holds free blocks of a size; NULL if there are no lists
 * @insert: optional; put a block on its list elsewhere than at the front
 * @check: optional; what is wrong with a block's place on its list, or NULL
 * @find: offer free blocks to first_fit() or best_fit() until that returns true
 */
struct kalloc_index {
	u32 (*list_of)(u32 size);
	void (*insert)(struct kalloc_pool *pool, struct kalloc_block block);
	const char *(*check)(struct kalloc_block block);
	void (*find)(struct kalloc_pool *pool, struct kalloc_search *search);
};

extern const struct kalloc_index kalloc_implicit_first, kalloc_implicit_next, kalloc_implicit_best,
	kalloc_explicit_lifo, kalloc_explicit_address, kalloc_explicit_best,
	kalloc_segregated_pow2, kalloc_segregated;

/* The lowest aligned address in @block that leaves either nothing or a whole block in front. */
static __always_inline void *fit_start(const struct kalloc_pool *pool, struct kalloc_block block,
				       u32 align)
{
	if (IS_ALIGNED((unsigned long)block.p, align))
		return block.p;
	return PTR_ALIGN(block.p + pool->min_block, align);
}

/* Where @block ends as far as the heap has reached. */
static inline void *end_below_break(struct kalloc_block block)
{
	return min(block_end(block), block.chunk->brk);
}

/* Whether @block, of any kind, serves the search from below the break. */
static inline bool serves(struct kalloc_pool *pool, struct kalloc_search *search,
			  struct kalloc_block block)
{
	void *end;

	pool->examined++;
	if (!(block.tag & TAG_FREE))
		return false;
	end = fit_start(pool, block, search->align) + search->size;
	if (end <= end_below_break(block))
		return true;
	if (end <= block_end(block) && !search->beyond.p)
		search->beyond = block;
	return false;
}

/* Choose the first block that serves. */
static inline bool first_fit(struct kalloc_pool *pool, struct kalloc_search *search,
			     struct kalloc_block block)
{
	if (!serves(pool, search, block))
		return false;
	search->found = block;
	return true;
}

/* Choose the smallest block that serves; only an exact fit ends the search early. */
static inline bool best_fit(struct kalloc_pool *pool, struct kalloc_search *search,
			    struct kalloc_block block)
{
	size_t size = end_below_break(block) - block.p;

	if (!serves(pool, search, block))
		return false;
	if (!search->found.p || size < end_below_break(search->found) - search->found.p)
		search->found = block;
	return size == search->size;
}

typedef bool (*kalloc_fit_t)(struct kalloc_pool *pool, struct kalloc_search *search,
			     struct kalloc_block block);

/* Offer the blocks of @list to @fit, front to back. True if @fit ended the search. */
static __always_inline bool search_list(struct kalloc_pool *pool, struct kalloc_search *search,
					u32 list, kalloc_fit_t fit)
{
	struct kalloc_block block;
	u32 ref;

	for_each_listed(block, ref, pool, list)
		if (fit(pool, search, block))
			return true;
	return false;
}

#endif /* _KALLOC_INDEX_H */
