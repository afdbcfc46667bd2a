/* SPDX-License-Identifier: GPL-2.0 */
/* An arena: a pool, the caches in front of it, and what it may grow to. */
#ifndef _KALLOC_ARENA_H
#define _KALLOC_ARENA_H

#include <linux/list.h>
#include <linux/workqueue.h>

#include "cache.h"
#include "pool.h"

struct kalloc_arena {
	/* The sizes below these have a fast path: see paths.c. */
	size_t plain_bound, class_bound, large_bound, padded_bound;
	struct kalloc_caches caches;
	struct kalloc_guard *guard;	/* with KALLOC_DEBUG or KALLOC_TRACK */
	u32 guard_bytes;		/* that it adds to each block */
	bool fast_frees;
	bool injecting;
	bool used_rcu;
	bool dying;
	int node;
	size_t reserve;
	const struct kalloc_policy *policy;

	struct kalloc_pool pool;

	atomic_t deferred;		/* the ref of the last free that an NMI put off */
	atomic_t wanted;		/* the chunk size that a failed atomic call needed */
	atomic_t fail_nth, fail_every, calls;
	atomic64_t failures, busy_failures;
	struct ratelimit_state failure_limit;
	struct work_struct work;
	struct list_head link;
	struct dentry *dir;
	struct rcu_head rcu;
};

/* All arenas, the default one first. Nothing is allocated under the mutex: see grow.c. */
extern struct list_head kalloc_arenas;
extern struct mutex kalloc_arenas_mutex;

static inline struct kalloc_arena *arena_of(struct kalloc_pool *pool)
{
	return container_of(pool, struct kalloc_arena, pool);
}

int kalloc_arenas_init(const struct kalloc_config *default_config);
void kalloc_arenas_exit(void);

#endif /* _KALLOC_ARENA_H */
