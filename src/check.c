// SPDX-License-Identifier: GPL-2.0
/* The checker: each block by its policy's rules, then the lists' heads, then the totals. */
#include <linux/printk.h>

#include "freelist.h"
#include "walk.h"

struct tally {
	const char *fault;
	struct kalloc_block block;
	size_t free_bytes, used_bytes, used_blocks;
};

static int check_block(struct kalloc_pool *pool, struct kalloc_block block, void *arg)
{
	struct tally *tally = arg;
	struct kalloc_info info;

	tally->block = block;
	tally->fault = block_sane(block) ? pool->ops->inspect(pool, block, &info) :
					   "its tag is overwritten";
	if (tally->fault)
		return -EUCLEAN;
	tally->free_bytes += info.free_bytes;
	tally->used_bytes += (size_t)info.taken * info.usable;
	tally->used_blocks += info.taken;
	return 0;
}

static const char *check_heads(struct kalloc_pool *pool)
{
	const struct kalloc_bitmap *nonempty = &pool->lists.nonempty;
	u32 list;

	for (list = 0; list < NR_LISTS; list++) {
		u32 head = pool->lists.head[list], group = list >> GROUP_SHIFT;

		if (!head != !(nonempty->lists[group] & BIT(list % GROUP_LISTS)) ||
		    !nonempty->lists[group] != !(nonempty->groups & BIT(group)))
			return "the bitmap is wrong about which lists are empty";
		if (!head)
			continue;
		if (!table_holds(&pool->table, head))
			return "a list's head is outside the arena";
		if (!block_is_free(block_numbered(pool, head)))
			return "a list's head is not a free block";
	}
	return NULL;
}

static const char *check_totals(struct kalloc_pool *pool, const struct tally *tally)
{
	if (tally->free_bytes != pool->now.free_bytes)
		return "the free blocks do not add up to free_bytes";
	if (tally->used_bytes != pool->now.used_bytes ||
	    tally->used_blocks != pool->now.used_blocks)
		return "the used blocks do not add up to used_bytes and live_blocks";
	return NULL;
}

/* Totals are compared only if no block was taken or freed during the walk. */
int kalloc_pool_check(struct kalloc_pool *pool)
{
	struct kalloc_chunk *chunk;
	struct tally tally = {};
	unsigned int n = 0;
	const char *fault;
	u64 changes;

	pool_peek(pool);
	changes = pool_changes(pool);
	pool_unlock(pool, _RET_IP_);

	for_each_chunk(chunk, &pool->table) {
		if (kalloc_walk_chunk(pool, chunk, check_block, &tally)) {
			pr_err("arena %s: check: chunk %u, block at offset %td (%p): %s\n",
			       pool->name, n, tally.block.p - chunk->base, tally.block.p,
			       tally.fault);
			return -EUCLEAN;
		}
		tally.free_bytes += pool_room_estimate(pool, chunk);
		n++;
	}

	pool_peek(pool);
	fault = check_heads(pool);
	if (!fault && pool_changes(pool) == changes)
		fault = check_totals(pool, &tally);
	pool_unlock(pool, _RET_IP_);
	if (fault)
		pr_err("arena %s: check: %s\n", pool->name, fault);
	return fault ? -EUCLEAN : 0;
}
