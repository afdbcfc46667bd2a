// SPDX-License-Identifier: GPL-2.0
/*
 * A block whose free is put off is marked as pending, so that a second free is refused.
 *
 * Those that found their heap's lock busy wait on a lock-free stack, linked through
 * their first word. Any CPU pushes. One at a time takes the whole stack and works
 * through it. A link is believed only if it leads to a pending block of the same arena.
 */
#include <linux/export.h>

#include "../heap/report.h"
#include "free.h"
#include "pending.h"

static void *link_code_of(const void *p)
{
	return (void *)((unsigned long)p ^ (unsigned long)kalloc_keys.sum[0]);
}

void kalloc_put_off(struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_arena *arena = arena_of(chunk->pool);
	void *head = READ_ONCE(arena->put_off), *seen;
	bool marked;

	preempt_disable();
	marked = chunk->pool->ops->set_pending(chunk, p, true);
	preempt_enable();
	if (!marked)
		return;
	for (;; head = seen) {
		*(void **)p = link_code_of(head);
		seen = cmpxchg(&arena->put_off, head, p);
		if (seen == head)
			break;
	}
	irq_work_queue(&arena->pool.kick);
}

/* Make the pending block at @p live again, for its free to go ahead. Preemption is off. */
static struct kalloc_chunk *revive(const struct kalloc_pool *pool, const void *p)
{
	struct kalloc_chunk *chunk = READ_ONCE(kalloc_frame_of(p)->chunk);

	if (!chunk || !chunk->pool || (pool && chunk->pool != pool) ||
	    !chunk->pool->ops->set_pending(chunk, (void *)p, false))
		return NULL;
	return chunk;
}

/* Carry out frees that were put off, while the call's effort lasts. */
void kalloc_finish_frees(struct kalloc_arena *arena, struct kalloc_call *call)
{
	if (!frees_are_put_off(arena) || kalloc_is_nested())
		return;
	preempt_disable();
	if (test_and_set_bit_lock(0, &arena->finishing))
		goto out;
	while (call->effort > 3 * EFFORT_BLOCK) {
		void *p = arena->taken_up ?: xchg(&arena->put_off, NULL);
		struct kalloc_chunk *chunk = p ? revive(&arena->pool, p) : NULL;

		WRITE_ONCE(arena->taken_up, chunk ? link_code_of(*(void **)p) : NULL);
		if (!p)
			break;
		call->effort -= EFFORT_BLOCK + EFFORT_LOCK;
		if (chunk)
			kalloc_put_in_heap(chunk, p, call);
		else
			kalloc_report_bug(&arena->pool, "overwritten link in a free block", p,
					  call->caller);
	}
	clear_bit_unlock(0, &arena->finishing);
out:
	preempt_enable();
}

static void free_after_rcu(struct rcu_head *rcu)
{
	const void *p = container_of(rcu, struct kalloc_rcu_head, rcu)->block;
	bool revived;

	preempt_disable();
	revived = revive(NULL, p);
	preempt_enable();
	if (revived || kalloc_mapping_find(p, MAPPING_PENDING, MAPPING_LIVE))
		kalloc_free(p);
	else
		kalloc_report_bug(&kalloc_default_arena()->pool, "overwritten kalloc_rcu_head", rcu,
				  _RET_IP_);
}

/* Returns the arena of the live block at @p, which is now pending; or NULL. */
static struct kalloc_arena *mark_pending(const void *p)
{
	struct kalloc_mapping *mapping = kalloc_mapping_find(p, MAPPING_LIVE, MAPPING_PENDING);
	struct kalloc_chunk *chunk;
	bool marked = false;

	if (mapping)
		return mapping->arena;
	preempt_disable();
	chunk = READ_ONCE(kalloc_frame_of(p)->chunk);
	if (kalloc_usable_size(p) && !chunk->of_mapping)
		marked = chunk->pool->ops->set_pending(chunk, (void *)p, true);
	preempt_enable();
	return marked ? arena_of(chunk->pool) : NULL;
}

void __kalloc_free_rcu(const void *p, size_t offset)
{
	struct kalloc_rcu_head *head = container_of((void *)p + offset, typeof(*head), rcu);
	struct kalloc_arena *arena = mark_pending(p);

	if (!arena) {
		kalloc_refuse(p, _RET_IP_);
		return;
	}
	if (!READ_ONCE(arena->used_rcu))
		WRITE_ONCE(arena->used_rcu, true);
	head->block = p;
	call_rcu(&head->rcu, free_after_rcu);
}
EXPORT_SYMBOL_GPL(__kalloc_free_rcu);
