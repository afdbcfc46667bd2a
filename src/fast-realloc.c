// SPDX-License-Identifier: GPL-2.0
/* The fast paths of realloc. See fast.h. */
#include <linux/export.h>

#include "fast.h"

/* As slab_roundup(), for the default alignment. */
static __always_inline u32 rounded(size_t size)
{
	return size <= CLASS_MAX ? class_size(class_of(size)) : ALIGN(size, BLOCK_ALIGN);
}

/*
 * A block that grows is likely to grow again. Rounded up as kmalloc would, it often
 * has the room by then. Each call that zeroes must clear what is left of the room,
 * so a large block gets none from those.
 */
static __always_inline u32 with_headroom(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	if (size > (want_init_on_alloc(gfp) ? CLASS_MAX : KALLOC_MAX_SIZE - MAX_HEADROOM) ||
	    !trades_bytes_for_time(arena))
		return rounded(size);
	return size <= MAX_HEADROOM ? roundup_pow_of_two(size) : ALIGN(size, MAX_HEADROOM);
}

static __always_inline bool is_slot(void *p, u32 held)
{
	bool slot;

	preempt_disable();
	slot = slab_is_slot(p, held);
	preempt_enable();
	return slot;
}

/* Without the lock, so only a hint. */
static __always_inline u32 tag_at(struct kalloc_arena *arena, void *p)
{
	return tag_decode(tag_load(p), arena->pool.salt);
}

/* The size that the heap block @p, of @held bytes, could have where it is. */
static __always_inline u32 reach(struct kalloc_arena *arena, void *p, u32 held)
{
	u32 next = tag_at(arena, p + held + BLOCK_ALIGN);

	return next & TAG_FREE ? held + tag_size(next) : held;
}

static noinline void *take_block(struct kalloc_arena *arena, u32 size, gfp_t gfp,
				 unsigned long caller)
{
	return try_block(arena, size, BLOCK_ALIGN, gfp, caller).p;
}

/* Grow @p by a move, if the arena has a block as it is. */
static noinline void *move_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				 u32 held, unsigned long caller)
{
	u32 usable = with_headroom(arena, size, gfp);
	struct kalloc_cache *cache;
	void *copy = NULL;

	if (usable < fast_bound(&arena->class_bound) && cache_enter(&arena->caches, &cache)) {
		class_pop(cache, class_of(usable), &copy);
		cache_leave(cache);
	}
	copy = copy ?: take_block(arena, usable, gfp, caller);
	if (unlikely(!copy))
		return kalloc_realloc_general(arena, p, size, gfp, caller);

	sanitizer_open(p, held);
	hand_over(arena, (struct kalloc_grant){ copy, usable }, size, held, gfp, caller);
	memcpy(copy, p, held);
	kalloc_free_sized(arena, p, held, caller);
	return copy;
}

/* Change the heap block @p in place, from @held to @wanted bytes. */
static __always_inline void *resize_block(struct kalloc_arena *arena, void *p, size_t size,
					  gfp_t gfp, u32 held, u32 wanted, unsigned int how,
					  unsigned long caller)
{
	struct kalloc_grant block = arena_resize(arena, p, held, wanted, how, caller);

	if (unlikely(!block.p))
		return kalloc_realloc_general(arena, p, size, gfp, caller);
	hand_over(arena, block, size, min_t(size_t, size, held), gfp, caller);
	return p;
}

static noinline void *extend_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				   u32 held, unsigned long caller)
{
	u32 wanted = with_headroom(arena, size, gfp);

	if (trades_bytes_for_time(arena) && wanted <= reach(arena, p, held))
		return resize_block(arena, p, size, gfp, held, wanted, 0, caller);
	return resize_block(arena, p, size, gfp, held, rounded(size), RESIZE_PADS, caller);
}

static noinline void *grow_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				 u32 held, unsigned long caller)
{
	if (is_slot(p, held))
		return move_block(arena, p, size, gfp, held, caller);
	if (rounded(size) <= reach(arena, p, held))
		return extend_block(arena, p, size, gfp, held, caller);
	/* A move through the caches is cheapest. The general path can slide into less room. */
	if (tag_at(arena, p) & TAG_PREV_FREE && !trades_bytes_for_time(arena))
		return kalloc_realloc_general(arena, p, size, gfp, caller);
	return move_block(arena, p, size, gfp, held, caller);
}

static noinline void *keep_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				 u32 held, unsigned long caller)
{
	hand_over(arena, (struct kalloc_grant){ p, held }, size, size, gfp, caller);
	return p;
}

static noinline void *shrink_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				   u32 held, unsigned long caller)
{
	u32 wanted = min(rounded(size), held);

	if (is_slot(p, held))
		return keep_block(arena, p, size, gfp, held, caller);
	/* What it gives back may be another CPU's by the time that the lock is dropped. */
	sanitizer_free(p + wanted, held - wanted);
	return resize_block(arena, p, size, gfp, held, wanted, 0, caller);
}

/* The usable size of @p, or 0 to leave it to the general path. Needs preemption off. */
static __always_inline u32 size_if_live(struct kalloc_arena *arena, void *p)
{
	struct kalloc_chunk *chunk;
	unsigned long class;
	u32 tag = 0;
	enum sighting sighting = sight(p, &chunk, &class, &tag);

	if (unlikely(sighting == DOUBTFUL || chunk->pool != &arena->pool))
		return 0;
	if (likely(sighting == IN_CLASS && class))
		return likely(!chain_holds(p)) ? class_size(class) : 0;
	return seems_live(chunk, p, size_by_tag(tag)) ? size_by_tag(tag) : 0;
}

void *kalloc_realloc(struct kalloc_arena *arena, const void *block, size_t size, gfp_t gfp)
{
	void *p = (void *)block;
	u32 held;

	might_grow(gfp);
	if (unlikely(!fast_bound(&arena->class_bound) || want_init_on_free()))
		goto general;
	preempt_disable();
	held = size_if_live(arena, p);
	preempt_enable();
	if (unlikely(!held))
		goto general;
	if (size > held) {
		if (unlikely(size > KALLOC_MAX_SIZE || gfp & GFP_REFUSED))
			goto general;
		if (held <= RUN_MAX)
			return move_block(arena, p, size, gfp, held, _RET_IP_);
		return grow_block(arena, p, size, gfp, held, _RET_IP_);
	}
	if (unlikely(!size))
		goto general;
	if (held > RUN_MAX && !keeps_its_tail(arena, held, size))
		return shrink_block(arena, p, size, gfp, held, _RET_IP_);
	if (want_init_on_alloc(gfp))
		return keep_block(arena, p, size, gfp, held, _RET_IP_);
	sanitizer_alloc(p, size, held);
	return p;

general:
	return kalloc_realloc_general(arena, p, size, gfp, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_realloc);
