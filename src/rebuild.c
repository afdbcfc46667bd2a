// SPDX-License-Identifier: GPL-2.0
/*
 * Filing every free block anew, from the tags alone: after a change of index,
 * and after damage. The pool stays in use; pool->listed says how far we are.
 */
#include "walk.h"

/* How many tags in a row must make sense before the first is believed. */
#define PROOF_TAGS	3

/*
 * Among many words of a caller's data, some decode as tags. A free block is written
 * to, so it must also keep its policy's rules.
 */
static bool starts_blocks(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_info info;
	unsigned int n;

	for (n = 0; n < PROOF_TAGS && p < chunk->end; n++) {
		struct kalloc_block block = block_at(chunk, p);

		if (!block_sane(block) ||
		    (block.tag & TAG_FREE && pool->ops->inspect(pool, block, &info)))
			return false;
		p = block_end(block);
	}
	return true;
}

static void *next_good_block(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	do {
		p += BLOCK_ALIGN;
	} while (!starts_blocks(pool, chunk, p));
	return p;
}

/* If a sane tag leads to a bad one, it is itself the bad one if it leaps over good ones. */
static bool is_overwritten(struct kalloc_pool *pool, struct kalloc_block block)
{
	if (block_borne_out(block))
		return false;
	return !block_sane(block) || next_good_block(pool, block.chunk, block.p) < block_end(block);
}

/* TAG_PREV_FREE if a footer before @p leads back to a free block's tag. */
static u32 follows_free(struct kalloc_chunk *chunk, void *p)
{
	u32 footer = footer_read(chunk, p);

	if (!(footer & TAG_FREE) || tag_size(footer) > p - chunk->first)
		return 0;
	if ((tag_read(chunk, p - tag_size(footer)) & ~TAG_PREV_FREE) != footer)
		return 0;
	return TAG_PREV_FREE;
}

/* Whether the good tag at @p calls the block before it free. An epilogue has no other proof. */
static bool vouches_for_free(struct kalloc_chunk *chunk, void *p)
{
	u32 tag = tag_read(chunk, p);

	return p == chunk->end ? tag == TAG_PREV_FREE : tag & TAG_PREV_FREE;
}

/*
 * Give the block at @p a tag again. It was free if the next good tag says so and
 * the footer leads back here; a used block may still have the footer it had when
 * it was free. If not, someone may be using it, so it is given up.
 */
static struct kalloc_block heal(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	void *next = next_good_block(pool, chunk, p);
	u32 tag = (next - p) | TAG_FREE;

	if (!pool->index || footer_read(chunk, next) != tag || !vouches_for_free(chunk, next))
		tag = (next - p) | TAG_DEAD;
	tag_write(chunk, p, pool->index ? tag | follows_free(chunk, p) : tag);
	if (pool->now.rover > p && pool->now.rover < next)
		pool->now.rover = NULL;
	return block_at(chunk, p);
}

/* *@arg is what we last set pool->listed to. Anything else there means fresh damage. */
static int relist_block(struct kalloc_pool *pool, struct kalloc_block block, void *arg)
{
	u32 *listed = arg, ref = block_ref(block);

	if (pool->listed != *listed)
		return -EAGAIN;
	if (is_overwritten(pool, block))
		block = heal(pool, block.chunk, block.p);
	if (ref >= *listed && block.tag & TAG_FREE && pool->ops->relist) {
		WRITE_ONCE(pool->listed, ref + 1);
		pool->ops->relist(pool, block);
		if (pool->listed != ref + 1)
			return -EAGAIN;
	}
	*listed = max(*listed, chunk_ref(block.chunk, block_end(block_at(block.chunk, block.p))));
	WRITE_ONCE(pool->listed, *listed);
	return 0;
}

void kalloc_rebuild(struct kalloc_pool *pool)
{
	while (READ_ONCE(pool->listed) != ALL_LISTED) {
		struct kalloc_chunk *chunk;
		u32 listed = 0;
		int err = 0;

		for_each_chunk(chunk, &pool->table)
			err = err ?: kalloc_walk_chunk(pool, chunk, relist_block, &listed);

		pool_lock(pool);
		if (!err && pool->listed == listed)
			WRITE_ONCE(pool->listed, ALL_LISTED);
		else
			kalloc_pool_drop_lists(pool);
		pool_unlock(pool, _RET_IP_);
	}
}
