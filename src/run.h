/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs: heap blocks of one aligned frame, cut into slots of one class.
 *
 *   +-----+--------+--------+-- ... --+--------+---+------+----------+
 *   | tag | slot 0 | slot 1 |         | slot n |   | tail | next tag |
 *   +-----+--------+--------+-- ... --+--------+---+------+----------+
 *         <-------------------------- 4 KiB ------------------------->
 *
 * Slots have no header: the frame's label in the page map is their class. The
 * free ones form a chain, which starts in the tail. The rest of a run's state is
 * in chunk->side, out of any overflow's reach. All of these need the pool's lock.
 */
#ifndef _KALLOC_RUN_H
#define _KALLOC_RUN_H

#include "pool.h"

struct kalloc_run {
	u32 next:24;	/* frame numbers of its neighbours among the partial runs */
	u32 free:8;	/* slots */
	u32 prev:24;
} __packed;

/*
 * A batch is bounded by the effort that it may spend. The unit is a visit to a run;
 * to free a heap block, or a run, takes about this many.
 */
#define RELEASE_EFFORT	4

/* Blocks on their way between a chain and the pool. */
struct kalloc_batch {
	void *head;
	u32 left;	/* to be moved */
	int effort;	/* to be spent */
};

u32 kalloc_runs_take(struct kalloc_pool *pool, unsigned int class, void **head, u32 want, u32 most,
		     bool may_make);
void kalloc_runs_put(struct kalloc_pool *pool, unsigned int class, struct kalloc_batch *batch);
void kalloc_runs_tidy(struct kalloc_pool *pool);
const char *kalloc_run_inspect(struct kalloc_pool *pool, struct kalloc_block block,
			       struct kalloc_info *info);

#endif /* _KALLOC_RUN_H */
