/* SPDX-License-Identifier: GPL-2.0 */
/* Where an arena's memory comes from and goes back to. */
#ifndef _KALLOC_SUPPLY_H
#define _KALLOC_SUPPLY_H

#include "chunk.h"

/**
 * struct kalloc_supply - one arena's dealings with the page allocator
 * @node: the node that all pages must come from, or NUMA_NO_NODE
 * @easy: the largest size that is worth asking for in hope
 * @stray_kfrees: the calls of kfree() on its pages that have been found and not yet reported
 */
struct kalloc_supply {
	int node;
	size_t easy;
	atomic_long_t stray_kfrees;
};

/**
 * struct kalloc_order - a request for contiguous memory; all sizes are whole pages
 * @want: the size to try for
 * @need: the least that will do
 * @gfp: how hard to try for @need
 * @node: the node to prefer, or NUMA_NO_NODE for the caller's
 * @reserve: it is for the reserve, so @want is worth compacting memory for
 */
struct kalloc_order {
	size_t want, need;
	gfp_t gfp;
	int node;
	bool reserve;
};

void kalloc_supply_init(struct kalloc_supply *supply, int node);
void *kalloc_supply_take(struct kalloc_supply *supply, const struct kalloc_order *order,
			 size_t *size, int *node);
void kalloc_supply_give(struct kalloc_supply *supply, void *start, void *end);
void kalloc_supply_audit(struct kalloc_supply *supply, void *start, void *end);
gfp_t kalloc_gfp_for_growth(gfp_t gfp);

#endif /* _KALLOC_SUPPLY_H */
