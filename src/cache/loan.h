/* SPDX-License-Identifier: GPL-2.0 */
/*
 * CPUs that share a heap would share its lock. So only the first CPU of a node fills
 * its cache from the node's main heap. The others each have a heap that borrows
 * frames from the main one, and repays what it no longer needs.
 *
 * One more such heap, the spare, is kept stocked for callers that are turned away
 * from a lock because they have interrupted its holder. The first of them cannot ask
 * in time, so the stock is set aside as soon as the arena is used. It goes back bit
 * by bit as the main heap runs short, and merges with the block that it was cut from.
 *
 *   heaps:  | a main one for each node | the spare | the CPUs' own, node by node ... |
 */
#ifndef _KALLOC_LOAN_H
#define _KALLOC_LOAN_H

#include "../pages/region.h"
#include "../slab/slab.h"

/* A free block of this size is sure to have a whole frame, which is what a loan can move. */
#define SPARE_MIN	(2 * FRAME_BYTES)

unsigned int kalloc_heaps_wanted(unsigned int nr_nodes, size_t limit, bool cached);
struct kalloc_heap *kalloc_home_heap(struct kalloc_pool *pool, unsigned int node,
				     unsigned int ticket);

/* Any context, with no heap locked by this call. A nested caller makes no loan. */
bool kalloc_loan_borrow(struct kalloc_heap *heap, struct kalloc_heap *main,
			struct kalloc_call *call);
void __kalloc_loan_repay_surplus(struct kalloc_heap *heap, struct kalloc_call *call);
void __kalloc_spare_set_aside(struct kalloc_heap *main, u32 need, struct kalloc_call *call);
void __kalloc_spare_take_back(struct kalloc_heap *main, u32 size, u32 align, u32 need,
			      struct kalloc_call *call);
bool kalloc_spare_is_low(struct kalloc_pool *pool, size_t size);
void kalloc_spare_stock(struct kalloc_pool *pool, size_t size);

/* These need the pool's mutex. */
void kalloc_loans_grant(struct kalloc_pool *pool);
void kalloc_loans_recall(struct kalloc_pool *pool, bool with_spare);

static inline struct kalloc_heap *spare_heap(const struct kalloc_pool *pool)
{
	return pool->heaps[pool->nr_nodes];
}

static inline unsigned long trips_to(const struct kalloc_heap *heap)
{
	return data_race(heap->locks); /* It only paces the loans. */
}

/* A call is about to look for a block, and @main is its node's heap. Once for each call. */
static __always_inline void kalloc_spare_balance(struct kalloc_heap *main, u32 size, u32 align,
						 bool may_take, struct kalloc_call *call)
{
	/* A block may have to start where a frame or a region does. */
	u32 need = size + max(align, min_t(u32, size, REGION_BYTES));

	if (lists_last(&spare_heap(main->pool)->lists.nonempty) < index_list(SPARE_MIN)) {
		if ((long)(trips_to(main) - READ_ONCE(main->spare_due)) >= 0)
			__kalloc_spare_set_aside(main, need, call);
	} else if (unlikely(lists_last(&main->lists.nonempty) <= index_list(need)) && may_take) {
		__kalloc_spare_take_back(main, size, align, need, call);
	}
}

/* The spare keeps what it has until the arena needs it. */
static __always_inline void kalloc_loan_repay_surplus(struct kalloc_heap *heap,
						      struct kalloc_call *call)
{
	if (unlikely(heap->id > heap->pool->nr_nodes + 1))
		__kalloc_loan_repay_surplus(heap, call);
}

#endif /* _KALLOC_LOAN_H */
