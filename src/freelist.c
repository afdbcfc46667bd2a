// SPDX-License-Identifier: GPL-2.0
#include "freelist.h"

/* Take all of a chunk's free blocks off their lists, and out of free_bytes. */
void kalloc_unlist_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
			 u32 (*list_of)(const struct kalloc_pool *, struct kalloc_block))
{
	void *p = chunk->first;

	while (p < chunk->end) {
		struct kalloc_block block = block_at(chunk, p);

		if (!block_sane(block)) {
			kalloc_pool_damaged(pool, "overwritten tag", p);
			return;
		}
		if (block.tag & TAG_FREE) {
			freelist_remove(pool, list_of(pool, block), block);
			pool->now.free_bytes -= tag_size(block.tag);
		}
		p = block_end(block);
	}
}
