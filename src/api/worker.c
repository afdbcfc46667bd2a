// SPDX-License-Identifier: GPL-2.0
/*
 * Any context can queue an irq_work, and that wakes the worker. The worker grows the
 * arena, empties its caches and repairs its heaps, none of which takes bounded time.
 */
#include <linux/hardirq.h>
#include <linux/topology.h>

#include "../cache/loan.h"
#include "../compat.h"
#include "failure.h"
#include "free.h"
#include "grow.h"
#include "pending.h"
#include "stock.h"
#include "trim.h"
#include "wait.h"
#include "worker.h"

/* Without a min_free, this part of an arena is kept free for callers that cannot grow it. */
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

static void ask_for_chunk(const struct kalloc_request *req, size_t need)
{
	struct kalloc_arena *arena = req->arena;

	kalloc_account_note_asker(&arena->supply.account, req->gfp);
	WRITE_ONCE(arena->node_wanted, numa_mem_id());
	ask(arena, &arena->chunk_wanted, need);
}

/* A call that cannot sleep has found no block at first. See that the next one does. */
void kalloc_ask_for_room(const struct kalloc_request *req, size_t need, bool refused)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_pool *pool = &arena->pool;

	if (need > CHUNK_MAX)
		return;
	if (refused && req->call.searched && is_slab(pool)) {
		atomic64_set(&arena->missed, request_code(req));
		kalloc_pool_post(pool, JOB_POINT_OUT);
	}
	/* Free pages in chunks that are too small can be exchanged for one that is not. */
	if (need <= arena_headroom(arena) ||
	    (refused && need > PAGE_SIZE && need <= pool_free_estimate(pool) &&
	     data_race(pool->chunks.nr_pieces) > 1)) /* A count that is a little old will do. */
		ask_for_chunk(req, need);
	if ((refused || need > arena_headroom(arena)) && is_slab(pool) &&
	    (atomic_read(&arena->caches.nr_open) ||
	     data_race(spare_heap(pool)->free_bytes))) /* likewise */
		kalloc_pool_post(pool, JOB_DRAIN);
}

static void keep_stocked(const struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_pool *pool = &arena->pool;
	size_t held = READ_ONCE(pool->chunks.held), free = pool_free_estimate(pool);

	if (free >= min_t(size_t, held / LOW_SHARE, CHUNK_MAX))
		return;
	if (arena_headroom(arena)) {
		if (!READ_ONCE(arena->min_free))
			ask_for_chunk(req, PAGE_SIZE);
	} else if (kalloc_caches_may_hold(&arena->caches) > 3 * READ_ONCE(arena->caches.budget) &&
		   time_after(jiffies, READ_ONCE(arena->caches.redrawn) + HZ / 10)) {
		/* Caches must not keep what is now scarce, but isolated CPUs are left in peace. */
		kalloc_pool_post(pool, JOB_REDRAW);
	}
}

/* If @p is from another node, ask for the caller's. Doing so in vain would only bloat the arena. */
static void keep_local(struct kalloc_request *req, void *p)
{
	struct kalloc_arena *arena = req->arena;
	unsigned int node = pool_node(&arena->pool, numa_mem_id());
	size_t need;

	if (frame_of_live(p)->chunk->node == node || test_bit(node, &arena->dry_nodes) ||
	    data_race(arena->pool.heaps[node]->free_bytes) >= req->size) /* an estimate */
		return;
	need = kalloc_chunk_need(arena, req->size, req->align);
	if (need <= arena_headroom(arena))
		ask_for_chunk(req, need);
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
		if (arena->caches.cpu && cache_has_lapped(&arena->caches))
			kalloc_ebb_note_lap(arena);
	} else {
		if (p)
			keep_stocked(req);
		if (unlikely(req->call.busy || in_nmi()) && is_slab(pool) &&
		    kalloc_spare_is_low(pool, req->size))
			ask(arena, &arena->spare_wanted, req->size);
	}
	keep_min_free(arena, req->gfp);
	if (pool->nr_nodes > 1 && p)
		keep_local(req, p);
}

/* At the limit, do for the next call what a call that may block does for itself. */
static void make_room(struct kalloc_arena *arena, size_t need, gfp_t gfp, int nid)
{
	bool served;

	mutex_lock(&arena->pool.mutex);
	kalloc_reclaim(arena, ALL_CPUS);
	served = kalloc_largest_free(arena, MAX_HEAPS) >= need;
	if (!served)
		kalloc_make_room(arena, need);
	mutex_unlock(&arena->pool.mutex);
	if (!served && kalloc_grow(arena, need, gfp, nid) == -ENOSPC)
		kalloc_trade_reserve(arena, need, gfp);
}

