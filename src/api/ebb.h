/* SPDX-License-Identifier: GPL-2.0 */
/* Giving back the pages of a spike that has passed. */
#ifndef _KALLOC_EBB_H
#define _KALLOC_EBB_H

#include <linux/atomic.h>

struct kalloc_arena;

/**
 * struct kalloc_ebb - how much of an arena has been in use. It only steers, so it has no lock.
 * @laps: of all the caches, since the last look
 * @recent: the most that was in use, less what has been forgotten since
 * @high: the most that @recent has been since pages last went back
 */
struct kalloc_ebb {
	atomic_t laps;
	size_t recent, high;
};

/* Any context. */
void kalloc_ebb_note_growth(struct kalloc_arena *arena);
void kalloc_ebb_note_lap(struct kalloc_arena *arena);

/* This needs the pool's mutex. */
void kalloc_ebb(struct kalloc_arena *arena);

#endif /* _KALLOC_EBB_H */
