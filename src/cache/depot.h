/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each heap has a depot, where one whole chain of each class can wait. That is how
 * blocks that one CPU frees get back to another that allocates them, without being
 * merged and cut again.
 */
#ifndef _KALLOC_DEPOT_H
#define _KALLOC_DEPOT_H

#include "cache.h"

/* It changes under its heap's lock, and only for a cache that is open or under the pool's mutex. */
struct kalloc_depot {
	size_t bytes, blocks;
	struct kalloc_chain chains[NR_CLASSES];
} ____cacheline_aligned_in_smp;

/* These take the heap's lock, and return whether they have moved a chain. */
bool kalloc_depot_put(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		      struct kalloc_chain *chain, struct kalloc_call *call);
bool kalloc_depot_take(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		       struct kalloc_chain *chain, struct kalloc_call *call);

static inline struct kalloc_depot *depot_of(struct kalloc_caches *caches,
					    const struct kalloc_heap *heap)
{
	return &caches->depots[heap->id - 1];
}

/* Without the heap's lock this is a hint. */
static inline bool depot_has(struct kalloc_caches *caches, const struct kalloc_heap *heap,
			     unsigned int class)
{
	return data_race(depot_of(caches, heap)->chains[class].first); /* see above */
}

#endif /* _KALLOC_DEPOT_H */
