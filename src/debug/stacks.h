/* SPDX-License-Identifier: GPL-2.0 */
/* The call stack of each block that was allocated since an admin turned tracking on. */
#ifndef _KALLOC_STACKS_H
#define _KALLOC_STACKS_H

#include "debugfs.h"

#define STACK_DEPTH	12
#define NR_STACKS	4096U

/* It is complete once @depth is set, and never changes after that. */
struct kalloc_stack {
	unsigned long hash;
	unsigned int depth;
	unsigned long frames[STACK_DEPTH];
};

/* @stack is 1 plus an index, or 0 while the record is being written or wiped. */
struct kalloc_record {
	const void *p;
	unsigned int stack;
};

/**
 * struct kalloc_stacks - two hash tables outside the arena, which need no lock
 * @nr_records: a power of two
 * @records: a record for each live block
 * @no_record: allocations that found no place in @records
 * @no_stack: those that found none in @stacks
 * @no_unwind: those that are recorded with their caller alone
 * @stacks: each call stack that has been seen
 */
struct kalloc_stacks {
	unsigned int nr_records;
	struct kalloc_record *records;
	atomic_long_t no_record, no_stack, no_unwind;
	struct kalloc_stack stacks[NR_STACKS];
};

/* These may sleep, and take the pool's mutex. */
int kalloc_stacks_start(struct kalloc_view *view, size_t blocks);
void kalloc_stacks_stop(struct kalloc_view *view);

/* These need the pool's mutex. */
void kalloc_stacks_clear(struct kalloc_view *view);

static inline struct kalloc_stacks *stacks_of(const struct kalloc_view *view)
{
	return rcu_dereference_protected(view->stacks, lockdep_is_held(&view->pool->mutex));
}

/* Any context. */
void __cold kalloc_stacks_add(struct kalloc_view *view, const void *p, unsigned long caller);
void __cold kalloc_stacks_remove(struct kalloc_view *view, const void *p);

/* The caches are closed while stacks are tracked, so only the slow paths need these two. */
static __always_inline void track_block(struct kalloc_view *view, const void *p,
					unsigned long caller)
{
	if (unlikely(rcu_access_pointer(view->stacks)))
		kalloc_stacks_add(view, p, caller);
}

static __always_inline void untrack_block(struct kalloc_view *view, const void *p)
{
	if (unlikely(rcu_access_pointer(view->stacks)))
		kalloc_stacks_remove(view, p);
}

#endif /* _KALLOC_STACKS_H */
