/* SPDX-License-Identifier: GPL-2.0 */
/* Adding chunks to an arena. */
#ifndef _KALLOC_GROW_H
#define _KALLOC_GROW_H

#include "arena.h"

size_t kalloc_chunk_need(const struct kalloc_arena *arena, u32 size, u32 align);

/* These may sleep, and take the pool's mutex themselves. */
int kalloc_take_reserve(struct kalloc_arena *arena, size_t first, gfp_t gfp);
int kalloc_grow_by(struct kalloc_arena *arena, size_t want, size_t need, gfp_t gfp, int node);
int kalloc_trade_reserve(struct kalloc_arena *arena, size_t need, gfp_t gfp);

static inline int kalloc_grow(struct kalloc_arena *arena, size_t need, gfp_t gfp, int node)
{
	return kalloc_grow_by(arena, need, need, gfp, node);
}

/* The largest chunk that the arena may still add. Without the mutex this is an estimate. */
static inline size_t arena_headroom(const struct kalloc_arena *arena)
{
	return min_t(size_t, chunks_headroom(&arena->pool.chunks), CHUNK_MAX);
}

#endif /* _KALLOC_GROW_H */
