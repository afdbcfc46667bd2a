/* SPDX-License-Identifier: GPL-2.0 */
/* A quick look at all of an arena's heaps, for callers that have to judge how it is doing. */
#ifndef _KALLOC_SUMS_H
#define _KALLOC_SUMS_H

#include "arena.h"

/* Cached blocks count as used, and only blocks that pass no cache count in @allocs. */
struct kalloc_heap_sums {
	size_t free_bytes, used_bytes;
	u64 allocs;
};

static inline struct kalloc_heap_sums heap_sums(const struct kalloc_arena *arena)
{
	struct kalloc_heap_sums sums = {};
	const struct kalloc_heap *heap;
	unsigned int i;

	for_each_heap(heap, i, &arena->pool) {
		sums.free_bytes += data_race(heap->free_bytes); /* On a busy arena, an estimate. */
		sums.used_bytes += data_race(heap->used_bytes); /* likewise */
		sums.allocs += data_race(heap->allocs); /* likewise */
	}
	return sums;
}

#endif /* _KALLOC_SUMS_H */
