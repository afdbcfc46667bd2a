// SPDX-License-Identifier: GPL-2.0
/* Allocating and freeing, for whatever the fast paths pass on. */
#include <linux/export.h>

#include "alloc.h"
#include "trace.h"

static u32 aligned_roundup(const struct kalloc_arena *arena, u32 size, u32 align)
{
	const struct kalloc_pool *pool = &arena->pool;
	bool cached = arena->caches.cpu && pool->align == BLOCK_ALIGN;

	if (!is_slab(pool))
		return arena_roundup(arena, size);
	return slab_roundup(pool, slab_aligned_size(size + arena->guard_bytes, align, cached));
}

/* @align is a power of two below CHUNK_MAX. */
noinline void *kalloc_general(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t align,
			      unsigned long caller)
{
	struct kalloc_grant block;
	u32 rounded;

	if (unlikely(!size))
		return ZERO_SIZE_PTR;
	if (!admit(arena, size, align, gfp, caller))
		return NULL;

	align = max_t(size_t, align, arena->pool.align);
	rounded = align > arena->pool.align ? aligned_roundup(arena, size, align) :
					      arena_roundup(arena, size);
	block = try_block(arena, rounded, align, gfp, caller);
	if (unlikely(!block.p))
		block = kalloc_try_harder(arena, size, rounded, align, gfp, caller);
	if (likely(block.p)) {
		hand_over(arena, block, size, 0, gfp, caller);
		trace_kalloc_alloc(arena->pool.name, caller, block.p, size);
	}
	return block.p;
}

/* Name the bug behind a pointer that is no live block, as well as its tag allows. */
static const char *diagnose(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	unsigned int class = pagemap_label(p);
	struct kalloc_block block;

	if (class)
		return class_has_slot(class, p) ? "second free" : "interior pointer";
	if (p < chunk->first || !IS_ALIGNED((unsigned long)p, BLOCK_ALIGN))
		return "interior pointer";
	if (p >= READ_ONCE(chunk->end))
		return "pointer past the last block";
	block = block_at(chunk, p);
	if (!block.tag || kalloc_is_deferred(chunk, p))
		return "second free";
	if (block_borne_out(block) &&
	    (block.tag & (TAG_FREE | TAG_DEAD) ||
	     (is_slab(pool) && tag_size(block.tag) > CLASS_MIN && chain_holds(p))))
		return "second free";

	WRITE_ONCE(pool->known_damage, p);
	if (block_sane(block) && !(block.tag & (TAG_FREE | TAG_DEAD)))
		return "overwritten tag after the block, or interior pointer";
	return "interior pointer or overwritten tag";
}

void kalloc_refuse(const void *p, unsigned long caller)
{
	struct kalloc_chunk *chunk;
	struct kalloc_pool *pool;

	rcu_read_lock();
	chunk = pagemap_chunk(p);
	pool = READ_ONCE(chunk->pool);
	if (pool)
		kalloc_pool_report(pool, diagnose(pool, chunk, (void *)p), p, caller);
	else
		kalloc_pool_report(&kalloc_default_arena()->pool, "pointer of no arena", p, caller);
	rcu_read_unlock();
}

noinline void kalloc_free_general(const void *block, unsigned long caller)
{
	struct kalloc_arena *arena;
	struct kalloc_live live;
	void *p = (void *)block;

	if (unlikely(ZERO_OR_NULL_PTR(p)))
		return;
	live = find_live(p);
	if (unlikely(!live.usable)) {
		kalloc_refuse(p, caller);
		return;
	}
	arena = arena_of(live.chunk->pool);
	if (unlikely(arena->guard) && !kalloc_guard_verify(arena, p, live.usable, caller))
		return;
	trace_kalloc_free(arena->pool.name, caller, p, live.usable - arena->guard_bytes);
	put_block(arena, live, p, caller);
}

size_t kalloc_usable_size(const void *p)
{
	struct kalloc_live live = find_live((void *)p);
	u32 guard_bytes = live.usable ? arena_of(live.chunk->pool)->guard_bytes : 0;

	if (guard_bytes && !kalloc_guard_owner(p, live.usable))
		return 0;
	return live.usable - guard_bytes;
}
EXPORT_SYMBOL_GPL(kalloc_usable_size);

size_t kalloc_size_roundup(struct kalloc_arena *arena, size_t size)
{
	if (!size || size > KALLOC_MAX_SIZE)
		return size;
	return min_t(size_t, arena_roundup(arena, size) - arena->guard_bytes, KALLOC_MAX_SIZE);
}
EXPORT_SYMBOL_GPL(kalloc_size_roundup);
