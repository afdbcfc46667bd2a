// SPDX-License-Identifier: GPL-2.0
/* The bump policy: each block goes after the last, and a freed one is never used again. */
#include "bump.h"

static struct kalloc_bump *bump_of(struct kalloc_heap *heap)
{
	return container_of(heap, struct kalloc_bump, heap);
}

/* The break is where the next payload would start, so it stays short of the chunk's end. */
u32 kalloc_bump_room(const struct kalloc_chunk *chunk)
{
	return chunk_limit(chunk) - chunk->end;
}

static bool has_room(const struct kalloc_chunk *chunk, u32 size, u32 align)
{
	return chunk && PTR_ALIGN(chunk->end, align) + size <= chunk_limit(chunk);
}

/* Note the most room in the chunks that are not being bumped, @leaving aside. */
static void count_spare_room(struct kalloc_heap *heap, struct kalloc_chunk *leaving)
{
	struct kalloc_chunk *chunk;
	u32 most = 0;

	for_each_heap_chunk(chunk, heap)
		if (chunk != bump_of(heap)->bumping && chunk != leaving)
			most = max(most, kalloc_bump_room(chunk));
	bump_of(heap)->spare_room = most;
}

static struct kalloc_chunk *choose_chunk(struct kalloc_heap *heap, u32 size, u32 align)
{
	struct kalloc_chunk *chunk = bump_of(heap)->bumping;

	if (has_room(chunk, size, align))
		return chunk;
	if (size > bump_of(heap)->spare_room)
		return NULL;
	for_each_heap_chunk(chunk, heap) {
		if (has_room(chunk, size, align)) {
			bump_of(heap)->bumping = chunk;
			count_spare_room(heap, NULL);
			return chunk;
		}
	}
	return NULL;
}

/*
 * Make @p a block of @size that ends at the break. A tag of size 0 follows it,
 * which kalloc_bump_usable() takes as proof of the size.
 */
static void move_break(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p, u32 size)
{
	extend_heap(heap, chunk, p + size, size);
	heap->free_bytes -= p + size - chunk->end;
	if (p + size < chunk_limit(chunk))
		make_block(chunk, p + size, 0);
	make_block(chunk, p, size);
	WRITE_ONCE(chunk->end, p + size);
}

/* A used block of @size, not yet counted as live; NO_BLOCK if no chunk has room. */
struct kalloc_block kalloc_bump_cut(struct kalloc_heap *heap, u32 size, u32 align)
{
	struct kalloc_chunk *chunk = choose_chunk(heap, size, align);
	void *gap, *p;

	if (!chunk)
		return NO_BLOCK;
	gap = chunk->end;
	p = PTR_ALIGN(gap, align);
	if (p != gap)
		mark_dead(make_block(chunk, gap, p - gap));
	move_break(heap, chunk, p, size);
	return (struct kalloc_block){ chunk, p, size };
}

size_t kalloc_bump_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align)
{
	return (size_t)align + size + pool->overhead;
}

void kalloc_bump_add_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			   void *end)
{
	chunk->first = min(PTR_ALIGN(start + 1, heap->pool->align), end);
	chunk->end = chunk->first;
	heap->free_bytes += kalloc_bump_room(chunk);
	bump_of(heap)->spare_room = max(bump_of(heap)->spare_room, kalloc_bump_room(chunk));
}

void kalloc_bump_remove_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk)
{
	if (bump_of(heap)->bumping == chunk)
		bump_of(heap)->bumping = NULL;
	heap->free_bytes -= kalloc_bump_room(chunk);
	count_spare_room(heap, chunk);
}

u32 kalloc_bump_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	u32 size = size_if_live(chunk, p);

	if (size <= pool->overhead || follows_free(block_at(chunk, p)))
		return 0;
	/* This is held against the whole chunk, since another CPU may be moving the break. */
	if (p + size < chunk_limit(chunk) &&
	    block_size(block_at(chunk, p + size)) > chunk_limit(chunk) - (p + size))
		return 0;
	return size - pool->overhead;
}

u32 kalloc_bump_largest_free(struct kalloc_heap *heap)
{
	const struct kalloc_chunk *bumping = READ_ONCE(bump_of(heap)->bumping);
	u32 room = max(bump_of(heap)->spare_room, bumping ? kalloc_bump_room(bumping) : 0);
	const struct kalloc_pool *pool = heap->pool;

	return room > pool->overhead ? round_down(room - pool->overhead, pool->align) : 0;
}

static u32 bump_roundup(const struct kalloc_pool *pool, u32 size)
{
	return ALIGN(size, pool->align);
}

static struct kalloc_grant bump_alloc(struct kalloc_heap *heap, u32 size, u32 align)
{
	return bump_grant(heap, kalloc_bump_cut(heap, size + heap->pool->overhead, align), size);
}

static u32 bump_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	u32 usable = bump_take_back(heap, chunk, p);

	if (usable)
		mark_dead(block_at(chunk, p));
	return usable;
}

/* The newest block can grow by moving the break. */
static struct kalloc_grant bump_resize(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
				       void *p, u32 usable, u32 align)
{
	u32 had = size_if_live(chunk, p), size = usable + heap->pool->overhead;

	if (chunk != bump_of(heap)->bumping || p + had != chunk->end || size < had ||
	    size - had > kalloc_bump_room(chunk))
		return NO_GRANT;
	/* A walk that was about to end here must not land inside the block. */
	if (heap->cursor == chunk->end)
		heap->cursor = p;
	move_break(heap, chunk, p, size);
	heap_count_used(heap, size - had, 0);
	return (struct kalloc_grant){ p, usable };
}

static const char *bump_inspect(struct kalloc_heap *heap, struct kalloc_block block,
				struct kalloc_info *info)
{
	kalloc_describe(heap->pool, block, info);
	if (block_end(block) == block.chunk->end && kalloc_bump_room(block.chunk) &&
	    block_at(block.chunk, block.chunk->end).tag)
		return "the tag at the break after it is overwritten";
	return is_free(block) || follows_free(block) ? "its tag has a flag that bump never sets" :
						       NULL;
}

const struct kalloc_ops kalloc_bump_ops = {
	.heap_bytes = sizeof(struct kalloc_bump),
	.round = bump_roundup,
	.chunk_for = kalloc_bump_chunk_for,
	.add_piece = kalloc_bump_add_chunk,
	.is_empty = kalloc_none_live,
	.remove_chunk = kalloc_bump_remove_chunk,
	.alloc = bump_alloc,
	.usable = kalloc_bump_usable,
	.set_pending = kalloc_tag_set_pending,
	.free = bump_free,
	.resize = bump_resize,
	.largest_free = kalloc_bump_largest_free,
	.inspect = bump_inspect,
	.room = kalloc_bump_room,
};
