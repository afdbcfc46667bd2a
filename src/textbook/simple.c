// SPDX-License-Identifier: GPL-2.0
/*
 * Simple segregated storage: a list for each power of two, every block on it of
 * that usable size. An empty list is stocked with 4 KiB from the break, cut into
 * equal blocks. No block is ever split or merged.
 */
#include <linux/log2.h>

#include "bump.h"

static u32 list_of(const struct kalloc_pool *pool, struct kalloc_block block)
{
	return order_base_2(block_size(block) - pool->overhead);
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

static void simple_relist(struct kalloc_heap *heap, struct kalloc_block block)
{
	take_off_list(heap, list_of(heap->pool, block), block);
	push_on_list(heap, list_of(heap->pool, block), block);
}

static void put_free(struct kalloc_heap *heap, struct kalloc_block block)
{
	mark_free(block);
	heap->free_bytes += block_size(block);
	push_on_list(heap, list_of(heap->pool, block), block);
}

static struct kalloc_block take_listed(struct kalloc_heap *heap, u32 list, u32 align)
{
	u32 size = list_size(heap->pool, list) + heap->pool->overhead;
	struct kalloc_block block;

	heap->searches++;
	for_each_on_list(block, heap, list) {
		heap->examined++;
		if (!has_listed_size(heap, block, size))
			break;
		if (IS_ALIGNED((unsigned long)block.p, align)) {
			take_off_list(heap, list, block);
			mark_used(block);
			heap->free_bytes -= block_size(block);
			return block;
		}
	}
	return NO_BLOCK;
}

static struct kalloc_block take_fresh(struct kalloc_heap *heap, u32 size, u32 align)
{
	struct kalloc_block block = kalloc_bump_cut(heap, size, align);
	u32 n;

	for (n = BREAK_STEP / size; block.p && n > 1 && kalloc_bump_room(block.chunk) >= size; n--)
		put_free(heap, kalloc_bump_cut(heap, size, heap->pool->align));
	return block;
}

static struct kalloc_grant simple_alloc(struct kalloc_heap *heap, u32 size, u32 align)
{
	struct kalloc_block block;

	if (size != list_size(heap->pool, order_base_2(size)))
		return NO_GRANT;
	block = take_listed(heap, order_base_2(size), align);
	if (!block.p)
		block = take_fresh(heap, size + heap->pool->overhead, align);
	return bump_grant(heap, block, size);
}

static u32 simple_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	u32 usable = bump_take_back(heap, chunk, p);

	if (usable)
		put_free(heap, block_at(chunk, p));
	return usable;
}

static void simple_remove_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk)
{
	kalloc_unlist_chunk(heap, chunk, list_of);
	kalloc_bump_remove_chunk(heap, chunk);
}

static u32 simple_largest_free(struct kalloc_heap *heap)
{
	u32 room = kalloc_bump_largest_free(heap), list = last_nonempty_list(heap);

	if (room && simple_roundup(heap->pool, room) > room)
		room = rounddown_pow_of_two(room);
	return max(room, list ? list_size(heap->pool, list) : 0);
}

static const char *simple_inspect(struct kalloc_heap *heap, struct kalloc_block block,
				  struct kalloc_info *info)
{
	u32 size = block_size(block);

	kalloc_describe(heap->pool, block, info);
	if (is_dead(block))
		return NULL;
	if (size <= heap->pool->overhead ||
	    size - heap->pool->overhead != list_size(heap->pool, list_of(heap->pool, block)))
		return "its size is that of no list";
	return is_free(block) ? kalloc_check_links(heap, list_of(heap->pool, block), block) : NULL;
}

const struct kalloc_ops kalloc_simple_ops = {
	.heap_bytes = sizeof(struct kalloc_bump),
	.round = simple_roundup,
	.chunk_for = kalloc_bump_chunk_for,
	.add_piece = kalloc_bump_add_chunk,
	.is_empty = kalloc_none_live,
	.remove_chunk = simple_remove_chunk,
	.alloc = simple_alloc,
	.usable = kalloc_bump_usable,
	.set_pending = kalloc_tag_set_pending,
	.free = simple_free,
	.largest_free = simple_largest_free,
	.relist = simple_relist,
	.inspect = simple_inspect,
	.room = kalloc_bump_room,
};
