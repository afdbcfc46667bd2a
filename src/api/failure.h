/* SPDX-License-Identifier: GPL-2.0 */
/* What a call does when the arena has no block for it. */
#ifndef _KALLOC_FAILURE_H
#define _KALLOC_FAILURE_H

#include "alloc.h"

/* False if a request is refused as it stands, or is picked by fault injection. */
bool kalloc_admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
		  unsigned long caller);

struct kalloc_grant kalloc_try_harder(struct kalloc_request *req);

static __always_inline bool admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
				  unsigned long caller)
{
	return likely(size <= KALLOC_MAX_SIZE && !(gfp & GFP_REFUSED) &&
		      !READ_ONCE(arena->faults.on)) ||
	       kalloc_admit(arena, size, align, gfp, caller);
}

#endif /* _KALLOC_FAILURE_H */
