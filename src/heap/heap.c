// SPDX-License-Identifier: GPL-2.0
/* The boundary-tag heap: splitting, merging and resizing. heap.h shows the layout. */
#include "index.h"
#include "report.h"

/* What heap_block() reads where a frame starts. */
u32 kalloc_edge_tag(const struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	u32 tag = p < chunk->end && heap_owns(heap, chunk, p) ? tag_read(chunk, p) : 0;

	/* A frame that has just been added has no tag yet, and that decodes to any flags. */
	tag &= ~TAG_PREV_FREE;
	if (p > chunk->base && READ_ONCE(*owner_byte(chunk, p - 1)) == (heap->id | ENDS_FREE))
		tag |= TAG_PREV_FREE;
	return tag;
}

/* Charge for cutting or merging a block. A tag in the page map takes longer to reach. */
static __always_inline void spend_on(struct kalloc_heap *heap, const void *p, const void *end)
{
	heap_spend(heap, EFFORT_BLOCK + EFFORT_LOOK * (starts_frame(p) + starts_frame(end)));
}

static __always_inline size_t spare_in(struct kalloc_block block)
{
	if (block_size(block) < PAGE_SIZE || block.chunk->reserve)
		return 0;
	return whole_pages(block.p, block_end(block));
}

static __always_inline void file_block(struct kalloc_heap *heap, struct kalloc_block block)
{
	heap->spare_bytes += spare_in(block);
	if (unlikely(heap->index))
		heap->index->add(heap, block);
	else if (block_has_links(heap, block))
		freelist_push(heap, index_list(block_size(block)), block);
}

static __always_inline void unfile_block(struct kalloc_heap *heap, struct kalloc_block block)
{
	heap->spare_bytes -= spare_in(block);
	if (unlikely(heap->index))
		heap->index->remove(heap, block);
	else if (block_has_links(heap, block))
		freelist_remove(heap, index_list(block_size(block)), block);
}

/* Write and file a free block. The caller sees to the next block's TAG_PREV_FREE. */
static __always_inline void put_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p,
				     u32 size, u32 prev_free)
{
	footer_write(heap, chunk, p + size, size | TAG_FREE);
	heap_write_tag(heap, chunk, p, size | TAG_FREE | prev_free);
	file_block(heap, (struct kalloc_block){ chunk, p, size });
}

/* The footer disagrees with the tag. The next block's tag decides which one is right. */
static noinline bool footer_is_at_fault(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					void *p, u32 size)
{
	struct kalloc_block next = heap_block(heap, chunk, p + size);

	if (next.tag & TAG_PREV_FREE && (block_is_edge(heap, next) || block_sane(heap, next))) {
		if (!heap->relisting)
			heap_report_bug(heap, "overwritten footer of a free block", p);
		return true;
	}
	kalloc_heap_damaged(heap, "overwritten tag of a free block", p);
	return false;
}

/* Whether a block that is tagged free, with a sane size, may be taken at its word. */
static __always_inline bool free_block_holds(struct kalloc_heap *heap, struct kalloc_block block)
{
	return likely(footer_agrees(heap, block)) ||
	       footer_is_at_fault(heap, block.chunk, block.p, block_size(block));
}

/* Load the free block before @block, if there is one. */
static __always_inline bool free_before(struct kalloc_heap *heap, struct kalloc_block block,
					struct kalloc_block *prev)
{
	u32 footer;
	void *p;

	if (!(block.tag & TAG_PREV_FREE))
		return false;
	footer = footer_read(heap, block.chunk, block.p);
	p = block.p - tag_size(footer);
	if (likely(footer & TAG_FREE && p < block.p && heap_owns(heap, block.chunk, p))) {
		*prev = heap_block(heap, block.chunk, p);
		if (likely((prev->tag & ~TAG_PREV_FREE) == footer))
			return true;
	}
	kalloc_heap_damaged(heap, "overwritten tag of the free block before the one", block.p);
	return false;
}

