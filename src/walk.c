// SPDX-License-Identifier: GPL-2.0
/*
 * A walk holds the lock for a few blocks at a time, so it neither stalls the
 * pool's users nor keeps IRQs off for long. In between, pool_absorb() moves its
 * cursor back if the block there is merged away.
 */
#include <linux/sched.h>

#include "walk.h"

#define BLOCKS_PER_STEP	16

/* Returns what @visit ended the walk with, or -EUCLEAN if a tag leads nowhere. */
int kalloc_walk_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk, kalloc_visit_t visit,
		      void *arg)
{
	unsigned int n = 0;
	int err = 0;

	lockdep_assert_held(&pool->mutex);
	pool_peek(pool);
	pool->now.cursor = chunk->first;
	while (!err && pool->now.cursor < chunk->end) {
		struct kalloc_block block = block_at(chunk, pool->now.cursor);

		err = visit(pool, block, arg);
		block = block_at(chunk, block.p);
		if (!err && !block_sane(block))
			err = -EUCLEAN;
		pool->now.cursor = err ? NULL : block_end(block);

		if (++n % BLOCKS_PER_STEP == 0) {
			pool_unlock(pool, _RET_IP_);
			cond_resched();
			pool_peek(pool);
		}
	}
	pool->now.cursor = NULL;
	pool_unlock(pool, _RET_IP_);
	return err;
}

struct survey {
	kalloc_survey_t survey;
	void *arg;
	void *done;	/* the cursor can move back, but no byte is reported twice */
};

static int survey_block(struct kalloc_pool *pool, struct kalloc_block block, void *arg)
{
	struct survey *survey = arg;
	struct kalloc_info info;

	if (block.p >= survey->done && block_sane(block)) {
		pool->ops->inspect(pool, block, &info);
		survey->survey(block, &info, survey->arg);
		survey->done = block_end(block);
	}
	return 0;
}

int kalloc_survey_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
			kalloc_survey_t survey, void *arg)
{
	return kalloc_walk_chunk(pool, chunk, survey_block, &(struct survey){ survey, arg });
}

int kalloc_survey(struct kalloc_pool *pool, kalloc_survey_t survey, void *arg)
{
	struct kalloc_chunk *chunk;
	int err = 0;
	u32 ref = 0;

	do {
		mutex_lock(&pool->mutex);
		chunk = kalloc_table_next(&pool->table, ref);
		if (chunk) {
			ref = chunk->stop;
			err = kalloc_survey_chunk(pool, chunk, survey, arg) ?: err;
		}
		mutex_unlock(&pool->mutex);
	} while (chunk);
	return err;
}
