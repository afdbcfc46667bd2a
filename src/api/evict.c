// SPDX-License-Identifier: GPL-2.0
/*
 * Any number of tasks may be in the reclaim function at once, since no lock is held.
 * Each is on a list meanwhile, so that a call from within it does not lead there again.
 */
#include <linux/sched.h>

#include "evict.h"

struct evictor {
	struct list_head link;
	struct task_struct *task;
};

bool kalloc_is_evicting(struct kalloc_arena *arena)
{
	struct kalloc_waiters *waiters = &arena->waiters;
	struct evictor *evictor;
	bool found = false;

	if (!arena->reclaim)
		return false;
	mutex_lock(&waiters->mutex);
	list_for_each_entry(evictor, &waiters->evictors, link)
		found |= evictor->task == current;
	mutex_unlock(&waiters->mutex);
	return found;
}

/* Returns whether the owner says that it has freed something. */
bool kalloc_evict(struct kalloc_arena *arena, size_t bytes)
{
	struct kalloc_waiters *waiters = &arena->waiters;
	struct evictor self = { .task = current };
	size_t freed;

	if (!arena->reclaim || kalloc_is_evicting(arena))
		return false;
	mutex_lock(&waiters->mutex);
	list_add(&self.link, &waiters->evictors);
	mutex_unlock(&waiters->mutex);

	freed = arena->reclaim(arena, bytes, arena->data);

	mutex_lock(&waiters->mutex);
	list_del(&self.link);
	mutex_unlock(&waiters->mutex);
	cond_resched();
	return freed;
}
