// SPDX-License-Identifier: GPL-2.0
/* The fast paths of realloc. See fast.h. */
#include <linux/export.h>

#include "fast.h"

/* Grow a block that cannot do so in place. */
static noinline void *move_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				 u32 usable, unsigned long caller)
{
	void *copy = kalloc_flagged(arena, size, gfp, caller);

	if (copy) {
		sanitizer_open(p, usable);
		memcpy(copy, p, usable);
		kalloc_free(p);
	}
	return copy;
}

/* Grow the live heap block @p. Its neighbours are read without the lock, as a hint. */
static noinline void *grow_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				 struct kalloc_chunk *chunk, unsigned long caller)
{
	struct kalloc_block block = block_at(chunk, p), next = block_at(chunk, block_end(block));
	u32 usable = tag_size(block.tag) - BLOCK_ALIGN, rounded;
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_grant grown;

	if (unlikely(size > KALLOC_MAX_SIZE || gfp & GFP_REFUSED || !follows_used(next)))
		goto general;
	rounded = slab_roundup(pool, size);
	if (!(next.tag & TAG_FREE) || usable + tag_size(next.tag) < rounded) {
		/* A move through the caches is cheapest. The general path can do with less room. */
		if (size > CLASS_MAX || !arena_is_roomy(arena))
			goto general;
		return move_block(arena, p, size, gfp, usable, caller);
	}

	if (unlikely(!pool_trylock(pool)))
		goto general;
	grown = kalloc_heap_resize(pool, chunk, p, rounded, false);
	if (likely(grown.p))
		pool_note_used(pool, grown.size - usable, 0);
	pool_unlock(pool, caller);
	if (likely(grown.p)) {
		hand_over(arena, grown, size, usable, gfp, caller);
		return p;
	}
general:
	return kalloc_realloc_general(arena, p, size, gfp, caller);
}

void *kalloc_realloc(struct kalloc_arena *arena, const void *block, size_t size, gfp_t gfp)
{
	void *p = (void *)block;
	struct kalloc_chunk *chunk;
	struct kalloc_leaf *leaf;
	unsigned long class;
	size_t usable;

	might_grow(gfp);
	preempt_disable();
	if (unlikely(!fast_bound(&arena->class_max)) || !pagemap_find(p, &leaf))
		goto general;
	chunk = leaf_chunk(leaf, p);
	class = leaf_label(leaf, p);
	if (unlikely(chunk->pool != &arena->pool))
		goto general;
	if (class) {
		if (unlikely(!class_has_slot(class, p) || chain_holds(p)))
			goto general;
		usable = class_size(class);
		if (size > usable) {
			preempt_enable();
			return move_block(arena, p, size, gfp, usable, _RET_IP_);
		}
	} else {
		if (unlikely((unsigned long)p < chunk->shortcut.floor))
			goto general;
		usable = slab_tag_usable(block_at(chunk, p));
		if (unlikely(!usable || chain_holds(p)))
			goto general;
		if (size > usable) {
			preempt_enable();
			return grow_block(arena, p, size, gfp, chunk, _RET_IP_);
		}
		if (!keeps_its_tail(arena, usable, size))
			goto general;
	}
	if (unlikely(!size) || want_init_on_alloc(gfp))
		goto general;
	preempt_enable();
	sanitizer_alloc(p, size, usable);
	return p;

general:
	preempt_enable();
	return kalloc_realloc_general(arena, p, size, gfp, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_realloc);
