// SPDX-License-Identifier: GPL-2.0
/* The bump policy: each block goes after the last, and a freed one is never used again. */
#include "bump.h"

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
static void count_spare_room(struct kalloc_pool *pool, struct kalloc_chunk *leaving)
{
	struct kalloc_chunk *chunk;

	pool->now.spare_room = 0;
	for_each_chunk(chunk, &pool->table)
		if (chunk != pool->now.bumping && chunk != leaving)
			pool->now.spare_room = max(pool->now.spare_room, kalloc_bump_room(chunk));
}

static struct kalloc_chunk *choose_chunk(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_chunk *chunk = pool->now.bumping;

	if (has_room(chunk, size, align))
		return chunk;
	if (size > pool->now.spare_room)
		return NULL;
	for_each_chunk(chunk, &pool->table) {
		if (has_room(chunk, size, align)) {
			pool->now.bumping = chunk;
			count_spare_room(pool, NULL);
			return chunk;
		}
	}
	return NULL;
}

/*
 * Make @p a block of @size that ends at the break. A tag of size 0 follows it,
 * which kalloc_bump_usable() takes as proof of the size.
 */
static void move_break(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p, u32 size)
{
	pool_reach(pool, chunk, p + size, size);
	pool->now.free_bytes -= p + size - chunk->end;
	tag_write(chunk, p + size, 0);
	tag_write(chunk, p, size);
	WRITE_ONCE(chunk->end, p + size);
}

/* A used block of @size, not yet counted as live; its p is NULL if no chunk has room. */
struct kalloc_block kalloc_bump_cut(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_chunk *chunk = choose_chunk(pool, size, align);
	void *gap, *p;

	if (!chunk)
		return (struct kalloc_block){};
	gap = chunk->end;
	p = PTR_ALIGN(gap, align);
	if (p != gap)
		tag_write(chunk, gap, (p - gap) | TAG_DEAD);
	move_break(pool, chunk, p, size);
	return (struct kalloc_block){ chunk, p, size };
}

size_t kalloc_bump_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align)
{
	return (size_t)align + size + pool->overhead;
}

void kalloc_bump_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	chunk->first = chunk->base + min(pool->align, chunk->size);
	chunk->end = chunk->first;
	pool->now.free_bytes += kalloc_bump_room(chunk);
	pool->now.spare_room = max(pool->now.spare_room, kalloc_bump_room(chunk));
}

void kalloc_bump_remove_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	if (pool->now.bumping == chunk)
		pool->now.bumping = NULL;
	pool->now.free_bytes -= kalloc_bump_room(chunk);
	count_spare_room(pool, chunk);
}

u32 kalloc_bump_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	u32 size = tag_if_live(chunk, p);

	if (size & TAG_FLAGS || size <= pool->overhead)
		return 0;
	/* Against the whole chunk, since another CPU may be moving the break. */
	if (tag_size(tag_read(chunk, p + size)) > chunk_limit(chunk) - (p + size) &&
	    !known_damaged(pool, p + size))
		return 0;
	return size - pool->overhead;
}

u32 kalloc_bump_largest_free(struct kalloc_pool *pool)
{
	u32 room = max(pool->now.spare_room,
		       pool->now.bumping ? kalloc_bump_room(pool->now.bumping) : 0);

	return room > pool->overhead ? round_down(room - pool->overhead, pool->align) : 0;
}

static u32 bump_roundup(const struct kalloc_pool *pool, u32 size)
{
	return ALIGN(size, pool->align);
}

static struct kalloc_grant bump_alloc(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_block block = kalloc_bump_cut(pool, size + pool->overhead, align);

	if (block.p)
		block.chunk->live++;
	return (struct kalloc_grant){ block.p, size };
}

static u32 bump_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	u32 usable = kalloc_bump_usable(pool, chunk, p);

	if (usable) {
		tag_adjust(p, TAG_DEAD);
		chunk->live--;
	}
	return usable;
}

/* The newest block can grow by moving the break. */
static struct kalloc_grant bump_resize(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p, u32 usable)
{
	u32 had = tag_if_live(chunk, p), size = usable + pool->overhead;

	if (chunk != pool->now.bumping || p + had != chunk->end || size < had ||
	    size - had > kalloc_bump_room(chunk))
		return NO_GRANT;
	/* A walk that was about to end here must not land inside the block. */
	if (pool->now.cursor == chunk->end)
		pool->now.cursor = p;
	move_break(pool, chunk, p, size);
	return (struct kalloc_grant){ p, usable };
}

static const char *bump_inspect(struct kalloc_pool *pool, struct kalloc_block block,
				struct kalloc_info *info)
{
	pool_describe(pool, block, info);
	if (block_end(block) == block.chunk->end && tag_read(block.chunk, block.chunk->end))
		return "the tag at the break after it is overwritten";
	return block.tag & (TAG_FREE | TAG_PREV_FREE) ? "its tag has a flag that bump never sets" :
							NULL;
}

const struct kalloc_ops kalloc_bump_ops = {
	.round = bump_roundup,
	.chunk_for = kalloc_bump_chunk_for,
	.add_chunk = kalloc_bump_add_chunk,
	.is_empty = kalloc_none_live,
	.remove_chunk = kalloc_bump_remove_chunk,
	.alloc = bump_alloc,
	.usable = kalloc_bump_usable,
	.free = bump_free,
	.resize = bump_resize,
	.largest_free = kalloc_bump_largest_free,
	.inspect = bump_inspect,
	.room = kalloc_bump_room,
};
