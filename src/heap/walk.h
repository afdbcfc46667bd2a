/* SPDX-License-Identifier: GPL-2.0 */
/* Visiting every block of a pool that is in use, and what is built on that. */
#ifndef _KALLOC_WALK_H
#define _KALLOC_WALK_H

#include "heap.h"

/*
 * This is called under the heap's lock, and may change the heap. The block's size
 * may not be sane. Anything but 0 ends the walk.
 */
typedef int (*kalloc_visit_t)(struct kalloc_heap *heap, struct kalloc_block block, void *arg);

/* This is called under the heap's lock, once for each sane block. */
typedef void (*kalloc_survey_t)(struct kalloc_block block, const struct kalloc_info *info,
				void *arg);

/* This needs the heap's lock, and @p must not be where the heap begins. */
struct kalloc_block kalloc_free_block_before(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					     void *p);

/* These need the pool's mutex. */
int kalloc_walk(struct kalloc_chunk *chunk, void *from, void *to, kalloc_visit_t visit, void *arg);
int kalloc_walk_pool(struct kalloc_pool *pool, kalloc_visit_t visit, void *arg);
void kalloc_walk_pause(struct kalloc_heap *heap);
int kalloc_survey_piece(struct kalloc_chunk *chunk, void *start, void *end, kalloc_survey_t survey,
			void *arg);
void kalloc_pool_repair(struct kalloc_pool *pool);
int kalloc_pool_check(struct kalloc_pool *pool);

/* This takes it, for a chunk at a time. */
int kalloc_survey(struct kalloc_pool *pool, kalloc_survey_t survey, void *arg);

#endif /* _KALLOC_WALK_H */
