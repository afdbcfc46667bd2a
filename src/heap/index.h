/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The O(1) index: segregated fits in constant time. Below 512 bytes each size has
 * a list of its own; above, each power of two is divided among 32 lists. Any block
 * on a list above a request's own is large enough, and a bitmap says which is the
 * first.
 */
#ifndef _KALLOC_INDEX_H
#define _KALLOC_INDEX_H

#include "freelist.h"

#define EXACT_SHIFT	(GROUP_SHIFT + 3)

bool kalloc_index_find(struct kalloc_heap *heap, u32 size, u32 align, struct kalloc_block *found);

static __always_inline u32 index_list(u32 size)
{
	u32 log = __fls(size | 1U << EXACT_SHIFT);

	return (size >> (log - GROUP_SHIFT)) + ((log - EXACT_SHIFT) << GROUP_SHIFT);
}

/* The smallest size on @list. */
static inline u32 index_floor(u32 list)
{
	u32 group = list >> GROUP_SHIFT;

	if (!group)
		return list * BLOCK_ALIGN;
	return (GROUP_LISTS + list % GROUP_LISTS) * BLOCK_ALIGN << (group - 1);
}

#endif /* _KALLOC_INDEX_H */
