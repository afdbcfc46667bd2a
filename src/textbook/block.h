/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Start here. These are the textbook's macros, by other names:
 *
 *   bp                     struct kalloc_block block; block.p is the payload
 *   GET_SIZE(HDRP(bp))     block_size(block)
 *   !GET_ALLOC(HDRP(bp))   is_free(block)
 *   PUT(HDRP(bp), ...)     make_block(), mark_free(), mark_used()
 *   heap_listp, NEXT_BLKP  first_block(), next_block()
 *   a list's links         first_on_list(), next_on_list(), push_on_list(), take_off_list()
 *
 * A kalloc_block is a copy of the header as it was when the block was fetched. "Tag"
 * is kalloc's word for a header. A heap is made of chunks of up to 4 MiB, each with a
 * break of its own, and no block spans two.
 *
 * That is all that the other files in this folder need. What the bodies below deal with
 * is that callers have bugs: headers and links are stored in code and checked as they are
 * read, and an overwritten one ends the walk or the list until the heap has been repaired.
 */
#ifndef _KALLOC_BLOCK_H
#define _KALLOC_BLOCK_H

#include "../heap/freelist.h"
#include "../heap/walk.h"

/* What a walk or a list gives at its end. */
#define NO_BLOCK	((struct kalloc_block){})

/* The book's CHUNKSIZE. */
#define BREAK_STEP	SZ_4K

static inline bool has_flag(const struct kalloc_heap *heap, unsigned int flag)
{
	return heap->pool->flags & flag;
}

/*
 * The heap is about to use @chunk up to @to, for a block of @request bytes. The break moves
 * by just what is missing. The book's starts a step ahead, and moves by a step or the request.
 */
static inline void extend_heap(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *to,
			       u32 request)
{
	void *brk = chunk->brk;

	if (to <= brk)
		return;
	if (has_flag(heap, KALLOC_EAGER_BREAK)) {
		if (brk == chunk->base)
			brk = chunk->first + BREAK_STEP;
		if (to > brk)
			brk += max_t(u32, request, BREAK_STEP);
	}
	heap_move_break(heap, chunk, min(max(brk, to), chunk_limit(chunk)));
}

/* Headers. */

static inline bool is_free(struct kalloc_block block)
{
	return block.tag & TAG_FREE;
}

static inline bool follows_free(struct kalloc_block block)
{
	return block.tag & TAG_PREV_FREE;
}

/* A dead block is neither in use nor ever to be used again. */
static inline bool is_dead(struct kalloc_block block)
{
	return block.tag & TAG_DEAD;
}

/* Write the header of a used block. */
static inline struct kalloc_block make_block(struct kalloc_chunk *chunk, void *p, u32 size)
{
	tag_write(chunk, p, size);
	return (struct kalloc_block){ chunk, p, size };
}

/* The next three are for the policies without footers, whose neighbours need not be told. */
static inline void mark_free(struct kalloc_block block)
{
	tag_write(block.chunk, block.p, block_size(block) | TAG_FREE);
}

static inline void mark_used(struct kalloc_block block)
{
	tag_write(block.chunk, block.p, block_size(block));
}

static inline void mark_dead(struct kalloc_block block)
{
	tag_write(block.chunk, block.p, block_size(block) | TAG_DEAD);
}

/* Whether a free block has the @size that its list is for. If not, the list is given up. */
static inline bool has_listed_size(struct kalloc_heap *heap, struct kalloc_block block, u32 size)
{
	if (block_size(block) != size)
		kalloc_heap_damaged(heap, "overwritten tag of a free block", block.p);
	return block_size(block) == size;
}

/* All blocks, in the order of their addresses. */

/* The chunk after @chunk, or the first for NULL. One that is coming or going is left out. */
static inline struct kalloc_chunk *next_chunk(const struct kalloc_heap *heap,
					      struct kalloc_chunk *chunk)
{
	do {
		chunk = kalloc_chunks_next(&heap->pool->chunks, chunk ? chunk->stop : 0);
	} while (chunk && !heap_owns(heap, chunk, chunk->base));
	return chunk;
}

#define for_each_heap_chunk(chunk, heap) \
	for (chunk = next_chunk(heap, NULL); chunk; chunk = next_chunk(heap, chunk))

/* The block at @p, or if @chunk ends there the first of the next chunk. */
static __always_inline struct kalloc_block block_from(struct kalloc_heap *heap,
						      struct kalloc_chunk *chunk, void *p)
{
	for (;;) {
		if (likely(p < chunk->end)) {
			struct kalloc_block block = heap_block(heap, chunk, p);

			if (block_fits_chunk(block))
				return block;
			kalloc_heap_damaged(heap, "overwritten tag", p);
		}
		chunk = next_chunk(heap, chunk);
		if (!chunk)
			return NO_BLOCK;
		p = chunk->first;
	}
}

static inline struct kalloc_block first_block(struct kalloc_heap *heap)
{
	struct kalloc_chunk *chunk = next_chunk(heap, NULL);

	return chunk ? block_from(heap, chunk, chunk->first) : NO_BLOCK;
}

