// SPDX-License-Identifier: GPL-2.0
/*
 * A walk holds a heap's lock for a few blocks at a time, so it neither stalls the
 * heap's users nor keeps IRQs off for long. In between, a merge moves its cursor
 * back if the block there is swallowed. No frame changes its heap during a walk.
 */
#include <linux/sched.h>

#include "walk.h"

/* Let others have the lock. The cursor stays on a block, which may have changed. */
void kalloc_walk_pause(struct kalloc_heap *heap)
{
	struct kalloc_call *call = heap->call;

	kalloc_heap_unlock(heap);
	cond_resched();
	*call = KALLOC_CALL(call->caller);
	kalloc_heap_enter(heap, call);
}

/* Walk from *@p for as long as the frames are @heap's. */
static int walk_heap(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void **p, void *to,
		     kalloc_visit_t visit, void *arg)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	int err = 0;

	kalloc_heap_enter(heap, &call);
	heap->cursor = *p;
	while (heap->cursor < min(to, chunk->end) && heap_owns(heap, chunk, heap->cursor)) {
		struct kalloc_block block;

		err = visit(heap, heap_block(heap, chunk, heap->cursor), arg);
		if (err)
			break;
		block = heap_block(heap, chunk, heap->cursor);
		if (!block_sane(heap, block)) {
			err = -EUCLEAN;
			break;
		}
		heap->cursor = block_end(block);
		heap_spend(heap, CALL_EFFORT / WALK_STEP);
		if (!heap_has_effort(heap))
			kalloc_walk_pause(heap);
	}
	/* Once the lock is gone, the last block may grow over where the walk has ended. */
	*p = heap->cursor < chunk->end ? heap->cursor : to;
	heap->cursor = NULL;
	kalloc_heap_unlock(heap);
	return err;
}

/**
 * kalloc_walk() - visit blocks in the order of their addresses
 * @chunk: the chunk
 * @from: its start, or that of a piece or a hole
 * @to: where to stop
 * @visit: called for each block
 * @arg: passed to @visit
 *
 * Return: what @visit ended the walk with, -EUCLEAN if a tag leads nowhere, or 0.
 */
int kalloc_walk(struct kalloc_chunk *chunk, void *from, void *to, kalloc_visit_t visit, void *arg)
{
	struct kalloc_pool *pool = chunk->pool;
	void *p = max(from, chunk->first);
	int err = 0;

	lockdep_assert_held(&pool->mutex);
	/* A loan is made with preemption off, so it is soon over. */
	while (atomic_cmpxchg(&pool->loans, 0, -1))
		cond_resched();
	while (!err && p < min(to, READ_ONCE(chunk->end))) {
		if (chunk_owner(chunk, p) == NO_OWNER)
			p += FRAME_BYTES;
		else
			err = walk_heap(heap_of(chunk, p), chunk, &p, to, visit, arg);
	}
	atomic_set_release(&pool->loans, 0);
	return err;
}

/* A chunk whose walk ends early does not keep the others from being walked. */
int kalloc_walk_pool(struct kalloc_pool *pool, kalloc_visit_t visit, void *arg)
{
	struct kalloc_chunk *chunk;
	int err = 0;

	for_each_chunk(chunk, &pool->chunks)
		err = kalloc_walk(chunk, chunk->base, chunk_limit(chunk), visit, arg) ?: err;
	return err;
}

struct survey {
	kalloc_survey_t survey;
	void *arg;
	void *done;	/* The cursor can move back, but no byte is reported twice. */
};

static int survey_block(struct kalloc_heap *heap, struct kalloc_block block, void *arg)
{
	struct survey *survey = arg;
	struct kalloc_info info;

	if (block.p >= survey->done && block_sane(heap, block)) {
		heap->pool->ops->inspect(heap, block, &info);
		survey->survey(block, &info, survey->arg);
		survey->done = block_end(block);
	}
	return 0;
}

int kalloc_survey_piece(struct kalloc_chunk *chunk, void *start, void *end, kalloc_survey_t survey,
			void *arg)
{
	return kalloc_walk(chunk, start, end, survey_block, &(struct survey){ survey, arg });
}

int kalloc_survey(struct kalloc_pool *pool, kalloc_survey_t survey, void *arg)
{
	struct kalloc_chunk *chunk;
	int err = 0;
	u32 ref = 0;

	do {
		mutex_lock(&pool->mutex);
		chunk = kalloc_chunks_next(&pool->chunks, ref);
		if (chunk) {
			ref = chunk_first_ref(chunk) + 1;
			err = kalloc_survey_piece(chunk, chunk->base, chunk_limit(chunk), survey,
						  arg) ?: err;
		}
		mutex_unlock(&pool->mutex);
	} while (chunk);
	return err;
}