/* Whether @next, the block after a used one, bears out where that one ends. */
static __always_inline bool follows_used(struct kalloc_heap *heap, struct kalloc_block used,
					 struct kalloc_block next)
{
	if (likely(block_sane(heap, next) || block_is_edge(heap, next)) &&
	    likely(!(next.tag & TAG_PREV_FREE)))
		return true;
	kalloc_heap_damaged(heap, "overwritten tag after the block", used.p);
	return false;
}

/*
 * The bytes from @p to @end are on no list, and the block at @end takes them for free.
 * Make the first @size a used block and file the rest. Returns the block's size.
 */
static __always_inline u32 split(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p,
				 u32 size, void *end, u32 prev_free)
{
	u32 rest = end - p - size;

	if (rest < heap->pool->min_block) {
		size += rest;
		set_prev_free(heap, chunk, end, false);
	} else {
		put_free(heap, chunk, p + size, rest, 0);
		heap->splits++;
	}
	heap_write_tag(heap, chunk, p, size | prev_free);
	heap->free_bytes -= size;
	return size;
}

/**
 * kalloc_heap_carve() - make part of a free block a used block
 * @heap: the heap
 * @block: the free block
 * @at: where in it the used one starts
 * @size: the used block's; raised if what is left would be too small to stand alone
 *
 * Return: @at, or NULL if @block turns out to be overwritten.
 */
void *kalloc_heap_carve(struct kalloc_heap *heap, const struct kalloc_block *block, void *at,
			u32 *size)
{
	u32 prev_free = block->tag & TAG_PREV_FREE;

	spend_on(heap, at, at + *size);
	if (!free_block_holds(heap, *block))
		return NULL;
	unfile_block(heap, *block);
	if (at != block->p) {
		put_free(heap, block->chunk, block->p, at - block->p, prev_free);
		prev_free = TAG_PREV_FREE;
		heap_spend(heap, EFFORT_LOOK);
		heap->splits++;
	}
	*size = split(heap, block->chunk, at, *size, block_end(*block), prev_free);
	return at;
}

/* Take the free block @gone off its list and return its size. It now belongs to @into. */
static __always_inline u32 absorb(struct kalloc_heap *heap, struct kalloc_block gone, void *into)
{
	unfile_block(heap, gone);
	heap_note_merge(heap, gone.chunk, gone.p, into);
	return block_size(gone);
}

/* Merge @block into the free block @prev before it. */
static __always_inline struct kalloc_block join(struct kalloc_heap *heap, struct kalloc_block prev,
						struct kalloc_block block)
{
	unfile_block(heap, prev);
	heap_note_merge(heap, block.chunk, block.p, prev.p);
	prev.tag = (prev.tag & ~TAG_FREE) + block_size(block);
	return prev;
}

/*
 * Free the used block at @p, whose @tag the caller vouches for, and merge it with its
 * neighbours. One whose tag is overwritten is left for the repair.
 */
void kalloc_heap_release(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p, u32 tag)
{
	struct kalloc_block prev, block = { chunk, p, tag }, next = block_after(heap, block);

	spend_on(heap, p, next.p);
	heap->free_bytes += block_size(block);
	if (follows_used(heap, block, next)) {
		if (next.tag & TAG_FREE && free_block_holds(heap, next))
			block.tag += absorb(heap, next, p);
		else
			set_prev_free(heap, chunk, next.p, true);
	}
	if (free_before(heap, block, &prev))
		block = join(heap, prev, block);
	heap->last_list = index_list(block_size(block));
	put_free(heap, chunk, block.p, block_size(block), block.tag & TAG_PREV_FREE);
}

/* Free a used block and leave its neighbours as they are. */
void kalloc_heap_release_alone(struct kalloc_heap *heap, struct kalloc_block block)
{
	heap->free_bytes += block_size(block);
	if (follows_used(heap, block, block_after(heap, block)))
		set_prev_free(heap, block.chunk, block_end(block), true);
	put_free(heap, block.chunk, block.p, block_size(block), block.tag & TAG_PREV_FREE);
}

