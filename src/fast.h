/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fast paths: a block straight from, or straight to, this CPU's cache. They
 * check the pointer, its tag and its seal, but report nothing: whatever is
 * unusual, or wrong, is left to the general paths in alloc.c and realloc.c.
 * paths.c turns them on only where there is no guard, tracing or injection.
 *
 * The rarer cases are functions of their own so that the common ones need no
 * stack frame.
 */
#ifndef _KALLOC_FAST_H
#define _KALLOC_FAST_H

#include "alloc.h"

static __always_inline size_t fast_bound(const size_t *bound)
{
	/* Either value will do while it changes, and READ_ONCE() would cost an instruction. */
	return data_race(*bound);
}

void *kalloc_flagged(struct kalloc_arena *arena, size_t size, gfp_t gfp, unsigned long caller);

#endif /* _KALLOC_FAST_H */
