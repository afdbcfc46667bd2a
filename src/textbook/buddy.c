// SPDX-License-Identifier: GPL-2.0
/*
 * The binary buddy system. A block's size is a power of two and its offset in
 * the chunk a multiple of that, so flipping one bit of the offset finds the only
 * block that it can merge with.
 *
 * The first 8 bytes of that power of two hold the tag. A caller who needs more
 * alignment gets an address further in, with a second tag in front of it; the
 * first tag then has TAG_SHIFTED, and how far in is stored after it.
 */
#include <linux/log2.h>

#include "common.h"

#define HEADER		BLOCK_ALIGN
#define TAG_SHIFTED	TAG_PREV_FREE

static u32 list_of(const struct kalloc_pool *pool, struct kalloc_block block)
{
	return ilog2(block_size(block));
}

static u32 offset_of(struct kalloc_block block)
{
	return block.p - block.chunk->first;
}

/* Make @block a used one of @size whose payload starts @shift bytes into its power of two. */
static void note_shift(struct kalloc_block block, u32 size, u32 shift)
{
	make_block(block.chunk, block.p, size | TAG_SHIFTED);
	*(u32 *)block.p = shift ^ block.chunk->salt;
}

static u32 shift_of(struct kalloc_block block)
{
	return block.tag & TAG_SHIFTED ? *(u32 *)block.p ^ block.chunk->salt : HEADER;
}

static size_t buddy_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align)
{
	return roundup_pow_of_two(size + align);
}

static u32 buddy_roundup(const struct kalloc_pool *pool, u32 size)
{
	return buddy_chunk_for(pool, size, pool->align) - pool->align;
}

static void buddy_relist(struct kalloc_heap *heap, struct kalloc_block block)
{
	take_off_list(heap, list_of(heap->pool, block), block);
	push_on_list(heap, list_of(heap->pool, block), block);
}

static void put_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p, u32 size)
{
	struct kalloc_block block = make_block(chunk, p, size);

	mark_free(block);
	push_on_list(heap, list_of(heap->pool, block), block);
}

/* A chunk that is no power of two starts as one block for each bit of its size. */
static void buddy_add_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			    void *end)
{
	u32 rest, size;

	chunk->first = start + HEADER;
	chunk->end = end + HEADER;
	for (rest = chunk->size; rest; rest -= size) {
		size = rounddown_pow_of_two(rest);
		put_free(heap, chunk, chunk->end - rest, size);
	}
	heap->free_bytes += chunk->size;
}

static void buddy_remove_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk)
{
	kalloc_unlist_chunk(heap, chunk, list_of);
}

static struct kalloc_grant buddy_alloc(struct kalloc_heap *heap, u32 usable, u32 align)
{
	u32 size = buddy_chunk_for(heap->pool, usable, align), half, shift;
	u32 list = next_nonempty_list(heap, ilog2(size) - 1);
	struct kalloc_block block;
	void *payload;

	heap->searches++;
	block = list < NR_LISTS ? first_on_list(heap, list) : NO_BLOCK;
	if (!block.p || !has_listed_size(heap, block, 1U << list))
		return NO_GRANT;
	heap->examined++;
	take_off_list(heap, list, block);
	for (half = block_size(block) / 2; half >= size; half /= 2) {
		put_free(heap, block.chunk, block.p + half, half);
		heap->splits++;
	}
	extend_heap(heap, block.chunk, block.p - HEADER + size, size);
	heap->free_bytes -= size;
	block.chunk->live++;

	payload = PTR_ALIGN(block.p, align);
	shift = payload - block.p + HEADER;
	if (payload != block.p)
		note_shift(block, size, shift);
	make_block(block.chunk, payload, size);
	return grant(heap, payload, size - shift);
}

/* The used block whose payload is at @p and has no flag but @allowed. NO_BLOCK if none. */
static struct kalloc_block block_of(struct kalloc_chunk *chunk, void *p, u32 allowed)
{
	u32 offset = p - chunk->base, size;
	struct kalloc_block block;

	if (offset < HEADER || !IS_ALIGNED(offset, HEADER))
		return NO_BLOCK;
	size = block_at(chunk, p).tag & ~allowed;
	if (size < BLOCK_MIN || !is_power_of_2(size))
		return NO_BLOCK;
	block = block_at(chunk, chunk->first + round_down(offset, size));
	if (!block_fits_chunk(block) || (block.tag & ~(TAG_SHIFTED | allowed)) != size ||
	    shift_of(block) != offset % size)
		return NO_BLOCK;
	return block;
}

static u32 buddy_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block = block_of(chunk, p, 0);

	return block.p ? block_size(block) - shift_of(block) : 0;
}

static bool is_whole_and_free(struct kalloc_block buddy, u32 size)
{
	return buddy.tag == (size | TAG_FREE);
}

static u32 buddy_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block = block_of(chunk, p, 0);
	u32 size = block_size(block), usable;

	if (!block.p)
		return 0;
	usable = size - shift_of(block);
	make_block(chunk, p, 0);
	heap->free_bytes += size;
	chunk->live--;

	for (; (offset_of(block) ^ size) + size <= chunk->size; size *= 2) {
		u32 offset = offset_of(block) ^ size;
		struct kalloc_block buddy = block_at(chunk, chunk->first + offset);

		if (!is_whole_and_free(buddy, size))
			break;
		take_off_list(heap, list_of(heap->pool, buddy), buddy);
		heap_note_merge(heap, chunk, max(block.p, buddy.p), min(block.p, buddy.p));
		block.p = min(block.p, buddy.p);
	}
	put_free(heap, chunk, block.p, size);
	return taken_back(heap, usable);
}

static u32 buddy_largest_free(struct kalloc_heap *heap)
{
	u32 size = 1U << last_nonempty_list(heap);

	return size > heap->pool->align ? size - heap->pool->align : 0;
}

static const char *buddy_inspect(struct kalloc_heap *heap, struct kalloc_block block,
				 struct kalloc_info *info)
{
	u32 size = block_size(block), offset = offset_of(block), shift;

	kalloc_describe(heap->pool, block, info);
	if (is_dead(block))
		return "it was given up after its tag was overwritten";
	if (!is_power_of_2(size) || !IS_ALIGNED(offset, size))
		return "its size is no power of two, or its offset no multiple of it";
	if (is_free(block)) {
		if (offset & size && is_whole_and_free(block_at(block.chunk, block.p - size), size))
			return "it is free and so is its buddy";
		return kalloc_check_links(heap, list_of(heap->pool, block), block);
	}
	shift = shift_of(block);
	if (shift >= size ||
	    block_of(block.chunk, block.p - HEADER + shift, TAG_PENDING).p != block.p)
		return "the tag of its aligned payload is overwritten";
	info->payload = block.p - HEADER + shift;
	info->usable = size - shift;
	return NULL;
}

const struct kalloc_ops kalloc_buddy_ops = {
	.heap_bytes = sizeof(struct kalloc_heap),
	.round = buddy_roundup,
	.chunk_for = buddy_chunk_for,
	.add_piece = buddy_add_chunk,
	.is_empty = kalloc_none_live,
	.remove_chunk = buddy_remove_chunk,
	.alloc = buddy_alloc,
	.usable = buddy_usable,
	.set_pending = kalloc_tag_set_pending,
	.free = buddy_free,
	.largest_free = buddy_largest_free,
	.relist = buddy_relist,
	.inspect = buddy_inspect,
};
