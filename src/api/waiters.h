/* SPDX-License-Identifier: GPL-2.0 */
/* What an arena keeps about the callers that wait for room in it. */
#ifndef _KALLOC_WAITERS_H
#define _KALLOC_WAITERS_H

#include <linux/atomic.h>
#include <linux/list.h>
#include <linux/mutex.h>

struct kalloc_request;

/**
 * struct kalloc_savings - freed blocks that are held back for the first waiter; see savings.c
 * @only: while they are being spent, the one request that the heaps serve
 * @on: frees are being held back
 * @refuses: calls that may block are refused meanwhile, rather than delayed
 * @round: odd from when saving starts until all is spent
 * @bytes: what is held back
 */
struct kalloc_savings {
	const struct kalloc_request *only;
	bool on, refuses;
	unsigned int round;
	atomic_long_t bytes;
};

/**
 * struct kalloc_waiters - the callers of kalloc_wait() and of the arena's reclaim function
 * @first: the task at the head of @queue, or NULL
 * @savings: what is being saved for it
 * @news: there may be more room than when it last looked
 * @looking: how many waiters are looking for a block now
 * @halts: while there is one, no waiter starts to look
 * @mutex: over the lists. Nothing is allocated under it.
 * @queue: the waiters, in the order in which they came
 * @evictors: the tasks that are in the reclaim function
 */
struct kalloc_waiters {
	struct task_struct *first;
	struct kalloc_savings savings;
	atomic_t news, looking, halts;
	struct mutex mutex;	/* see above */
	struct list_head queue, evictors;
};

#endif /* _KALLOC_WAITERS_H */
