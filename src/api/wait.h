/* SPDX-License-Identifier: GPL-2.0 */
/* How the rest of kalloc tells the callers of kalloc_wait() that there may be room. */
#ifndef _KALLOC_WAIT_H
#define _KALLOC_WAIT_H

#include "arena.h"

void kalloc_waiters_init(struct kalloc_waiters *waiters);
void __cold kalloc_wake_first(struct kalloc_arena *arena);
void kalloc_waiters_kick(struct kalloc_waiters *waiters);

struct kalloc_request;

/* Returns the block, or NULL once the failure has been reported. */
void *kalloc_wait_in_queue(struct kalloc_request *req, long timeout);

/* Between these two, no waiter touches the arena's memory. They may sleep. */
void kalloc_waiters_halt(struct kalloc_arena *arena);
void kalloc_waiters_go_on(struct kalloc_arena *arena);

/* Any context. The room was made under a heap's lock or the pool's mutex, or by an atomic. */
static __always_inline void announce_room(struct kalloc_arena *arena)
{
	if (unlikely(READ_ONCE(arena->waiters.first)))
		kalloc_wake_first(arena);
}

#endif /* _KALLOC_WAIT_H */
