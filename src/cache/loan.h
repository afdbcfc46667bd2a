/* SPDX-License-Identifier: GPL-2.0 */
/*
 * CPUs that share a heap would share its lock. So only the first CPU of a node fills
 * its cache from the node's main heap. The others each have a heap that borrows
 * frames from the main one, and repays what it no longer needs.
 *
 * One more such heap, the spare, is kept stocked for callers that are turned away
 * from a lock because they have interrupted its holder.
 *
 *   heaps:  | a main one for each node | the spare | the CPUs' own, node by node ... |
 */
#ifndef _KALLOC_LOAN_H
#define _KALLOC_LOAN_H

#include "../heap/pool.h"

unsigned int kalloc_heaps_wanted(unsigned int nr_nodes, size_t limit, bool cached);
struct kalloc_heap *kalloc_home_heap(struct kalloc_pool *pool, unsigned int node,
				     unsigned int ticket);

/* Any context, with no heap locked by this call. A nested caller makes no loan. */
bool kalloc_loan_borrow(struct kalloc_heap *heap, struct kalloc_heap *main,
			struct kalloc_call *call);
void __kalloc_loan_repay_surplus(struct kalloc_heap *heap, struct kalloc_call *call);
bool kalloc_spare_is_low(struct kalloc_pool *pool, size_t size);
void kalloc_spare_stock(struct kalloc_pool *pool, size_t size);

/* This needs the pool's mutex. */
void kalloc_loans_recall(struct kalloc_pool *pool, bool with_spare);

static inline struct kalloc_heap *spare_heap(const struct kalloc_pool *pool)
{
	return pool->heaps[pool->nr_nodes];
}

/* The spare keeps what it has until the arena needs it. */
static __always_inline void kalloc_loan_repay_surplus(struct kalloc_heap *heap,
						      struct kalloc_call *call)
{
	if (unlikely(heap->id > heap->pool->nr_nodes + 1))
		__kalloc_loan_repay_surplus(heap, call);
}

#endif /* _KALLOC_LOAN_H */
