// SPDX-License-Identifier: GPL-2.0
/*
 * Locking a heap from any context.
 *
 * IRQs are off under a heap's lock, but an NMI, a kprobe or a tracepoint can still
 * call kalloc from there. What it interrupted cannot run until it returns, and two
 * such callers may each want the lock that the other interrupted. So a nested
 * caller never waits for its own CPU, and waits only briefly for another. It goes
 * to another heap instead. No caller holds two locks at one level.
 */
#include <linux/hardirq.h>
#include <linux/percpu.h>

#include "pool.h"

/* A task, a probe on its call, an NMI and a probe on that. */
#define MAX_DEPTH	4
#define NESTED_TRIES	8

/* A heap tells the pool of changes from this size up, so that CPUs seldom write to one line. */
#define WORTH_TELLING	SZ_16K

/**
 * struct locking - what one CPU is doing with heaps' locks
 * @depth: how many it holds or waits for
 * @heaps: whose they are, the outermost first
 */
struct locking {
	unsigned int depth;
	struct kalloc_heap *heaps[MAX_DEPTH];
};

static DEFINE_PER_CPU(struct locking, locking);

bool kalloc_is_nested(void)
{
	return in_nmi() || this_cpu_read(locking.depth);
}

static noinline bool try_briefly(struct kalloc_heap *heap, struct kalloc_call *call)
{
	unsigned int tries;

	for (tries = 0; tries < NESTED_TRIES; tries++) {
		if (raw_spin_trylock(&heap->lock)) {
			__release(&heap->lock);	/* Sparse sees the lock taken in the caller. */
			return true;
		}
		cpu_relax();
	}
	call->effort -= 2 * EFFORT_LOCK;
	return false;
}

/* A trylock always succeeds on a uniprocessor, so it cannot be left to tell. */
static noinline bool may_nest(struct locking *mine, unsigned int depth, struct kalloc_heap *heap)
{
	unsigned int i;

	for (i = 0; i < depth; i++)
		if (READ_ONCE(mine->heaps[i]) == heap)
			return false;
	return depth < MAX_DEPTH;
}

static __always_inline bool acquire(struct kalloc_heap *heap, struct kalloc_call *call)
{
	struct locking *mine;
	unsigned long flags;
	unsigned int depth;

	local_irq_save(flags);
	mine = this_cpu_ptr(&locking);
	depth = mine->depth;
	if (unlikely(depth) && !may_nest(mine, depth, heap))
		goto busy;
	WRITE_ONCE(mine->depth, depth + 1);
	WRITE_ONCE(mine->heaps[depth], heap);
	barrier();

	if (likely(!depth && !in_nmi())) {
		raw_spin_lock(&heap->lock);
		__release(&heap->lock);	/* Sparse cannot follow it to kalloc_heap_unlock(). */
	} else if (!try_briefly(heap, call)) {
		WRITE_ONCE(mine->depth, depth);
		goto busy;
	}
	heap->irq_flags = flags;
	heap->call = call;
	return true;

busy:
	local_irq_restore(flags);
	call->busy = true;
	return false;
}

bool kalloc_heap_lock(struct kalloc_heap *heap, struct kalloc_call *call)
{
	call->effort -= EFFORT_LOCK;
	if (unlikely(!acquire(heap, call)))
		return false;
	heap->locks++;
	return true;
}

void kalloc_heap_enter(struct kalloc_heap *heap, struct kalloc_call *call)
{
	WARN_ON_ONCE(!acquire(heap, call));
}

static __always_inline void tell_pool(struct kalloc_heap *heap)
{
	struct kalloc_pool *pool = heap->pool;
	long used = heap->used_bytes - heap->told_used, free = heap->free_bytes - heap->told_free;
	long all_used = atomic_long_read(&pool->used_bytes) + used;

	if (all_used > (long)heap->peak_used)
		heap->peak_used = all_used;
	/* In a small arena even small changes matter. */
	if (abs(free) < min_t(long, WORTH_TELLING, READ_ONCE(pool->chunks.held) / 64))
		return;
	atomic_long_add(used, &pool->used_bytes);
	atomic_long_add(free, &pool->free_bytes);
	heap->told_used = heap->used_bytes;
	heap->told_free = heap->free_bytes;
}

void kalloc_heap_unlock(struct kalloc_heap *heap)
{
	unsigned long flags = heap->irq_flags;

	tell_pool(heap);
	__acquire(&heap->lock);	/* For sparse; see acquire(). */
	raw_spin_unlock(&heap->lock);
	__this_cpu_dec(locking.depth);
	local_irq_restore(flags);
}
