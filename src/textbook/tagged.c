// SPDX-License-Identifier: GPL-2.0
/*
 * mm_malloc(), mm_free() and mm_realloc() for the boundary-tag policies. A "size" is that
 * of a whole block, and "usable" is that less the header. The heap is locked by the caller.
 */
#include "search.h"

/* A growing block moves down only if it gains this part of itself, which pays for the copy. */
#define SLIDE_SHARE	8

/* The used block at @p has been cut to @size. Returns its usable size. */
static inline u32 finish(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p, u32 size)
{
	if (has_flag(heap, KALLOC_FOOTERS))
		footer_write(heap, chunk, p + size, size);
	return size - heap->pool->overhead;
}

/* Do all the coalescing that "defer-coalesce" has put off. */
void kalloc_coalesce_all(struct kalloc_heap *heap)
{
	struct kalloc_block block;

	if (!tagged_of(heap)->unmerged)
		return;
	tagged_of(heap)->unmerged = false;
	for (block = first_block(heap); block.p; block = next_block(heap, block))
		if (is_free(block) && follows_free(block) && footer_agrees(heap, block))
			kalloc_heap_relist(heap, block);
}

/* A free block below the break, or else one that reaches past it, or else NO_BLOCK. */
static __always_inline struct kalloc_block find_fit(struct kalloc_heap *heap, u32 size, u32 align)
{
	struct kalloc_search search = { size, align };

	if (lists_are_complete(heap))
		tagged_of(heap)->fit->find(heap, &search);
	/* The implicit list is always there to fall back on. */
	if (!lists_are_complete(heap)) {
		search = (struct kalloc_search){ size, align };
		kalloc_implicit_first.find(heap, &search);
	}
	return search.found.p ? search.found : search.beyond;
}

struct kalloc_grant kalloc_tagged_alloc(struct kalloc_heap *heap, u32 usable, u32 align)
{
	u32 size = usable + heap->pool->overhead;
	struct kalloc_block block, other;
	void *p;

	if (size >= CHUNK_MAX)
		return NO_GRANT;
	heap->searches++;
	block = find_fit(heap, size, align);
	if (tagged_of(heap)->unmerged && (!block.p || block.p + size > block.chunk->brk)) {
		kalloc_coalesce_all(heap);
		block = find_fit(heap, size, align);
	}
	if (!block.p)
		return NO_GRANT;
	if (block.p == tagged_of(heap)->nursery && kalloc_avoids_nursery(heap, size)) {
		other = find_fit(heap, block_size(block) + heap->pool->align, align);
		block = other.p ? other : block;
	}
	p = kalloc_place(heap, block, &size, align);
	return p ? grant(heap, p, finish(heap, block.chunk, p, size)) : NO_GRANT;
}

u32 kalloc_tagged_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	u32 usable = kalloc_tagged_usable(heap->pool, chunk, p);
	struct kalloc_tagged *tagged = tagged_of(heap);
	struct kalloc_block block;

	if (!usable)
		return 0;
	block = heap_block(heap, chunk, p);
	if (has_flag(heap, KALLOC_DEFER_COALESCE)) {
		tagged->unmerged = true;
		kalloc_heap_release_alone(heap, block);
	} else {
		kalloc_heap_release(heap, chunk, p, block.tag);
	}
	tagged->nursery = NULL;
	tagged->small_growth = 0;
	return taken_back(heap, usable);
}

/*
 * @block is about to grow to @size by moving the break, but might move down into the free
 * block before it instead. The front of that is then left for two blocks of the last size
 * that was asked for: if they went behind, @block could not grow again without a copy.
 *
 * Returns that front, as a used block for the time being; or NO_BLOCK if @block is to stay.
 */
static struct kalloc_block prepare_slide(struct kalloc_heap *heap, struct kalloc_block block,
					 u32 size)
{
	struct kalloc_block hole = free_block_before(heap, block), next = block_after(heap, block);
	u32 front = 2 * tagged_of(heap)->last_size;

	if (block.p + size <= block.chunk->brk || !is_free(next) ||
	    block.p + size > block_end(next))
		return NO_BLOCK;
	if (block_size(hole) < front + max_t(u32, size / SLIDE_SHARE, BLOCK_MIN) ||
	    !kalloc_heap_carve(heap, &hole, hole.p, &front))
		return NO_BLOCK;
	return heap_block(heap, block.chunk, hole.p);
}

/*
 * What a block resized to @size keeps of the @room from its start. A large one that
 * grows is likely to grow again, so it gets some extra from below the break. If it is the
 * heap's last, it keeps all up to the break, or a small block would settle in the gap.
 */
static u32 size_to_keep(struct kalloc_heap *heap, struct kalloc_block room, u32 size, bool grows)
{
	u32 spare = end_below_break(room) - room.p - size;

	if (size < BREAK_STEP)
		return size;
	if (spare >= BREAK_STEP || block_end(room) < room.chunk->brk)
		spare = grows ? min(spare, size / REALLOC_SHARE) : 0;
	spare = min_t(u32, spare, max_t(u32, KALLOC_MAX_SIZE, size) - size);
	return size + round_down(spare, heap->pool->align);
}

/* Take in free neighbours until @block has @wanted bytes, then give back what @size leaves. */
static struct kalloc_grant resize(struct kalloc_heap *heap, struct kalloc_block block, u32 wanted,
				  u32 size, u32 align)
{
	struct kalloc_block room = block;
	u32 covered;

	if (!kalloc_heap_widen(heap, &room, &wanted, align))
		return NO_GRANT;
	/* A block that now starts lower keeps its old bytes until the caller has moved them. */
	covered = block_end(block) - room.p;
	if (room.p != block.p)
		size = max(size, covered);
	extend_heap(heap, room.chunk, room.p + size, size - min(size, covered));
	size = kalloc_heap_narrow(heap, room, size_to_keep(heap, room, size, size > covered));
	heap_count_used(heap, (long)size - block_size(block), 0);
	return (struct kalloc_grant){ room.p, finish(heap, room.chunk, room.p, size) };
}

struct kalloc_grant kalloc_tagged_resize(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					 void *p, u32 usable, u32 align)
{
	u32 had = kalloc_tagged_usable(heap->pool, chunk, p), size = usable + heap->pool->overhead;
	struct kalloc_block block = heap_block(heap, chunk, p), front = NO_BLOCK;
	struct kalloc_grant resized;

	if (!had || (usable < had && has_flag(heap, KALLOC_NO_SPLIT)))
		return NO_GRANT;
	if (usable > had && align == heap->pool->align)
		front = prepare_slide(heap, block, size);
	if (!front.p)
		return resize(heap, block, size, size, align);

	resized = resize(heap, block, block_end(block_after(heap, block)) - block_end(front), size,
			 align);
	kalloc_heap_release(heap, chunk, front.p, front.tag);
	return resized;
}
