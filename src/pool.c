// SPDX-License-Identifier: GPL-2.0
/* A pool's set-up, its lock in NMI, and its reports of callers' bugs. */
#include <linux/printk.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "pool.h"

/* Tens of microseconds: many times the longest that the default policy holds the lock. */
#define NMI_LOCK_TRIES	1000

/* The pool whose lock this CPU holds or waits for, outside NMI. */
DEFINE_PER_CPU(struct kalloc_pool *, kalloc_locking);

int kalloc_pool_init(struct kalloc_pool *pool, const struct kalloc_policy *policy, u32 align,
		     unsigned int flags)
{
	raw_spin_lock_init(&pool->lock);
	mutex_init(&pool->mutex);
	ratelimit_default_init(&pool->bug_limit);
	pool->ops = policy->ops;
	pool->index = policy->index;
	pool->flags = flags;
	pool->align = align;
	pool->overhead = align;
	pool->min_block = BLOCK_MIN;
	if (pool->ops == &kalloc_heap_ops) {
		pool->census = kmalloc(sizeof(*pool->census), GFP_KERNEL);
		if (!pool->census)
			return -ENOMEM;
	}
	if (pool->ops->init)
		pool->ops->init(pool);
	pool->salt = get_random_u32();
	kalloc_pool_clear(pool);
	return 0;
}

void kalloc_pool_exit(struct kalloc_pool *pool)
{
	kvfree(pool->table.slot);
	kfree(pool->census);
}

/* Take every free block off its list; they are filed again by kalloc_rebuild(). */
void kalloc_pool_drop_lists(struct kalloc_pool *pool)
{
	memset(&pool->lists, 0, sizeof(pool->lists));
	if (pool->census)
		memset(pool->census, 0, sizeof(*pool->census));
	pool->now.hint = 0;
	WRITE_ONCE(pool->listed, 0);
}

/* Forget every block. The new salt turns the old tags into noise. */
void kalloc_pool_clear(struct kalloc_pool *pool)
{
	memset(&pool->now, 0, sizeof(pool->now));
	kalloc_pool_drop_lists(pool);
	WRITE_ONCE(pool->listed, ALL_LISTED);
	pool->known_damage = NULL;
	/* As tag.h decodes it, this step adds more than any chunk's size to every tag. */
	pool->salt += (2 * CHUNK_MAX + BLOCK_ALIGN) * kalloc_keys.tag_in;
}

/* Hand a chunk that is in the table, with no live block, to the policy. */
void kalloc_pool_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	chunk->salt = pool->salt;
	chunk->shortcut.salt = tag_code(chunk, pool->overhead - BLOCK_ALIGN);
	chunk->brk = chunk->base;
	chunk->live = 0;
	pool->ops->add_chunk(pool, chunk);
}

/* @is_empty for the policies that count each chunk's live blocks. */
bool kalloc_none_live(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	return !chunk->live;
}

/*
 * A chunk's break is what sbrk() is to a heap in user space: the heap's extent
 * is measured by it, and the textbook policies search below it first. It moves
 * by what is missing, and by no less than a step.
 */
void kalloc_pool_move_break(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *to,
			    u32 request)
{
	void *brk = chunk->brk;
	bool eager = pool->flags & KALLOC_EAGER_BREAK;

	if (eager && brk == chunk->base)
		brk = chunk->first + BREAK_STEP;
	if (to > brk)
		brk += max_t(size_t, max_t(size_t, to - brk, BREAK_STEP), eager ? request : 0);
	brk = min(brk, chunk_limit(chunk));

	pool->now.extent += brk - chunk->brk;
	pool->peak_extent = max(pool->peak_extent, pool->now.extent);
	WRITE_ONCE(chunk->brk, brk);
}

/*
 * The code that an NMI interrupted cannot run until the NMI returns, and two
 * CPUs in NMI may each want the lock that the other interrupted. So never wait
 * for this CPU, and only briefly for another.
 */
bool kalloc_pool_lock_nmi(struct kalloc_pool *pool)
{
	unsigned long flags;
	unsigned int tries;

	if (this_cpu_read(kalloc_locking) == pool)
		return false;
	local_irq_save(flags);
	for (tries = 0; tries < NMI_LOCK_TRIES; tries++) {
		if (raw_spin_trylock(&pool->lock)) {
			pool_locked(pool, flags);
			__release(&pool->lock);	/* for sparse, pool_trylock() takes it */
			return true;
		}
		cpu_relax();
	}
	local_irq_restore(flags);
	return false;
}

/* Count and log a caller's bug. Not under the lock. */
void kalloc_pool_report(struct kalloc_pool *pool, const char *what, const void *at,
			unsigned long caller)
{
	atomic64_inc(&pool->bad_frees);
	if (__ratelimit(&pool->bug_limit))
		pr_err("arena %s: %s at %p, caller %pS\n", pool->name, what, at, (void *)caller);
}

static void start_over(struct kalloc_pool *pool)
{
	pool->distrusted = false;
	kalloc_pool_drop_lists(pool);
	irq_work_queue(&pool->kick);
}

void kalloc_pool_unlock_report(struct kalloc_pool *pool, unsigned long caller)
{
	const char *what = pool->fault;
	const void *at = pool->fault_at;

	__acquire(&pool->lock);	/* for sparse, pool_unlock() drops it */
	pool->fault = NULL;
	if (pool->distrusted)
		start_over(pool);
	pool_release(pool);
	kalloc_pool_report(pool, what, at, caller);
}

/* Note a caller's bug under the lock. */
void kalloc_pool_fault(struct kalloc_pool *pool, const char *what, const void *at)
{
	if (!pool->fault) {
		pool->fault = what;
		pool->fault_at = at;
	}
}

/*
 * A free block has been overwritten, so the lists that run through it cannot be
 * trusted. Drop them all and have a task rebuild them from the tags. Damage that
 * a rebuild has yet to reach is left to it, and is not reported again.
 */
void kalloc_pool_damaged(struct kalloc_pool *pool, const char *what, const void *at)
{
	if (chunk_ref(pagemap_chunk(at), at) >= pool->listed)
		return;
	if (at != xchg(&pool->known_damage, NULL))
		kalloc_pool_fault(pool, what, at);
	start_over(pool);
}
