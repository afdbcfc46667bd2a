/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping other callers from starving the first waiter. */
#ifndef _KALLOC_SAVINGS_H
#define _KALLOC_SAVINGS_H

#include "alloc.h"

/**
 * struct kalloc_saver - the first waiter's own notes; times are in jiffies
 * @since: when it became the first
 * @not_before: when it may next start to save
 * @check_at: when it gives up saving, unless @room has changed by then
 * @room: what was saved or free at the last check
 * @goal: the room that it is saving for
 * @allocs: the arena's count when it last looked
 * @failures: the arena's count when it became the first, or last saved
 */
struct kalloc_saver {
	unsigned long since, not_before, check_at;
	size_t room, goal;
	u64 allocs, failures;
};

/* For the first waiter. */
void kalloc_saver_init(struct kalloc_saver *saver, struct kalloc_arena *arena);
void kalloc_savings_consider(struct kalloc_saver *saver, const struct kalloc_request *req);
bool kalloc_savings_are_due(struct kalloc_saver *saver, const struct kalloc_request *req);
void kalloc_savings_spend(const struct kalloc_request *req);
void kalloc_savings_end(struct kalloc_arena *arena);

/* For the others. */
void __cold kalloc_savings_add(struct kalloc_chunk *chunk, void *p);
bool kalloc_savings_await(struct kalloc_arena *arena, unsigned int round, long *timeout);

static __always_inline bool is_saving(const struct kalloc_arena *arena)
{
	return unlikely(READ_ONCE(arena->waiters.savings.on));
}

static __always_inline bool savings_bar(const struct kalloc_request *req)
{
	const struct kalloc_request *only = READ_ONCE(req->arena->waiters.savings.only);

	return unlikely(only) && only != req && only != req->part_of;
}

static inline unsigned int savings_round(const struct kalloc_arena *arena)
{
	/* Pairs with the release in next_round(). */
	return smp_load_acquire(&arena->waiters.savings.round);
}

/* Whether a call that has found no block might have, but for the first waiter. */
static inline bool savings_are_in_the_way(const struct kalloc_arena *arena)
{
	const struct kalloc_savings *savings = &arena->waiters.savings;

	return READ_ONCE(savings->only) || (is_saving(arena) && atomic_long_read(&savings->bytes));
}

#endif /* _KALLOC_SAVINGS_H */