/* File a sound free block anew, on a list or not, and merge it into a free one before it. */
void kalloc_heap_relist(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_block prev;

	heap_spend(heap, EFFORT_BLOCK);
	unfile_block(heap, block);
	if (free_before(heap, block, &prev))
		block = join(heap, prev, block);
	else
		block.tag &= ~TAG_PREV_FREE;
	put_free(heap, block.chunk, block.p, block_size(block), block.tag & TAG_PREV_FREE);
}

/**
 * kalloc_heap_widen() - let a used block take in its free neighbours, as the first half of a resize
 * @heap: the heap
 * @block: the block; set to all the room that it now has, which may start lower
 * @size: what the room must have; raised to cover the old contents if they are to move down
 * @align: what its start must have
 *
 * Return: whether there is the room. If so, kalloc_heap_narrow() must follow.
 */
bool kalloc_heap_widen(struct kalloc_heap *heap, struct kalloc_block *block, u32 *size,
		       u32 align)
{
	struct kalloc_block prev, next = block_after(heap, *block);
	u32 had = block_size(*block), after = 0;

	heap_spend(heap, EFFORT_LOOK);
	if (!follows_used(heap, *block, next))
		return false;
	if (next.tag & TAG_FREE && free_block_holds(heap, next))
		after = block_size(next);

	if (*size > had + after) {
		/* Moving down takes a second resize, which a bounded call may have no time for. */
		if (!heap->index && !has_time(heap->call))
			return false;
		/* A block before that is large enough by itself is left to a plain move. */
		if (!free_before(heap, *block, &prev) || block_size(prev) >= *size ||
		    block_size(prev) + had + after < *size ||
		    !IS_ALIGNED((unsigned long)prev.p, align))
			return false;
		*block = join(heap, prev, *block);
		*size = max(*size, block_size(*block));
	}
	if (after)
		block->tag += absorb(heap, next, block->p);
	else
		set_prev_free(heap, block->chunk, next.p, true);
	heap->free_bytes += had;
	return true;
}

/*
 * Keep @size bytes of the room from kalloc_heap_widen(), and free the rest.
 * Returns the size kept.
 */
u32 kalloc_heap_narrow(struct kalloc_heap *heap, struct kalloc_block room, u32 size)
{
	heap_spend(heap, 2 * EFFORT_BLOCK);
	return split(heap, room.chunk, room.p, size, block_end(room), room.tag & TAG_PREV_FREE);
}

/* Make the bytes from @start to @end, in frames that the heap has just come to own, free. */
void kalloc_heap_add_frames(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			    void *end)
{
	u32 edge = starts_frame(start) ? kalloc_edge_tag(heap, chunk, start) : 0;

	kalloc_heap_release(heap, chunk, start, (end - start) | (edge & TAG_PREV_FREE));
}

/*
 * Take the frames from @start to @end out of the free @block and out of the heap, and
 * leave them with no owner. False if @block turns out to be overwritten.
 */
bool kalloc_heap_take_frames(struct kalloc_heap *heap, const struct kalloc_block *block,
			     void *start, void *end)
{
	u32 size = end - start;

	if (!kalloc_heap_carve(heap, block, start, &size))
		return false;
	tag_write(block->chunk, start, 0);
	chunk_set_owner(block->chunk, start, size, NO_OWNER);
	return true;
}

bool kalloc_heap_is_empty(struct kalloc_heap *heap, struct kalloc_chunk *chunk)
{
	return chunk->first == chunk->end ||
	       (heap_owns(heap, chunk, chunk->first) &&
		tag_read(chunk, chunk->first) == ((chunk->end - chunk->first) | TAG_FREE));
}

void kalloc_heap_remove_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk)
{
	if (chunk->first == chunk->end)
		return;
	unfile_block(heap, block_at(chunk, chunk->first));
	heap->free_bytes -= chunk->end - chunk->first;
}
