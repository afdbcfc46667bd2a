/* SPDX-License-Identifier: GPL-2.0 */
/* How much of an arena may lie in its caches. */
#ifndef _KALLOC_BUDGET_H
#define _KALLOC_BUDGET_H

#include "cache.h"

/* Any context. */
void kalloc_adjust_limit(struct kalloc_caches *caches, struct kalloc_cache *cache, long need,
			 struct kalloc_call *call);
void kalloc_enforce_budget(struct kalloc_caches *caches, size_t size, bool may_block);

/* A negative number of @bytes lowers it. */
static inline void cache_raise_limit(struct kalloc_caches *caches, struct kalloc_cache *cache,
				     long bytes)
{
	cache->limit += bytes;
	cache->room += bytes;
	atomic_long_add(bytes, &caches->bytes);
}

#endif /* _KALLOC_BUDGET_H */
