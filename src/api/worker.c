// SPDX-License-Identifier: GPL-2.0
/*
 * Any context can queue an irq_work, and that wakes the worker. The worker grows the
 * arena, empties its caches and repairs its heaps, none of which takes bounded time.
 */
#include <linux/hardirq.h>
#include <linux/topology.h>

#include "../cache/loan.h"
#include "../compat.h"
#include "free.h"
#include "grow.h"
#include "pending.h"
#include "trim.h"
#include "worker.h"

/* The worker keeps this part of a growable arena free for callers that cannot grow it. */
#define LOW_SHARE	8

/* Raise *@wanted to @size, and wake whoever sees to it if that changes it. */
static void ask(struct kalloc_arena *arena, atomic_t *wanted, int size)
{
	int old = atomic_read(wanted);

	while (old < size) {
		if (atomic_try_cmpxchg(wanted, &old, size)) {
			irq_work_queue(&arena->pool.kick);
			break;
		}
	}
}

static void ask_for_chunk(struct kalloc_arena *arena, size_t need)
{
	if (need > arena_headroom(arena))
		return;
	WRITE_ONCE(arena->node_wanted, numa_mem_id());
	ask(arena, &arena->chunk_wanted, need);
}

/* A call that cannot sleep has found no block at first. See that the next one does. */
void kalloc_ask_for_room(struct kalloc_arena *arena, size_t need)
{
	struct kalloc_pool *pool = &arena->pool;

	if (need <= arena_headroom(arena))
		ask_for_chunk(arena, need);
	else if (is_slab(pool) && need <= CHUNK_MAX &&
		 (atomic_read(&arena->caches.nr_open) || data_race(spare_heap(pool)->free_bytes)))
		kalloc_pool_post(pool, JOB_DRAIN);
}

static void keep_stocked(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;
	size_t held = READ_ONCE(pool->chunks.held), free = pool_free_estimate(pool);

	if (free >= min_t(size_t, held / LOW_SHARE, CHUNK_MAX))
		return;
	if (arena_headroom(arena))
		ask_for_chunk(arena, PAGE_SIZE);
	/* Caches that filled while there was plenty must not keep what is now scarce. */
	else if (kalloc_caches_may_hold(&arena->caches) > 3 * kalloc_cache_budget(pool))
		kalloc_pool_post(pool, JOB_DRAIN);
}

/* A call has been to the heaps, and has got @p or nothing. Prepare for the calls after it. */
void kalloc_plan_ahead(struct kalloc_request *req, void *p)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_pool *pool = &arena->pool;

	if (req->call.patient) {
		/* More memory brings more regions in which blocks may be cached. */
		if (p && arena->caches.cpu && arena_headroom(arena) &&
		    kalloc_cache_is_cramped(&arena->caches))
			kalloc_grow(arena, PAGE_SIZE, req->gfp | __GFP_NORETRY, NUMA_NO_NODE);
	} else {
		if (p)
			keep_stocked(arena);
		if (unlikely(req->call.busy || in_nmi()) && is_slab(pool) &&
		    kalloc_spare_is_low(pool, req->size))
			ask(arena, &arena->spare_wanted, req->size);
	}
	if (pool->nr_nodes > 1 && p &&
	    frame_of_live(p)->chunk->node != pool_node(pool, numa_mem_id()) &&
	    data_race(pool->heaps[pool_node(pool, numa_mem_id())]->free_bytes) < req->size)
		ask_for_chunk(arena, kalloc_chunk_need(arena, req->size, req->align));
}

static void work(struct work_struct *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, work);
	int need = atomic_read(&arena->chunk_wanted);
	struct kalloc_pool *pool = &arena->pool;
	bool starved = false;

	/* Requests that arrive meanwhile are served by this growth, unless they need more. */
	while (need) {
		starved |= !!kalloc_grow(arena, need, GFP_KERNEL, READ_ONCE(arena->node_wanted));
		if (atomic_try_cmpxchg(&arena->chunk_wanted, &need, 0))
			break;
	}

	mutex_lock(&pool->mutex);
	kalloc_settle(arena);
	if (test_and_clear_bit(JOB_REDRAW, &pool->jobs))
		kalloc_caches_redraw(&arena->caches, UNISOLATED_CPUS);
	if (test_and_clear_bit(JOB_DRAIN, &pool->jobs) || starved)
		kalloc_reclaim(arena, ALL_CPUS);
	mutex_unlock(&pool->mutex);
}

static void kick(struct irq_work *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, pool.kick);
	int spare_wanted = atomic_xchg(&arena->spare_wanted, 0);

	if (READ_ONCE(arena->dying))
		return;
	if (spare_wanted)
		kalloc_spare_stock(&arena->pool, spare_wanted);
	kalloc_finish_frees(arena, &KALLOC_CALL(_RET_IP_));
	if (READ_ONCE(arena->pool.jobs) || atomic_read(&arena->chunk_wanted) ||
	    frees_are_put_off(arena))
		queue_work(kalloc_unbound_wq, &arena->work);
}

void kalloc_worker_init(struct kalloc_arena *arena)
{
	/* On RT the thread that runs other irq_work stops when its CPU goes offline. */
	arena->pool.kick = IRQ_WORK_INIT_HARD(kick);
	INIT_WORK(&arena->work, work);
}

void kalloc_worker_exit(struct kalloc_arena *arena)
{
	/* Each can queue the other, so first keep the kick from doing so. */
	smp_store_mb(arena->dying, true); /* Pairs with the barrier in irq_work_single(). */
	irq_work_sync(&arena->pool.kick);
	cancel_work_sync(&arena->work);
	irq_work_sync(&arena->pool.kick);
}
