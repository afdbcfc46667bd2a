/* SPDX-License-Identifier: GPL-2.0 */
/* Frees that an NMI puts off because it cannot have the lock. */
#ifndef _KALLOC_DEFERRED_H
#define _KALLOC_DEFERRED_H

#include "dispatch.h"

void __cold kalloc_defer_free(struct kalloc_arena *arena, struct kalloc_chunk *chunk, void *p);
bool __cold kalloc_is_deferred(struct kalloc_chunk *chunk, const void *p);
bool kalloc_finish_frees(struct kalloc_arena *arena, unsigned long caller);

/* Give the live block @p back to the pool, now or soon. Any context. */
static __always_inline void arena_release(struct kalloc_arena *arena, struct kalloc_chunk *chunk,
					  void *p, unsigned long caller)
{
	if (likely(pool_trylock(&arena->pool))) {
		pool_free(&arena->pool, chunk, p);
		pool_unlock(&arena->pool, caller);
	} else {
		kalloc_defer_free(arena, chunk, p);
	}
}

#endif /* _KALLOC_DEFERRED_H */
