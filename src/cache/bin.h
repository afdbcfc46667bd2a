/* SPDX-License-Identifier: GPL-2.0 */
/* Filling bins and making room in them. The caller is inside the cache, or has closed it. */
#ifndef _KALLOC_BIN_H
#define _KALLOC_BIN_H

#include "cache.h"

/* A flush is not begun with less effort than this, which merges one block. */
#define EFFORT_FLUSH	(EFFORT_LOCK + 2 * EFFORT_LOOK + EFFORT_BLOCK)

/* A spill has the time to find one block and merge it. */
#define EFFORT_SPILL	(EFFORT_FLUSH + 2 * EFFORT_LOOK)

/* Preemption is off. */
void __cold kalloc_chain_drop(struct kalloc_pool *pool, struct kalloc_chain *chain,
			      struct kalloc_call *call);
void kalloc_chain_flush(struct kalloc_pool *pool, struct kalloc_chain *chain, u32 keep,
			struct kalloc_call *call);
void *kalloc_bin_refill(struct kalloc_caches *caches, struct kalloc_cache *cache,
			unsigned int class, u32 align, struct kalloc_call *call);
void kalloc_bin_drop_damaged(struct kalloc_caches *caches, struct kalloc_cache *cache,
			     struct kalloc_chain *bin, struct kalloc_call *call);
void kalloc_bin_flush(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int number,
		      u32 keep, struct kalloc_call *call);
void kalloc_cache_flush(struct kalloc_caches *caches, struct kalloc_cache *cache,
			struct kalloc_call *call);
void kalloc_cache_make_room(struct kalloc_caches *caches, struct kalloc_cache *cache,
			    unsigned int grown, long need, struct kalloc_call *call);

#endif /* _KALLOC_BIN_H */
