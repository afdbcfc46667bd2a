/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping an arena's min_free ready for calls that cannot block. */
#ifndef _KALLOC_STOCK_H
#define _KALLOC_STOCK_H

#include "arena.h"

/* Any context. */
bool kalloc_stock_is_low(struct kalloc_arena *arena);
size_t kalloc_stock_floor(struct kalloc_arena *arena);

/* These may sleep, and take the pool's mutex. */
void kalloc_stock_up_with(struct kalloc_arena *arena, gfp_t gfp);
void kalloc_stock_up(struct kalloc_arena *arena);

/* Any context. Wake the worker if the stock is low, on behalf of a call with @gfp. */
static __always_inline void keep_min_free(struct kalloc_arena *arena, gfp_t gfp)
{
	if (unlikely(READ_ONCE(arena->min_free)) && kalloc_stock_is_low(arena)) {
		kalloc_account_note_asker(&arena->supply.account, gfp);
		kalloc_pool_post(&arena->pool, JOB_STOCK);
	}
}

#endif /* _KALLOC_STOCK_H */
