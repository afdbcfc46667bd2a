// SPDX-License-Identifier: GPL-2.0
/* The invariants of a block in the boundary-tag heap. */
#include "heap.h"
#include "index.h"

static const char *check_edges(struct kalloc_block block)
{
	struct kalloc_chunk *chunk = block.chunk;

	if (block.p == chunk->first &&
	    (tag_read(chunk, block.p - BLOCK_ALIGN) != BLOCK_ALIGN ||
	     footer_read(chunk, block.p) != BLOCK_ALIGN || block.tag & TAG_PREV_FREE))
		return "the prologue before it is overwritten";
	if (block_end(block) == chunk->end && tag_read(chunk, chunk->end) & ~TAG_PREV_FREE)
		return "the epilogue after it is overwritten";
	return NULL;
}

static const char *check_free(struct kalloc_pool *pool, struct kalloc_block block)
{
	const struct kalloc_index *index = pool->index;
	u32 size = tag_size(block.tag);
	const char *fault;

	if (footer_read(block.chunk, block_end(block)) != (size | TAG_FREE))
		return "its footer differs from its tag";
	if (!freelist_covers(pool, block_ref(block)))
		return NULL;
	if (block.tag & TAG_PREV_FREE && !pool->now.unmerged)
		return "it is free and so is the block before";
	if (size < BLOCK_MIN || !index->list_of)
		return NULL;
	fault = freelist_check(pool, index->list_of(size), block);
	return fault ?: index->check ? index->check(block) : NULL;
}

const char *kalloc_heap_inspect(struct kalloc_pool *pool, struct kalloc_block block,
				struct kalloc_info *info)
{
	struct kalloc_block next = block_at(block.chunk, block_end(block));
	const char *fault = check_edges(block);
	u32 size = tag_size(block.tag);

	pool_describe(pool, block, info);
	if (fault)
		return fault;
	if (block.tag & TAG_DEAD)
		return "it was given up after its tag was overwritten";
	if (size < pool->min_block || !IS_ALIGNED(size, pool->align))
		return "its size is too small or not aligned";
	/* A next tag that makes no sense is the next block's fault. */
	if ((block_sane(next) || next.p == block.chunk->end) &&
	    !(next.tag & TAG_PREV_FREE) != !(block.tag & TAG_FREE))
		return "the next tag is wrong about whether it is free";
	if (block.tag & TAG_FREE)
		return check_free(pool, block);
	if (pool->flags & KALLOC_FOOTERS && footer_read(block.chunk, next.p) != size)
		return "its footer differs from its tag";
	return NULL;
}
