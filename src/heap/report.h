/* SPDX-License-Identifier: GPL-2.0 */
/* Log lines about callers' bugs and failed calls, from any context. */
#ifndef _KALLOC_REPORT_H
#define _KALLOC_REPORT_H

#include "pool.h"

/**
 * struct kalloc_report - what one log line will say
 * @print: prints the line
 * @what: the bug, or the cause of a failure
 * @caller: who made the call
 * @at: where the bug was met
 * @owner: who allocated the block there, if that is known
 * @size: what a failed call asked for
 * @largest: the arena's largest free block then
 * @free: its free bytes
 * @held: its size
 * @limit: its limit
 */
struct kalloc_report {
	void (*print)(const struct kalloc_report *report, const char *arena);
	const char *what;
	unsigned long caller;
	const void *at;
	unsigned long owner;
	size_t size, largest, free, held, limit;
};

#define REPORT_BYTES	512

void kalloc_ratelimit_init(struct ratelimit_state *limit);
void kalloc_reports_exit(void);

/* Any context, under any lock. */
void kalloc_report(struct kalloc_pool *pool, const struct kalloc_report *report);
void __cold kalloc_report_bug_of(struct kalloc_pool *pool, const char *what, const void *at,
				 unsigned long owner, unsigned long caller);

/* Print what has been reported so far. May sleep. */
void kalloc_reports_flush(void);

static inline void kalloc_report_bug(struct kalloc_pool *pool, const char *what, const void *at,
				     unsigned long caller)
{
	kalloc_report_bug_of(pool, what, at, 0, caller);
}

/* The holder of the heap's lock has met a caller's bug. */
static inline void heap_report_bug(struct kalloc_heap *heap, const char *what, const void *at)
{
	heap_spend(heap, EFFORT_BLOCK);
	kalloc_report_bug(heap->pool, what, at, heap->call->caller);
}

#endif /* _KALLOC_REPORT_H */
