/* SPDX-License-Identifier: GPL-2.0 */
/* The default policy: runs for small sizes, the O(1) heap for the rest, and batches for caches. */
#ifndef _KALLOC_SLAB_H
#define _KALLOC_SLAB_H

#include "chain.h"
#include "heap.h"

#define SMALL_ARENA	SZ_512K
#define MANY_BLOCKS	512

void *kalloc_slab_take_slot(struct kalloc_pool *pool, u32 size);
u32 kalloc_slab_put_slot(struct kalloc_pool *pool, unsigned int class, void *p);
u32 kalloc_slab_fill(struct kalloc_pool *pool, u32 size, u32 align, void **head, u32 want,
		     u32 most);
u32 kalloc_slab_flush(struct kalloc_pool *pool, u32 size, void **head, u32 most, int effort);

static __always_inline u32 slab_roundup(const struct kalloc_pool *pool, u32 size)
{
	size = ALIGN(size, pool->align);
	return size <= CLASS_MAX ? ALIGN(class_size(class_of(size)), pool->align) : size;
}

/*
 * The size to ask for so that blocks in a row all have @align: slots or, if @cached in
 * an arena of the default alignment, heap blocks. Padding of use to others is not taken.
 */
static __always_inline size_t slab_aligned_size(size_t size, size_t align, bool cached)
{
	size_t padded = ALIGN(size, align);

	if (padded <= RUN_MAX)
		return max(padded, size);
	if (!cached)
		return size;
	padded = ALIGN(size + BLOCK_ALIGN, align) - BLOCK_ALIGN;
	return padded - size <= size / 2 + RUN_MAX && padded <= CLASS_MAX ? padded : size;
}

/* Whether there can be slots of @size, which is rounded up, and they all have @align. */
static __always_inline bool slots_suit(u32 size, u32 align)
{
	return size <= SLOT_MAX && IS_ALIGNED(size + KALLOC_SLOT_GAP, align);
}

/* A run for each small class would be much of a small arena, so it waits for many blocks. */
static __always_inline bool slab_always_runs(const struct kalloc_pool *pool, u32 size)
{
	return size <= RUN_MAX &&
	       (READ_ONCE(pool->limit) >= SMALL_ARENA || pool->now.used_blocks >= MANY_BLOCKS);
}

/* Whether a request goes to the runs, in whatever numbers it comes. */
static __always_inline bool slab_has_slots(const struct kalloc_pool *pool, u32 size, u32 align)
{
	return slots_suit(size, align) &&
	       (slab_always_runs(pool, size) || pool->now.partial[class_of(size)]);
}

/* Whether kalloc_slab_fill() can cut heap blocks of @size in a row that all have @align. */
static __always_inline bool slab_has_rows(const struct kalloc_pool *pool, u32 size, u32 align)
{
	return IS_ALIGNED(size + pool->overhead, align);
}

/* Whether the block @p, of @size, is a slot. Needs preemption off. */
static __always_inline bool slab_is_slot(const void *p, u32 size)
{
	return size <= SLOT_MAX && pagemap_label(p);
}

static __always_inline u32 slab_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p)
{
	unsigned long class = pagemap_label(p);
	u32 size;

	if (class)
		size = class_has_slot(class, p) ? class_size(class) : 0;
	else
		size = heap_usable(pool, chunk, p);
	return size >= CLASS_MIN && !chain_holds(p) ? size : 0;
}

static __always_inline void *slab_take_block(struct kalloc_pool *pool, u32 size, u32 align)
{
	u32 block = size + pool->overhead;
	void *p = likely(align == pool->align) ? kalloc_heap_cut(pool, block, 1).p :
						 kalloc_heap_find(pool, block, align).p;

	if (likely(p))
		node_unlink(p);
	return p;
}

/* A small block for which no run can be made comes from the heap like any other. */
static __always_inline struct kalloc_grant slab_alloc(struct kalloc_pool *pool, u32 size, u32 align)
{
	void *p = slab_has_slots(pool, size, align) ? kalloc_slab_take_slot(pool, size) : NULL;

	return (struct kalloc_grant){ p ?: slab_take_block(pool, size, align), size };
}

static __always_inline u32 slab_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	unsigned int class = pagemap_label(p);

	return class ? kalloc_slab_put_slot(pool, class, p) : heap_put(pool, chunk, p);
}

#endif /* _KALLOC_SLAB_H */
