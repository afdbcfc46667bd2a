/* SPDX-License-Identifier: GPL-2.0 */
/* Growing, shrinking and flushing bins. The caller is inside the cache, or has closed it. */
#ifndef _KALLOC_BIN_H
#define _KALLOC_BIN_H

#include "cache.h"

/* While a cache is full, only one in so many bins that ask for room makes another give some up. */
#define RESTING_EVENTS	8

/* Preemption is off. */
void kalloc_bin_flush(struct kalloc_caches *caches, struct kalloc_bin *bin, unsigned int class, u32 n,
		      bool may_park, struct kalloc_call *call);
void kalloc_bin_shrink(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		       u32 limit, bool may_park, struct kalloc_call *call);
bool kalloc_bin_grow(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		     struct kalloc_call *call);

/* A bin has run empty or full. A cache that has no room to give rests for a while. */
static __always_inline void bin_adapt(struct kalloc_caches *caches, struct kalloc_cache *cache,
				  unsigned int class, struct kalloc_call *call)
{
	if (cache->rest && bin_limit(cache_bin(cache, class)))
		cache->rest--;
	else if (!kalloc_bin_grow(caches, cache, class, call))
		cache->rest = RESTING_EVENTS;
}

#endif /* _KALLOC_BIN_H */
