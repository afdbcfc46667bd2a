// SPDX-License-Identifier: GPL-2.0
/* Setting up a pool and its heaps, and handing chunks to them. */
#include <linux/random.h>
#include <linux/slab.h>

#include "freelist.h"
#include "report.h"

static void clear_heap(struct kalloc_heap *heap)
{
	const struct kalloc_ops *ops = heap->pool->ops;

	memset((void *)heap + offsetof(struct kalloc_heap, free_bytes), 0,
	       ops->heap_bytes - offsetof(struct kalloc_heap, free_bytes));
	heap->relisting = false;
	WRITE_ONCE(heap->asked_for, false);
	heap->link_key = next_link_key(heap->link_key);
	if (ops->clear)
		ops->clear(heap);
}

/* The pool is zeroed, but for its flags, name and chunks. On failure, call kalloc_pool_exit(). */
int kalloc_pool_init(struct kalloc_pool *pool, const struct kalloc_policy *policy, u32 align,
		     unsigned int nr_nodes, unsigned int nr_heaps)
{
	mutex_init(&pool->mutex);
	kalloc_ratelimit_init(&pool->bug_limit);
	pool->policy = policy;
	pool->ops = policy->ops;
	pool->align = align;
	pool->overhead = align;
	pool->header = TAG_BYTES;
	pool->min_block = BLOCK_MIN;
	pool->nr_nodes = nr_nodes;
	if (pool->ops->init)
		pool->ops->init(pool);

	pool->heaps = kcalloc(nr_heaps, sizeof(*pool->heaps), GFP_KERNEL);
	if (!pool->heaps)
		return -ENOMEM;
	while (pool->nr_heaps < nr_heaps) {
		struct kalloc_heap *heap = kzalloc(pool->ops->heap_bytes, GFP_KERNEL);

		if (!heap)
			return -ENOMEM;
		pool->heaps[pool->nr_heaps++] = heap;
		raw_spin_lock_init(&heap->lock);
		heap->id = pool->nr_heaps;
		heap->pool = pool;
		heap->link_key = get_random_u32();
		clear_heap(heap);
	}
	return 0;
}

void kalloc_pool_exit(struct kalloc_pool *pool)
{
	struct kalloc_heap *heap;
	unsigned int i;

	for_each_heap(heap, i, pool)
		kfree(heap);
	kfree(pool->heaps);
}

void kalloc_pool_post(struct kalloc_pool *pool, enum kalloc_job job)
{
	if (!test_bit(job, &pool->jobs) && !test_and_set_bit(job, &pool->jobs))
		irq_work_queue(&pool->kick);
}

/* Forget every block. The caller then adds the chunks again. */
void kalloc_pool_clear(struct kalloc_pool *pool)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap;
	unsigned int i;

	for_each_heap(heap, i, pool) {
		kalloc_heap_enter(heap, &call);
		clear_heap(heap);
		kalloc_heap_unlock(heap);
	}
	atomic_long_set(&pool->used_bytes, 0);
	atomic_long_set(&pool->free_bytes, 0);
}

/* Hand the pieces of a chunk to the main heap of its node. Whatever was in them is forgotten. */
void kalloc_pool_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	struct kalloc_heap *heap = pool->heaps[chunk->node];
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	void *start, *end;

	/* As tag.h decodes it, this step adds more than any chunk's size to every old tag. */
	chunk->salt += (2 * TAG_PENDING + BLOCK_ALIGN) * kalloc_keys.tag_in;
	chunk->overhead = pool->overhead;
	chunk->brk = chunk->base;
	chunk->live = 0;
	for_each_piece(start, end, chunk) {
		kalloc_heap_enter(heap, &call);
		chunk_set_owner(chunk, start, end - start, heap->id);
		WRITE_ONCE(chunk->pool, pool);
		pool->ops->add_piece(heap, chunk, start, end);
		WRITE_ONCE(heap->spare_due, heap->locks);
		kalloc_heap_unlock(heap);
	}
}
