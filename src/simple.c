// SPDX-License-Identifier: GPL-2.0
/*
 * Simple segregated storage: a list for each power of two, every block on it of
 * that usable size. An empty list is stocked with a step of the break cut into
 * equal blocks. No block is ever split or merged.
 */
#include <linux/log2.h>

#include "bump.h"
#include "freelist.h"

static u32 list_of(const struct kalloc_pool *pool, struct kalloc_block block)
{
	return order_base_2(tag_size(block.tag) - pool->overhead);
}

/* The last class is cut short, to fit in a chunk. */
static u32 list_size(const struct kalloc_pool *pool, u32 list)
{
	return min_t(u32, 1U << list, CHUNK_MAX - max_t(u32, 2 * pool->align, SZ_2K));
}

static u32 simple_roundup(const struct kalloc_pool *pool, u32 size)
{
	size = ALIGN(size, pool->align);
	return max(size, list_size(pool, order_base_2(size)));
}

static void simple_relist(struct kalloc_pool *pool, struct kalloc_block block)
{
	freelist_push(pool, list_of(pool, block), block);
}

static void put_free(struct kalloc_pool *pool, struct kalloc_block block)
{
	tag_adjust(block.p, TAG_FREE);
	pool->now.free_bytes += tag_size(block.tag);
	simple_relist(pool, block);
}

static struct kalloc_block take_listed(struct kalloc_pool *pool, u32 list, u32 align)
{
	struct kalloc_block block;
	u32 ref;

	pool->searches++;
	for_each_listed(block, ref, pool, list) {
		pool->examined++;
		if (tag_size(block.tag) != list_size(pool, list) + pool->overhead) {
			kalloc_pool_damaged(pool, "overwritten tag of a free block", block.p);
			break;
		}
		if (IS_ALIGNED((unsigned long)block.p, align)) {
			freelist_remove(pool, list, block);
			tag_adjust(block.p, -TAG_FREE);
			pool->now.free_bytes -= tag_size(block.tag);
			return block;
		}
	}
	return (struct kalloc_block){};
}

static struct kalloc_block take_fresh(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_block block = kalloc_bump_cut(pool, size, align);
	u32 n;

	for (n = BREAK_STEP / size; block.p && n > 1 && kalloc_bump_room(block.chunk) >= size; n--)
		put_free(pool, kalloc_bump_cut(pool, size, pool->align));
	return block;
}

static struct kalloc_grant simple_alloc(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_block block;

	if (size != list_size(pool, order_base_2(size)))
		return NO_GRANT;
	block = take_listed(pool, order_base_2(size), align);
	if (!block.p)
		block = take_fresh(pool, size + pool->overhead, align);
	if (block.p)
		block.chunk->live++;
	return (struct kalloc_grant){ block.p, size };
}

static u32 simple_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	u32 usable = kalloc_bump_usable(pool, chunk, p);

	if (usable) {
		put_free(pool, block_at(chunk, p));
		chunk->live--;
	}
	return usable;
}

static void simple_remove_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	kalloc_unlist_chunk(pool, chunk, list_of);
	kalloc_bump_remove_chunk(pool, chunk);
}

static u32 simple_largest_free(struct kalloc_pool *pool)
{
	u32 room = kalloc_bump_largest_free(pool), list = lists_last(&pool->lists.nonempty);

	if (room && simple_roundup(pool, room) > room)
		room = rounddown_pow_of_two(room);
	return max(room, list ? list_size(pool, list) : 0);
}

static const char *simple_inspect(struct kalloc_pool *pool, struct kalloc_block block,
				  struct kalloc_info *info)
{
	u32 size = tag_size(block.tag);

	pool_describe(pool, block, info);
	if (block.tag & TAG_DEAD)
		return NULL;
	if (size <= pool->overhead ||
	    size - pool->overhead != list_size(pool, list_of(pool, block)))
		return "its size is that of no list";
	return block.tag & TAG_FREE ? freelist_check(pool, list_of(pool, block), block) : NULL;
}

const struct kalloc_ops kalloc_simple_ops = {
	.round = simple_roundup,
	.chunk_for = kalloc_bump_chunk_for,
	.add_chunk = kalloc_bump_add_chunk,
	.is_empty = kalloc_none_live,
	.remove_chunk = simple_remove_chunk,
	.alloc = simple_alloc,
	.usable = kalloc_bump_usable,
	.free = simple_free,
	.largest_free = simple_largest_free,
	.relist = simple_relist,
	.inspect = simple_inspect,
	.room = kalloc_bump_room,
};
