/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each heap has a depot, where a batch from a full bin can wait as it is for an
 * empty bin of any CPU. That spares merging the blocks and cutting them again, and
 * it is how blocks that one CPU frees get back to another that allocates them.
 *
 * A batch's entries are copied into the last of its blocks or, if that is too small,
 * into one more that is taken for the purpose. A caller can overwrite that, so
 * whatever leads to a batch has its checksum.
 *
 *   depot: | batch, sum | --> | batch, sum | n | entries ... | --> ...
 */
#ifndef _KALLOC_DEPOT_H
#define _KALLOC_DEPOT_H

#include "cache.h"

struct kalloc_batch_link {
	struct kalloc_batch *batch;
	u32 sum, count;
};

/* It is under its heap's lock. */
struct kalloc_depot {
	size_t bytes, blocks, told_bytes;
	struct kalloc_batch_link top[NR_CLASSES];
} ____cacheline_aligned_in_smp;

/* These need the heap's lock. */
bool kalloc_depot_put(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		     const struct kalloc_entry *entries, u32 n);
u32 kalloc_depot_take(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		      struct kalloc_entry *entries, u32 room);

/* This takes it. */
void *kalloc_depot_find_damage(struct kalloc_caches *caches, struct kalloc_heap *heap,
			       unsigned int class);

static inline struct kalloc_depot *depot_of(struct kalloc_caches *caches,
					    const struct kalloc_heap *heap)
{
	return &caches->depots[heap->id - 1];
}

#endif /* _KALLOC_DEPOT_H */
