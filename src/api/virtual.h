/* SPDX-License-Identifier: GPL-2.0 */
/* What the calls do in a KALLOC_VIRTUAL arena when a block is, or may have to be, a mapping. */
#ifndef _KALLOC_VIRTUAL_H
#define _KALLOC_VIRTUAL_H

#include "alloc.h"
#include "free.h"

void *kalloc_virtual_alloc(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
			   unsigned long caller);
void *kalloc_virtual_wait(struct kalloc_arena *arena, size_t size, gfp_t gfp, long timeout,
			  unsigned long caller);
struct kalloc_grant kalloc_virtual_search(struct kalloc_request *req, int *err);
void *kalloc_virtual_deliver(const struct kalloc_request *req);
void *kalloc_virtual_adopt(struct kalloc_arena *arena, const struct kalloc_live *old, size_t size,
			   size_t held, gfp_t gfp, unsigned long caller);

/* These take any pointer that is no block of a heap, and refuse it unless it is a mapping. */
void *kalloc_virtual_realloc(struct kalloc_arena *arena, const void *p, size_t size, size_t align,
			     gfp_t gfp, unsigned long caller);
void kalloc_virtual_free(const void *p, unsigned long caller);

#endif /* _KALLOC_VIRTUAL_H */
