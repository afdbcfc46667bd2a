/* SPDX-License-Identifier: GPL-2.0 */
/* Frees that are put off: until a grace period has passed, or until a lock can be had. */
#ifndef _KALLOC_PENDING_H
#define _KALLOC_PENDING_H

#include "savings.h"

/* Any context. */
void __cold kalloc_put_off(struct kalloc_chunk *chunk, void *p);
void kalloc_finish_frees(struct kalloc_arena *arena, struct kalloc_call *call);

/* Those that are being saved for a waiter are left alone. */
static inline bool frees_are_put_off(const struct kalloc_arena *arena)
{
	return (READ_ONCE(arena->put_off) || READ_ONCE(arena->taken_up)) && !is_saving(arena);
}

#endif /* _KALLOC_PENDING_H */
