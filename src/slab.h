/* SPDX-License-Identifier: GPL-2.0 */
/* The default policy: runs for small sizes, the O(1) heap for the rest, and batches for caches. */
#ifndef _KALLOC_SLAB_H
#define _KALLOC_SLAB_H

#include "chain.h"
#include "heap.h"

struct kalloc_grant kalloc_slab_alloc(struct kalloc_pool *pool, u32 size, u32 align);
u32 kalloc_slab_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p);
u32 kalloc_slab_fill(struct kalloc_pool *pool, u32 size, u64 *head, u32 want, u32 most);
u32 kalloc_slab_flush(struct kalloc_pool *pool, u32 size, u64 *head, u32 most);

static __always_inline u32 slab_roundup(const struct kalloc_pool *pool, u32 size)
{
	size = ALIGN(size, pool->align);
	return size <= CLASS_MAX ? class_size(class_of(size)) : size;
}

/* Whether every slot of @size, which is rounded up, has @align. */
static __always_inline bool slab_uses_runs(u32 size, u32 align)
{
	return size <= RUN_MAX && IS_ALIGNED(size + KALLOC_SLOT_GAP, align);
}

static __always_inline u32 slab_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p)
{
	unsigned long class = pagemap_label(p);
	u32 size;

	if (class)
		size = class_has_slot(class, p) ? class_size(class) : 0;
	else
		size = heap_usable(pool, chunk, p);
	return size >= CLASS_MIN && !chain_holds(p) ? size : 0;
}

#endif /* _KALLOC_SLAB_H */
