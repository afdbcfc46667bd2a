/* SPDX-License-Identifier: GPL-2.0 */
/* Visiting every block of a pool that is in use, and what is built on that. */
#ifndef _KALLOC_WALK_H
#define _KALLOC_WALK_H

#include "pool.h"

/* Called under the lock. The block's size may not be sane. Anything but 0 ends the walk. */
typedef int (*kalloc_visit_t)(struct kalloc_pool *pool, struct kalloc_block block, void *arg);

/* Called under the lock, once for each sane block. */
typedef void (*kalloc_survey_t)(struct kalloc_block block, const struct kalloc_info *info,
				void *arg);

/* These need the pool's mutex. */
int kalloc_walk_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk, kalloc_visit_t visit,
		      void *arg);
int kalloc_survey_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
			kalloc_survey_t survey, void *arg);
void kalloc_rebuild(struct kalloc_pool *pool);
int kalloc_pool_check(struct kalloc_pool *pool);

/* This takes it, for a chunk at a time. */
int kalloc_survey(struct kalloc_pool *pool, kalloc_survey_t survey, void *arg);

#endif /* _KALLOC_WALK_H */
