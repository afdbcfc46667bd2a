/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The boundary-tag heap. Its blocks follow each other without gaps:
 *
 *   +-----+---------+-----+------+------+-----+--------+-----+---------+--
 *   | tag | payload | tag | next | prev | ... | footer | tag | payload | ...
 *   +-----+---------+-----+------+------+-----+--------+-----+---------+--
 *   '- used block -''----------- free block -----------'
 *
 * Only a free block needs a footer: TAG_PREV_FREE in the next tag says that it is
 * there. So a free merges with both neighbours in constant time.
 *
 * Where a frame starts, the heap may end: the next frame can be another heap's or
 * a hole. There TAG_PREV_FREE is kept as ENDS_FREE with the frame before, and
 * heap_block() makes up a used block of size 0 if there is no next one. So the
 * edges of a heap are no special case for the code that splits and merges.
 *
 * All of this needs the heap's lock. Sizes are those of whole blocks.
 */
#ifndef _KALLOC_HEAP_H
#define _KALLOC_HEAP_H

#include "pool.h"

/**
 * struct kalloc_index - hooks for a policy that keeps track of free blocks its own way
 * @add: a block has become free
 * @remove: it is about to be used or merged
 * @merged: the block at @gone has become part of the one at @into
 * @dropped: the lists are gone, and what was a block may cease to be one
 */
struct kalloc_index {
	void (*add)(struct kalloc_heap *heap, struct kalloc_block block);
	void (*remove)(struct kalloc_heap *heap, struct kalloc_block block);
	void (*merged)(struct kalloc_heap *heap, void *gone, void *into);
	void (*dropped)(struct kalloc_heap *heap);
};

void *kalloc_heap_carve(struct kalloc_heap *heap, const struct kalloc_block *block, void *at,
			u32 *size);
void kalloc_heap_release(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p, u32 tag);
void kalloc_heap_release_alone(struct kalloc_heap *heap, struct kalloc_block block);
void kalloc_heap_relist(struct kalloc_heap *heap, struct kalloc_block block);
bool kalloc_heap_widen(struct kalloc_heap *heap, struct kalloc_block *block, u32 *size,
		       u32 align);
u32 kalloc_heap_narrow(struct kalloc_heap *heap, struct kalloc_block block, u32 size);

void kalloc_heap_add_frames(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			    void *end);
bool kalloc_heap_take_frames(struct kalloc_heap *heap, const struct kalloc_block *block,
			     void *start, void *end);
bool kalloc_heap_is_empty(struct kalloc_heap *heap, struct kalloc_chunk *chunk);
void kalloc_heap_remove_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk);

const char *kalloc_heap_inspect(struct kalloc_heap *heap, struct kalloc_block block,
				struct kalloc_info *info);
void kalloc_describe(const struct kalloc_pool *pool, struct kalloc_block block,
		     struct kalloc_info *info);

u32 kalloc_edge_tag(const struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p);
void __cold kalloc_heap_damaged(struct kalloc_heap *heap, const char *what, const void *at);
void kalloc_heap_drop_lists(struct kalloc_heap *heap);

/* Whether the byte at @p, which may be just outside @chunk, is in one of the heap's frames. */
static __always_inline bool heap_owns(const struct kalloc_heap *heap,
				      const struct kalloc_chunk *chunk, const void *p)
{
	return (size_t)(p - chunk->base) < chunk->size && chunk_owner(chunk, p) == heap->id;
}

/* The block at @p, where another one of the heap's ends or the heap begins. */
static __always_inline struct kalloc_block heap_block(const struct kalloc_heap *heap,
						      struct kalloc_chunk *chunk, void *p)
{
	u32 tag = unlikely(starts_frame(p)) ? kalloc_edge_tag(heap, chunk, p) : tag_read(chunk, p);

	return (struct kalloc_block){ chunk, p, tag };
}

static __always_inline struct kalloc_block block_after(const struct kalloc_heap *heap,
						       struct kalloc_block block)
{
	return heap_block(heap, block.chunk, block_end(block));
}