static __always_inline struct kalloc_block next_block(struct kalloc_heap *heap,
						      struct kalloc_block block)
{
	return block_from(heap, block.chunk, block_end(block));
}

/* The book's PREV_BLKP, which needs a footer. So it gives NO_BLOCK unless that block is free. */
static inline struct kalloc_block free_block_before(struct kalloc_heap *heap,
						    struct kalloc_block block)
{
	if (!follows_free(block))
		return NO_BLOCK;
	return kalloc_free_block_before(heap, block.chunk, block.p);
}

/* The block whose payload is known to be at @p. */
static inline struct kalloc_block block_with_payload(struct kalloc_heap *heap, void *p)
{
	return block_from(heap, kalloc_frame_of(p)->chunk, p);
}

/* Whether a walk comes to @a before @b. */
static inline bool comes_before(struct kalloc_block a, struct kalloc_block b)
{
	return block_ref(a) < block_ref(b);
}

/* Lists of free blocks, doubly linked through their payloads. A heap has NR_LISTS of them. */

static __always_inline struct kalloc_block listed_block(struct kalloc_heap *heap, u32 ref)
{
	struct kalloc_block block;

	return freelist_load(heap, ref, &block) ? block : NO_BLOCK;
}

/* Each block links back to just one, so links can be bent into a ring only through the first. */
static __always_inline struct kalloc_block first_on_list(struct kalloc_heap *heap, u32 list)
{
	struct kalloc_block first = listed_block(heap, heap->lists.head[list]);

	if (!first.p || likely(((struct kalloc_links *)first.p)->prev == link_code(heap, 0)))
		return first;
	kalloc_heap_damaged(heap, "overwritten link in a free block", first.p);
	return NO_BLOCK;
}

static __always_inline struct kalloc_block next_on_list(struct kalloc_heap *heap,
							struct kalloc_block block)
{
	return listed_block(heap, freelist_next(heap, block));
}

#define for_each_on_list(block, heap, list) \
	for (block = first_on_list(heap, list); block.p; block = next_on_list(heap, block))

/* The first list above @list that is not empty, or NR_LISTS. A bitmap tells in constant time. */
static inline u32 next_nonempty_list(const struct kalloc_heap *heap, u32 list)
{
	return lists_above(&heap->lists.nonempty, list);
}

/* The last such list, or 0. */
static inline u32 last_nonempty_list(const struct kalloc_heap *heap)
{
	return lists_last(&heap->lists.nonempty);
}

static inline void push_on_list(struct kalloc_heap *heap, u32 list, struct kalloc_block block)
{
	freelist_push(heap, list, block);
}

/* Put @block behind @prev, or at the front if that is NO_BLOCK. */
static inline void insert_on_list(struct kalloc_heap *heap, u32 list, struct kalloc_block prev,
				  struct kalloc_block block)
{
	u32 next = prev.p ? freelist_next(heap, prev) : 0;

	/* The way to @prev may have led over damage, and then the list is empty. */
	if (prev.p && heap->lists.head[list])
		freelist_insert(heap, list, block, block_ref(prev), next);
	else
		freelist_push(heap, list, block);
}

static inline void take_off_list(struct kalloc_heap *heap, u32 list, struct kalloc_block block)
{
	freelist_remove(heap, list, block);
}

/* For the checker: whether the block after @block on its list lies before it in the heap. */
static inline bool links_downward(const struct kalloc_heap *heap, struct kalloc_block block)
{
	u32 next = link_code(heap, ((struct kalloc_links *)block.p)->next);

	return next && next < block_ref(block);
}

/* After damage or a change of policy, some free blocks are on no list for a while. */
static inline bool lists_are_complete(const struct kalloc_heap *heap)
{
	return !heap->relisting;
}

/* Blocks that go to callers and come back. */

static inline bool could_be_block(const struct kalloc_chunk *chunk, const void *p)
{
	return p >= chunk->first && p < READ_ONCE(chunk->end) &&
	       IS_ALIGNED((unsigned long)p, BLOCK_ALIGN);
}

/* The size of the live block at a caller's pointer @p, or 0. This needs no lock. */
static inline u32 size_if_live(struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block;

	if (!could_be_block(chunk, p))
		return 0;
	block = block_at(chunk, p);
	if (block.tag & (TAG_FREE | TAG_DEAD | TAG_PENDING) || !block_fits_chunk(block))
		return 0;
	return block_size(block);
}

/* Count a block that goes to a caller. */
static inline struct kalloc_grant grant(struct kalloc_heap *heap, void *p, u32 usable)
{
	heap_count_used(heap, usable, 1);
	return (struct kalloc_grant){ p, usable };
}

/* Count one that comes back. */
static inline u32 taken_back(struct kalloc_heap *heap, u32 usable)
{
	heap_count_used(heap, -(long)usable, -1);
	return usable;
}

#endif /* _KALLOC_BLOCK_H */
