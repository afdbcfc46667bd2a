/* SPDX-License-Identifier: GPL-2.0 */
/* Gathering an arena's free memory, and giving pages back. */
#ifndef _KALLOC_TRIM_H
#define _KALLOC_TRIM_H

#include "../cache/drain.h"
#include "arena.h"

size_t kalloc_round_limit(size_t limit);

static inline bool gives_by_the_page(const struct kalloc_arena *arena)
{
	return is_slab(&arena->pool) && arena->pool.align <= PAGE_SIZE &&
	       supply_has_pages(&arena->supply);
}

/* Any context. */
void kalloc_tidy(struct kalloc_pool *pool, struct kalloc_call *call);
size_t kalloc_spare_estimate(struct kalloc_arena *arena);

/* These need the pool's mutex. */
void kalloc_settle(struct kalloc_arena *arena);
void kalloc_reclaim(struct kalloc_arena *arena, enum kalloc_reach reach);
size_t kalloc_shrink_to(struct kalloc_arena *arena, size_t keep);
void kalloc_make_room(struct kalloc_arena *arena, size_t need);
bool kalloc_can_trade(struct kalloc_arena *arena, size_t need);
bool kalloc_trade_away(struct kalloc_arena *arena, size_t need);
void kalloc_drop_chunk(struct kalloc_arena *arena, struct kalloc_chunk *chunk, bool traced);
bool kalloc_report_stray_kfrees(struct kalloc_arena *arena, unsigned long caller);

#endif /* _KALLOC_TRIM_H */
