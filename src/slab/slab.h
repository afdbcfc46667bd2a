/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The default policy. Every block comes from the boundary-tag heap with the O(1)
 * index, either directly or as a slot of a run, which is a heap block itself.
 * Blocks of a class go out and come back in batches, for the caches.
 */
#ifndef _KALLOC_SLAB_H
#define _KALLOC_SLAB_H

#include "../heap/index.h"
#include "state.h"

/**
 * struct kalloc_slab - a heap of the default policy
 * @heap: the heap
 * @has_partial: the classes that have a run with a free slot
 * @partial: the ref of the first such run of each
 * @taken: the bytes that each class has taken from the heap, as runs or as blocks
 */
struct kalloc_slab {
	struct kalloc_heap heap;
	DECLARE_BITMAP(has_partial, NR_CLASSES);
	u32 partial[NR_CLASSES];
	u32 taken[NR_CLASSES];
};

extern const struct kalloc_ops kalloc_slab_ops;

/* These need the heap's lock, and count what they take or return as used or not. */
u32 kalloc_slab_take(struct kalloc_heap *heap, unsigned int class, u32 align,
		     struct kalloc_entry *entries, u32 want);
u32 kalloc_slab_put(struct kalloc_heap *heap, u32 usable, const struct kalloc_entry *entries,
		    u32 n);
struct kalloc_grant kalloc_slab_alloc_larger(struct kalloc_heap *heap, u32 size, u32 align);
void kalloc_slab_free_cached(struct kalloc_heap *heap, struct kalloc_block block);

/* The members of kalloc_slab_ops that are worth calling directly. */
struct kalloc_grant kalloc_slab_alloc(struct kalloc_heap *heap, u32 size, u32 align);
u32 kalloc_slab_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p);

static __always_inline struct kalloc_slab *slab_of(struct kalloc_heap *heap)
{
	return container_of(heap, struct kalloc_slab, heap);
}

/* Guess without the lock whether a heap can serve a request. A wrong guess only costs time. */
static __always_inline bool slab_may_serve(struct kalloc_heap *heap, u32 size)
{
	u32 header = IS_ALIGNED(size, FRAME_BYTES) ? 0 : HEADER_BYTES;

	return lists_reach(&heap->lists.nonempty, index_list(size + header)) ||
	       (size <= CLASS_MAX && test_bit(class_of(size), slab_of(heap)->has_partial));
}

/* Guess whether a search is sure to succeed. */
static __always_inline bool slab_will_serve(struct kalloc_heap *heap, u32 size, u32 align)
{
	return lists_reach(&heap->lists.nonempty, index_list(size + align + BLOCK_MIN) + 1) ||
	       (size <= CLASS_MAX && IS_ALIGNED(size + SLOT_GAP, align) &&
		test_bit(class_of(size), slab_of(heap)->has_partial));
}

/*
 * Whether a call should lock @heap and search it. One that is short of time does so if the
 * search is sure to succeed, or is its first, so that it is not refused in an arena with room.
 */
static __always_inline bool slab_is_worth_a_search(struct kalloc_heap *heap, u32 size, u32 align,
						   const struct kalloc_call *call)
{
	if (!slab_may_serve(heap, size))
		return false;
	if (call->patient || (call->effort > 2 * EFFORT_LOOK && call->searched != heap->id))
		return true;
	return has_time_to_finish(call) && (!call->searched || slab_will_serve(heap, size, align));
}

/* Guess whether it has a slot of a larger class. */
static __always_inline bool slab_may_serve_larger(struct kalloc_heap *heap, u32 size)
{
	unsigned long *has_partial = slab_of(heap)->has_partial;

	/* A race does no harm to a guess. */
	return data_race(find_next_bit(has_partial, NR_CLASSES, class_of(size))) < NR_CLASSES;
}

static __always_inline bool is_slab(const struct kalloc_pool *pool)
{
	return !IS_ENABLED(CONFIG_KALLOC_TEXTBOOK) || likely(pool->ops == &kalloc_slab_ops);
}

static __always_inline u32 slab_round(const struct kalloc_pool *pool, u32 size)
{
	size = ALIGN(size, pool->align);
	return size <= CLASS_MAX ? class_size(class_of(size)) : size;
}

/*
 * A request for more than the arena's alignment is padded to a multiple of it, unless
 * that is wasteful. Slots and whole pages of that size are then aligned by nature.
 */
static __always_inline size_t slab_pad(size_t size, size_t align)
{
	size_t padded = ALIGN(size, align);

	return padded <= CLASS_MAX && padded <= 2 * size + 128 ? padded : size;
}

#endif /* _KALLOC_SLAB_H */
