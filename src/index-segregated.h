/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Segregated fits in constant time. Below 512 bytes each size has a list of its
 * own; above, each power of two is divided among 32 lists. Any block on a list
 * above a request's own is large enough, and a bitmap says which is the first.
 *
 * The common case is here, so that the heap can inline it.
 */
#ifndef _KALLOC_INDEX_SEGREGATED_H
#define _KALLOC_INDEX_SEGREGATED_H

#include "index.h"

#define EXACT_SHIFT	(GROUP_SHIFT + 3)

static __always_inline u32 segregated_list(u32 size)
{
	u32 log = __fls(size | 1U << EXACT_SHIFT);

	return (size >> (log - GROUP_SHIFT)) + ((log - EXACT_SHIFT) << GROUP_SHIFT);
}

/* The smallest size on @list. */
static inline u32 segregated_floor(u32 list)
{
	u32 group = list >> GROUP_SHIFT;

	if (!group)
		return list * BLOCK_ALIGN;
	return (GROUP_LISTS + list % GROUP_LISTS) * BLOCK_ALIGN << (group - 1);
}

/*
 * The head of the request's own list if that is large enough, so that a block
 * just freed is found again; else the head of the next list that has one.
 */
static __always_inline bool segregated_find_quickly(struct kalloc_pool *pool, u32 size, u32 *list,
						    struct kalloc_block *block)
{
	*list = segregated_list(size);
	if (pool->lists.head[*list]) {
		*block = block_numbered(pool, pool->lists.head[*list]);
		pool->examined++;
		if (tag_size(block->tag) >= size)
			return block_is_free(*block);
	}
	*list = lists_above(&pool->lists.nonempty, *list);
	if (unlikely(*list == NR_LISTS))
		return false;
	*block = block_numbered(pool, pool->lists.head[*list]);
	pool->examined++;
	return block_is_free(*block) && likely(block->tag > size);
}

#endif /* _KALLOC_INDEX_SEGREGATED_H */
