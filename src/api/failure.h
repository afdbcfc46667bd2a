/* SPDX-License-Identifier: GPL-2.0 */
/* What a call does when the arena has no block for it. */
#ifndef _KALLOC_FAILURE_H
#define _KALLOC_FAILURE_H

#include "alloc.h"

/* False if a request is refused as it stands, or is picked by fault injection. */
bool kalloc_admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
		  unsigned long caller);

struct kalloc_grant kalloc_try_harder(struct kalloc_request *req);
void kalloc_report_late_failure(struct kalloc_arena *arena);

/* The steps of that, for kalloc_wait(). The searches are for calls that may block. */
bool kalloc_may_grow_for(const struct kalloc_request *req);
bool kalloc_could_serve(const struct kalloc_request *req);
struct kalloc_grant kalloc_take_afresh(struct kalloc_request *req);
struct kalloc_grant kalloc_search(struct kalloc_request *req, int *err);
struct kalloc_grant kalloc_search_and_evict(struct kalloc_request *req, int *err);
void kalloc_give_up(const struct kalloc_request *req, int err);

static __always_inline bool admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
				  unsigned long caller)
{
	return likely(size <= KALLOC_MAX_SIZE && !(gfp & GFP_REFUSED) &&
		      !READ_ONCE(arena->faults.on)) ||
	       kalloc_admit(arena, size, align, gfp, caller);
}

#endif /* _KALLOC_FAILURE_H */
