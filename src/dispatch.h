/* SPDX-License-Identifier: GPL-2.0 */
/* Calls into an arena's policy, with the default one called directly or inlined. */
#ifndef _KALLOC_DISPATCH_H
#define _KALLOC_DISPATCH_H

#include "arena.h"
#include "slab.h"

static __always_inline bool is_slab(const struct kalloc_pool *pool)
{
	return likely(pool->ops == &kalloc_slab_ops);
}

/* The usable size to ask the pool for; @size is 1 to KALLOC_MAX_SIZE. */
static __always_inline u32 arena_roundup(const struct kalloc_arena *arena, u32 size)
{
	const struct kalloc_pool *pool = &arena->pool;

	size += arena->guard_bytes;
	return is_slab(pool) ? slab_roundup(pool, size) : pool->ops->round(pool, size);
}

/* With preemption off. */
static __always_inline u32 pool_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p)
{
	return is_slab(pool) ? slab_usable(pool, chunk, p) : pool->ops->usable(pool, chunk, p);
}

/* The rest need the lock. */
static inline u32 arena_largest_free(struct kalloc_arena *arena)
{
	u32 size = arena->pool.ops->largest_free(&arena->pool);

	return min_t(u32, size - min(size, arena->guard_bytes), KALLOC_MAX_SIZE);
}

static __always_inline struct kalloc_grant pool_alloc(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_grant grant = is_slab(pool) ? slab_alloc(pool, size, align) :
						    pool->ops->alloc(pool, size, align);

	if (likely(grant.p))
		pool_note_alloc(pool, grant.size);
	return grant;
}

static __always_inline void pool_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	u32 size = is_slab(pool) ? slab_free(pool, chunk, p) : pool->ops->free(pool, chunk, p);

	if (likely(size))
		pool_note_freed(pool, size, 1);
	else
		kalloc_pool_fault(pool, "second free or overwritten tag", p);
}

#endif /* _KALLOC_DISPATCH_H */