static void grow(struct kalloc_arena *arena, size_t need, gfp_t gfp)
{
	int nid = READ_ONCE(arena->node_wanted);
	unsigned int node = pool_node(&arena->pool, nid);

	if (kalloc_grow(arena, need, gfp, nid))
		make_room(arena, need, gfp, nid);
	else if (data_race(arena->pool.heaps[node]->free_bytes) < need / 2) /* an estimate */
		set_bit(node, &arena->dry_nodes);
	else
		clear_bit(node, &arena->dry_nodes);
}

/*
 * A call that cannot block has little time to search among blocks that may not fit, but it
 * does find one that has just been freed. So take the block that it missed, and free that.
 */
static void point_out(struct kalloc_arena *arena)
{
	u64 wanted = atomic64_read(&arena->missed);
	struct kalloc_heap *heap;
	unsigned int i;
	void *p;

	for_each_heap(heap, i, &arena->pool) {
		struct kalloc_call call = { _RET_IP_, PATIENT_EFFORT, true };

		kalloc_heap_enter(heap, &call);
		p = kalloc_slab_alloc(heap, wanted >> 32, (u32)wanted).p;
		if (p)
			kalloc_slab_free(heap, kalloc_frame_of(p)->chunk, p);
		kalloc_heap_unlock(heap);
		if (p) {
			WRITE_ONCE(arena->pointed_out, heap);
			return;
		}
	}
}

static void work(struct work_struct *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, work);
	int need = atomic_read(&arena->chunk_wanted);
	struct kalloc_bill bill = kalloc_bill_start(&arena->supply.account);
	struct kalloc_pool *pool = &arena->pool;

	/* Requests that arrive meanwhile are served by this growth, unless they need more. */
	while (need) {
		grow(arena, need, bill.gfp);
		if (atomic_try_cmpxchg(&arena->chunk_wanted, &need, 0))
			break;
	}
	if (test_and_clear_bit(JOB_STOCK, &pool->jobs))
		kalloc_stock_up_with(arena, bill.gfp);
	kalloc_bill_end(&bill);

	mutex_lock(&pool->mutex);
	kalloc_settle(arena);
	if (test_and_clear_bit(JOB_REDRAW, &pool->jobs))
		kalloc_caches_redraw(&arena->caches, UNISOLATED_CPUS);
	if (test_and_clear_bit(JOB_LEND, &pool->jobs))
		kalloc_loans_grant(pool);
	if (test_and_clear_bit(JOB_DRAIN, &pool->jobs))
		kalloc_reclaim(arena, ALL_CPUS);
	if (test_and_clear_bit(JOB_EBB, &pool->jobs))
		kalloc_ebb(arena);
	if (test_and_clear_bit(JOB_POINT_OUT, &pool->jobs))
		point_out(arena);
	mutex_unlock(&pool->mutex);
	announce_room(arena);
}

static void kick(struct irq_work *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, pool.kick);
	int spare_wanted = atomic_xchg(&arena->spare_wanted, 0);
	struct kalloc_call call = { _RET_IP_, PATIENT_EFFORT, true };
	struct kalloc_pool *pool = &arena->pool;

	kalloc_report_late_failure(arena);
	if (READ_ONCE(arena->dying))
		return;
	if (test_and_clear_bit(JOB_SET_ASIDE, &pool->jobs))
		kalloc_spare_balance(near_heap(pool), CLASS_MIN, pool->align, false, &call);
	if (spare_wanted)
		kalloc_spare_stock(&arena->pool, spare_wanted);
	kalloc_finish_frees(arena, &call);
	if (READ_ONCE(arena->pool.jobs) || atomic_read(&arena->chunk_wanted) ||
	    frees_are_put_off(arena))
		queue_work(kalloc_unbound_wq, &arena->work);
	kalloc_waiters_kick(&arena->waiters);
}

void kalloc_worker_init(struct kalloc_arena *arena)
{
	/* On RT the thread that runs other irq_work stops when its CPU goes offline. */
	arena->pool.kick = IRQ_WORK_INIT_HARD(kick);
	arena->stock_failed_at = jiffies - LONG_MAX;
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
