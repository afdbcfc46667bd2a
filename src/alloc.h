/* SPDX-License-Identifier: GPL-2.0 */
/* The general paths of allocating and freeing, which serve every arena and every request. */
#ifndef _KALLOC_ALLOC_H
#define _KALLOC_ALLOC_H

#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "deferred.h"
#include "failure.h"
#include "grow.h"
#include "guard.h"

#define SHORT_TAIL	(2 * RUN_MAX)
#define MAX_HEADROOM	SZ_64K

/* A caller's block that has been proved live. Its usable size includes the arena's guard. */
struct kalloc_live {
	struct kalloc_chunk *chunk;
	u32 usable;
};

void *kalloc_general(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t align,
		     unsigned long caller);
void *kalloc_realloc_general(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
			     unsigned long caller);
void kalloc_free_general(const void *p, unsigned long caller);
void __cold kalloc_refuse(const void *p, unsigned long caller);

/* Whether a few bytes matter less than a trip past the caches. An estimate. */
static __always_inline bool trades_bytes_for_time(const struct kalloc_arena *arena)
{
	return arena->caches.cpu &&
	       pool_used_estimate(&arena->pool) < READ_ONCE(arena->pool.limit) / 4;
}

/*
 * Whether a realloc to @size leaves a block of @usable bytes as it is. One that
 * grows by small steps is mostly within the headroom that its last growth gave it.
 */
static __always_inline bool keeps_its_tail(struct kalloc_arena *arena, u32 usable, u32 size)
{
	u32 tail = usable - size;

	return tail <= heap_headroom(usable) ||
	       ((tail < SHORT_TAIL || (tail < size && tail < MAX_HEADROOM)) &&
		trades_bytes_for_time(arena));
}

/* Most calls never sleep, so say at once that this one may. Costs nothing unless debugging. */
static __always_inline void might_grow(gfp_t gfp)
{
	if (IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP))
		might_alloc(gfp);
}

/* What a caller's pointer is; @usable is 0 unless it is a live block, which pins its chunk. */
static __always_inline struct kalloc_live find_live(void *p)
{
	struct kalloc_live live = {};
	struct kalloc_pool *pool;

	preempt_disable();
	live.chunk = pagemap_chunk(p);
	pool = READ_ONCE(live.chunk->pool);
	if (likely(pool)) {
		live.usable = pool_usable(pool, live.chunk, p);
		if (unlikely(atomic_read(&arena_of(pool)->deferred)) && live.usable &&
		    kalloc_is_deferred(live.chunk, p))
			live.usable = 0;
	}
	preempt_enable();
	return live;
}

/* A caller that cannot grow the arena has just taken from its pool. */
static __always_inline void keep_stocked(struct kalloc_arena *arena, gfp_t gfp)
{
	if (!gfpflags_allow_blocking(gfp) && unlikely(arena_is_low(arena)))
		kalloc_top_up(arena, PAGE_SIZE);
}

/* A block from this CPU's cache or from the pool as it is. */
static __always_inline struct kalloc_grant try_block(struct kalloc_arena *arena, u32 size,
						     u32 align, gfp_t gfp, unsigned long caller)
{
	struct kalloc_grant grant = { .size = size };

	if (size <= arena->caches.max_size)
		grant.p = kalloc_cache_alloc(&arena->caches, size, align, caller);
	if (!grant.p)
		grant = arena_take(arena, size, align, caller);
	if (likely(grant.p))
		keep_stocked(arena, gfp);
	return grant;
}

/* Change the live block @p, of @usable bytes, to @size bytes in place. */
static __always_inline struct kalloc_grant arena_resize(struct kalloc_arena *arena, void *p,
							u32 usable, u32 size, unsigned int how,
							unsigned long caller)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_chunk *chunk;
	struct kalloc_grant block;

	if (unlikely(!pool_trylock(pool)))
		return NO_GRANT;
	chunk = pagemap_chunk(p);
	block = how == RESIZE_FREELY ? pool->ops->resize(pool, chunk, p, size) :
				       kalloc_heap_resize(pool, chunk, p, size, how);
	if (likely(block.p))
		pool_note_used(pool, (size_t)block.size - usable, 0);
	pool_unlock(pool, caller);
	return block;
}

/*
 * Make a block ready for a caller who asked for @size, of which the first @kept
 * bytes are the caller's already. Zeroing goes on to the end of the block, so
 * that a later realloc finds zeroes there.
 */
static __always_inline void hand_over(struct kalloc_arena *arena, struct kalloc_grant block,
				      size_t size, size_t kept, gfp_t gfp, unsigned long caller)
{
	sanitizer_open(block.p, block.size);
	if (want_init_on_alloc(gfp))
		memset(block.p + kept, 0, block.size - kept);
	if (unlikely(arena->guard))
		kalloc_guard_stamp(arena, block.p, block.size, size, caller);
	sanitizer_alloc(block.p, size, block.size);
}

/* Free a block that is live and, if the arena has a guard, verified. */
static __always_inline void put_block(struct kalloc_arena *arena, struct kalloc_live live, void *p,
				      unsigned long caller)
{
	if (unlikely(arena->guard) && kalloc_guard_retire(arena, p, live.usable, caller))
		return;
	if (want_init_on_free()) {
		sanitizer_open(p, live.usable);
		memset(p, 0, live.usable);
	}
	sanitizer_free(p, live.usable);
	if (live.usable > arena->caches.max_size ||
	    !kalloc_cache_free(&arena->caches, p, live.usable, caller))
		arena_release(arena, live.chunk, p, caller);
}

#endif /* _KALLOC_ALLOC_H */
