// SPDX-License-Identifier: GPL-2.0
/* Parking chains in a depot and taking them out again. See depot.h. */
#include "depot.h"
#include "drain.h"

/* Swap @chain for the depot's, if exactly one of the two is empty. */
static bool exchange(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		     struct kalloc_chain *chain, struct kalloc_call *call)
{
	struct kalloc_depot *depot = depot_of(caches, heap);
	struct kalloc_chain *parked = &depot->chains[class];
	long blocks = 0;

	if (!kalloc_heap_lock(heap, call))
		return false;
	if (!chain->first != !parked->first) {
		blocks = (long)chain->count - parked->count;
		swap(*chain, *parked);
		chain->size = class_size(class);
		depot->blocks += blocks;
		depot->bytes += blocks * class_size(class);
		atomic_long_add(blocks * class_size(class), &caches->parked);
	}
	kalloc_heap_unlock(heap);
	return blocks;
}

/* Park @chain, which is not empty, if there is a place and the budget allows it. */
bool kalloc_depot_put(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		      struct kalloc_chain *chain, struct kalloc_call *call)
{
	size_t bytes = chain_bytes(chain);

	return !depot_has(caches, heap, class) &&
	       kalloc_depots_hold(caches) + bytes <= READ_ONCE(caches->budget) &&
	       exchange(caches, heap, class, chain, call);
}

/* Fill @chain, which is empty. */
bool kalloc_depot_take(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		       struct kalloc_chain *chain, struct kalloc_call *call)
{
	return depot_has(caches, heap, class) && exchange(caches, heap, class, chain, call);
}
