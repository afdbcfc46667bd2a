/* SPDX-License-Identifier: GPL-2.0 */
/* What the textbook's policies share. Each of their arenas has one heap. */
#ifndef _KALLOC_COMMON_H
#define _KALLOC_COMMON_H

#include "block.h"

extern const struct kalloc_ops kalloc_tagged_ops, kalloc_bump_ops, kalloc_simple_ops,
	kalloc_buddy_ops;

void kalloc_unlist_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
			 u32 (*list_of)(const struct kalloc_pool *, struct kalloc_block));

/* Members of kalloc_ops. The first is for the policies that count each chunk's live blocks. */
bool kalloc_none_live(struct kalloc_heap *heap, struct kalloc_chunk *chunk);
bool kalloc_tag_set_pending(struct kalloc_chunk *chunk, void *p, bool pending);

#endif /* _KALLOC_COMMON_H */
