// SPDX-License-Identifier: GPL-2.0
/*
 * The binary buddy system. A block's size is a power of two and its offset in
 * the chunk a multiple of that, so flipping one bit of the offset finds the only
 * block that it can merge with.
 *
 * The first 8 bytes of that power of two hold the tag. A caller who needs more
 * alignment gets an address further in, with a second tag in front of it; the
 * first tag then has TAG_SHIFTED, and the alignment is stored after it.
 */
#include <linux/log2.h>

#include "freelist.h"

#define HEADER		BLOCK_ALIGN
#define TAG_SHIFTED	TAG_PREV_FREE

static u32 list_of(const struct kalloc_pool *pool, struct kalloc_block block)
{
	return __fls(block.tag);
}

static u32 offset_of(struct kalloc_block block)
{
	return block.p - block.chunk->first;
}

static size_t buddy_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align)
{
	return roundup_pow_of_two(size + align);
}

static u32 buddy_roundup(const struct kalloc_pool *pool, u32 size)
{
	return buddy_chunk_for(pool, size, pool->align) - pool->align;
}

static void buddy_relist(struct kalloc_pool *pool, struct kalloc_block block)
{
	freelist_push(pool, list_of(pool, block), block);
}

static void put_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p, u32 size)
{
	tag_write(chunk, p, size | TAG_FREE);
	buddy_relist(pool, (struct kalloc_block){ chunk, p, size });
}

/* A chunk that is no power of two starts as one block for each bit of its size. */
static void buddy_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	u32 rest, size;

	chunk->first = chunk->base + HEADER;
	chunk->end = chunk->first + chunk->size;
	for (rest = chunk->size; rest; rest -= size) {
		size = rounddown_pow_of_two(rest);
		put_free(pool, chunk, chunk->end - rest, size);
	}
	pool->now.free_bytes += chunk->size;
}

static void buddy_remove_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	kalloc_unlist_chunk(pool, chunk, list_of);
}

static struct kalloc_grant buddy_alloc(struct kalloc_pool *pool, u32 usable, u32 align)
{
	u32 size = buddy_chunk_for(pool, usable, align), half;
	u32 list = lists_above(&pool->lists.nonempty, ilog2(size) - 1);
	struct kalloc_block block;
	void *payload;

	pool->searches++;
	if (list == NR_LISTS || !freelist_load(pool, pool->lists.head[list], &block))
		return NO_GRANT;
	pool->examined++;
	if (tag_size(block.tag) != 1U << list) {
		kalloc_pool_damaged(pool, "overwritten tag of a free block", block.p);
		return NO_GRANT;
	}
	freelist_remove(pool, list, block);
	for (half = tag_size(block.tag) / 2; half >= size; half /= 2) {
		put_free(pool, block.chunk, block.p + half, half);
		pool->splits++;
	}
	pool_reach(pool, block.chunk, block.p - HEADER + size, size);
	pool->now.free_bytes -= size;
	block.chunk->live++;

	payload = block.p - HEADER + align;
	if (payload != block.p) {
		tag_write(block.chunk, block.p, size | TAG_SHIFTED);
		*(u32 *)block.p = link_code(align);
	}
	tag_write(block.chunk, payload, size);
	return (struct kalloc_grant){ payload, size - align };
}

/* How far into its power of two the used @block's payload starts. */
static u32 shift_of(struct kalloc_block block)
{
	return block.tag & TAG_SHIFTED ? link_code(*(u32 *)block.p) : HEADER;
}

/* The live block whose payload is the caller's pointer @p; its p is NULL if there is none. */
static struct kalloc_block block_of(struct kalloc_chunk *chunk, void *p)
{
	u32 offset = p - chunk->base, size;
	struct kalloc_block block;

	if (offset < HEADER || !IS_ALIGNED(offset, HEADER))
		return (struct kalloc_block){};
	size = tag_read(chunk, p);
	if (size < BLOCK_MIN || !is_power_of_2(size))
		return (struct kalloc_block){};
	block = block_at(chunk, chunk->first + round_down(offset, size));
	if (!block_sane(block) || (block.tag & ~TAG_SHIFTED) != size ||
	    shift_of(block) != offset % size)
		return (struct kalloc_block){};
	return block;
}

static u32 buddy_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block = block_of(chunk, p);

	return block.p ? tag_size(block.tag) - shift_of(block) : 0;
}

static u32 buddy_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block = block_of(chunk, p);
	u32 size = tag_size(block.tag), usable;

	if (!block.p)
		return 0;
	usable = size - shift_of(block);
	tag_write(chunk, p, 0);
	pool->now.free_bytes += size;
	chunk->live--;

	for (; (offset_of(block) ^ size) + size <= chunk->size; size *= 2) {
		u32 offset = offset_of(block) ^ size;
		struct kalloc_block buddy = block_at(chunk, chunk->first + offset);

		if (buddy.tag != (size | TAG_FREE))
			break;
		freelist_remove(pool, list_of(pool, buddy), buddy);
		pool_absorb(pool, chunk, max(block.p, buddy.p), min(block.p, buddy.p));
		block.p = min(block.p, buddy.p);
	}
	put_free(pool, chunk, block.p, size);
	return usable;
}

static u32 buddy_largest_free(struct kalloc_pool *pool)
{
	u32 size = 1U << lists_last(&pool->lists.nonempty);

	return size > pool->align ? size - pool->align : 0;
}

static const char *buddy_inspect(struct kalloc_pool *pool, struct kalloc_block block,
				 struct kalloc_info *info)
{
	u32 size = tag_size(block.tag), offset = offset_of(block), shift;

	pool_describe(pool, block, info);
	if (block.tag & TAG_DEAD)
		return "it was given up after its tag was overwritten";
	if (!is_power_of_2(size) || !IS_ALIGNED(offset, size))
		return "its size is no power of two, or its offset no multiple of it";
	if (block.tag & TAG_FREE) {
		if (offset & size && tag_read(block.chunk, block.p - size) == block.tag)
			return "it is free and so is its buddy";
		return freelist_check(pool, list_of(pool, block), block);
	}
	shift = shift_of(block);
	if (shift >= size || block_of(block.chunk, block.p - HEADER + shift).p != block.p)
		return "the tag of its aligned payload is overwritten";
	info->payload = block.p - HEADER + shift;
	info->usable = size - shift;
	return NULL;
}

const struct kalloc_ops kalloc_buddy_ops = {
	.round = buddy_roundup,
	.chunk_for = buddy_chunk_for,
	.add_chunk = buddy_add_chunk,
	.is_empty = kalloc_none_live,
	.remove_chunk = buddy_remove_chunk,
	.alloc = buddy_alloc,
	.usable = buddy_usable,
	.free = buddy_free,
	.largest_free = buddy_largest_free,
	.relist = buddy_relist,
	.inspect = buddy_inspect,
};