static inline void set_ends_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p,
				 bool free)
{
	if (heap_owns(heap, chunk, p - 1))
		WRITE_ONCE(*owner_byte(chunk, p - 1), heap->id | (free ? ENDS_FREE : 0));
}

static __always_inline void heap_write_tag(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					   void *p, u32 tag)
{
	if (unlikely(starts_frame(p))) {
		set_ends_free(heap, chunk, p, tag & TAG_PREV_FREE);
		tag &= ~TAG_PREV_FREE;
	}
	tag_write(chunk, p, tag);
}

/* Tell the block at @p that the one before has become free, or has ceased to be. */
static __always_inline void set_prev_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					  void *p, bool free)
{
	int delta = free ? TAG_PREV_FREE : -TAG_PREV_FREE;

	if (unlikely(starts_frame(p)))
		set_ends_free(heap, chunk, p, free);
	else if (unlikely(heap->index))
		tag_adjust_atomic(p, delta);
	else
		tag_adjust(p, delta);
}

/* Whether the block has a size that ends inside the heap. */
static __always_inline bool block_sane(const struct kalloc_heap *heap, struct kalloc_block block)
{
	return block_fits_chunk(block) &&
	       likely(chunk_owner(block.chunk,
				  min(block_end(block), chunk_limit(block.chunk)) - 1) == heap->id);
}

/* Whether this is the block that heap_block() makes up where the heap ends. */
static __always_inline bool block_is_edge(const struct kalloc_heap *heap, struct kalloc_block block)
{
	return block.p >= block.chunk->end ||
	       (starts_frame(block.p) && !heap_owns(heap, block.chunk, block.p));
}

static __always_inline bool block_is_free(const struct kalloc_heap *heap, struct kalloc_block block)
{
	return likely(block.tag & TAG_FREE) && block_sane(heap, block);
}

/* This is too large a size for any block, so a footer and a tag never pass for each other. */
#define FOOTER_MARK	((u32)BIT(30))

/* A footer is the block's size and TAG_FREE again, just before the header of the block at @next. */
static __always_inline u32 footer_read(const struct kalloc_heap *heap, struct kalloc_chunk *chunk,
				       const void *next)
{
	u32 word = tag_read(chunk, next - heap->pool->header);

	/* A free block that is nothing but a header has its tag for a footer. */
	return word == (BLOCK_ALIGN | TAG_FREE) ? word : word ^ FOOTER_MARK;
}

static __always_inline void footer_write(const struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					 void *next, u32 tag)
{
	tag_write(chunk, next - heap->pool->header, tag ^ FOOTER_MARK);
}

static __always_inline bool footer_agrees(const struct kalloc_heap *heap, struct kalloc_block block)
{
	return footer_read(heap, block.chunk, block_end(block)) == (block_size(block) | TAG_FREE);
}

/* The lowest aligned address in @block that leaves either nothing or a whole block in front. */
static __always_inline void *fit_start(const struct kalloc_heap *heap, struct kalloc_block block,
				       u32 align)
{
	if (IS_ALIGNED((unsigned long)block.p, align))
		return block.p;
	return PTR_ALIGN(block.p + heap->pool->min_block, align);
}

/* The bytes of the whole pages from @start to @end. */
static __always_inline size_t whole_pages(const void *start, const void *end)
{
	return max((long)(ALIGN_DOWN((unsigned long)end, PAGE_SIZE) -
			  ALIGN((unsigned long)start, PAGE_SIZE)), 0L);
}

/*
 * The block at @gone has become part of the one at @into. Its tag is wiped, so
 * that a second free finds no block, and whatever pointed at it moves back.
 */
static __always_inline void heap_note_merge(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					    void *gone, void *into)
{
	tag_write(chunk, gone, 0);
	if (unlikely(heap->cursor == gone))
		heap->cursor = into;
	if (unlikely(heap->index))
		heap->index->merged(heap, gone, into);
	heap->merges++;
}

#endif /* _KALLOC_HEAP_H */
