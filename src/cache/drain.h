/* SPDX-License-Identifier: GPL-2.0 */
/* All of an arena's caches together: setting them up, counting them and emptying them. */
#ifndef _KALLOC_DRAIN_H
#define _KALLOC_DRAIN_H

#include "cache.h"

/* An isolated CPU is interrupted only if a caller needs the memory. */
enum kalloc_reach { ALL_CPUS, UNISOLATED_CPUS };

int kalloc_caches_init(struct kalloc_caches *caches, struct kalloc_pool *pool);
void kalloc_caches_exit(struct kalloc_caches *caches);

/* Any context. On a busy arena these are estimates. */
size_t kalloc_caches_metadata(const struct kalloc_caches *caches);
void kalloc_caches_sum(struct kalloc_caches *caches, struct kalloc_cache_sums *sums);
size_t kalloc_caches_may_hold(struct kalloc_caches *caches);

/* A cache that is drained during a pause stays closed until every pause has ended. */
void kalloc_caches_pause(struct kalloc_caches *caches);
void kalloc_caches_resume(struct kalloc_caches *caches);

/* These need the pool's mutex. */
void kalloc_depots_empty(struct kalloc_caches *caches);
void kalloc_caches_drain(struct kalloc_caches *caches, enum kalloc_reach reach);
void kalloc_caches_drain_dead(struct kalloc_caches *caches, unsigned int cpu);
void kalloc_caches_redraw(struct kalloc_caches *caches, enum kalloc_reach reach);
void kalloc_caches_recover(struct kalloc_caches *caches);
int kalloc_caches_check(struct kalloc_caches *caches);
void kalloc_caches_forget(struct kalloc_caches *caches);

static inline size_t kalloc_depots_hold(struct kalloc_caches *caches)
{
	return atomic_long_read(&caches->parked);
}

#endif /* _KALLOC_DRAIN_H */
