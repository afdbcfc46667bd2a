/* SPDX-License-Identifier: GPL-2.0 */
/* What a call does when the pool has no block for it. */
#ifndef _KALLOC_FAILURE_H
#define _KALLOC_FAILURE_H

#include "dispatch.h"

/* Flags that an arena cannot honour. */
#define GFP_REFUSED	(__GFP_NOFAIL | GFP_ZONEMASK)

static inline bool align_is_valid(size_t align)
{
	return is_power_of_2(align) && align < CHUNK_MAX;
}

/* False if a request is refused as it stands, or is picked by fault injection. */
bool kalloc_admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
		  unsigned long caller);

struct kalloc_grant kalloc_try_harder(struct kalloc_arena *arena, size_t asked, u32 size, u32 align,
				      gfp_t gfp, unsigned long caller);

static __always_inline bool admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
				  unsigned long caller)
{
	return likely(size <= KALLOC_MAX_SIZE && !(gfp & GFP_REFUSED) &&
		      !READ_ONCE(arena->injecting)) ||
	       kalloc_admit(arena, size, align, gfp, caller);
}

/* One attempt at the pool. */
static __always_inline struct kalloc_grant arena_take(struct kalloc_arena *arena, u32 size,
						      u32 align, unsigned long caller)
{
	struct kalloc_grant grant = NO_GRANT;

	if (likely(pool_trylock(&arena->pool))) {
		grant = pool_alloc(&arena->pool, size, align);
		pool_unlock(&arena->pool, caller);
	}
	return grant;
}

#endif /* _KALLOC_FAILURE_H */
