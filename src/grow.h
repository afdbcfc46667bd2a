/* SPDX-License-Identifier: GPL-2.0 */
/* Adding chunks to an arena and giving them back. */
#ifndef _KALLOC_GROW_H
#define _KALLOC_GROW_H

#include "dispatch.h"

void kalloc_grow_init(struct kalloc_arena *arena);
void kalloc_grow_exit(struct kalloc_arena *arena);
size_t kalloc_round_limit(size_t limit);
size_t kalloc_chunk_need(const struct kalloc_arena *arena, u32 size, u32 align);
int kalloc_take_reserve(struct kalloc_arena *arena, size_t first);
int kalloc_grow(struct kalloc_arena *arena, size_t need, gfp_t gfp);
void kalloc_top_up(struct kalloc_arena *arena, size_t need);

/* These need the pool's mutex. */
void kalloc_settle(struct kalloc_arena *arena);
void kalloc_reclaim(struct kalloc_arena *arena);
void kalloc_make_room(struct kalloc_arena *arena, size_t need);
size_t kalloc_release_chunks(struct kalloc_arena *arena, size_t keep);

/* The largest chunk that the arena may still add. Without the lock, an estimate. */
static inline size_t arena_headroom(const struct kalloc_arena *arena)
{
	size_t reserved = READ_ONCE(arena->pool.reserved), limit = READ_ONCE(arena->pool.limit);

	return limit > reserved ? min_t(size_t, limit - reserved, CHUNK_MAX) : 0;
}

/* Whether callers that cannot grow the arena are about to run out. An estimate. */
static inline bool arena_is_low(const struct kalloc_arena *arena)
{
	size_t mark = min_t(size_t, READ_ONCE(arena->pool.reserved) / 8, CHUNK_MAX);

	return arena_headroom(arena) && pool_free_estimate(&arena->pool) < mark;
}

#endif /* _KALLOC_GROW_H */
