// SPDX-License-Identifier: GPL-2.0
/* Filling a bin that has no block to hand out. Blocks come in batches, under one lock. */
#include <linux/topology.h>

#include "../heap/report.h"
#include "bin.h"
#include "budget.h"
#include "depot.h"
#include "loan.h"

/* Take up to @want blocks from @heap. Returns how many. */
static u32 take_batch(struct kalloc_heap *heap, unsigned int class, u32 align,
		      struct kalloc_entry *entries, u32 want, struct kalloc_call *call)
{
	u32 got;

	if (!slab_is_worth_a_search(heap, class_size(class), align, call) ||
	    !kalloc_heap_lock(heap, call))
		return 0;
	call->searched = heap->id;
	/* Linking the blocks is part of the call too. */
	call->effort -= (want - 1) * EFFORT_LINK;
	got = kalloc_slab_take(heap, class, align, entries, want);
	call->effort += (want - max(got, 1U)) * EFFORT_LINK;
	kalloc_heap_unlock(heap);
	return got;
}

/* A CPU whose own node has no memory left in the arena goes over to the node that has most. */
static noinline struct kalloc_heap *source_among_nodes(struct kalloc_pool *pool,
						       struct kalloc_cache *cache)
{
	unsigned int own = pool_node(pool, numa_mem_id()), best = own, node;

	/* These are read without the locks, and a wrong guess only costs time. */
	if (data_race(pool->heaps[own]->free_bytes + cache->home->free_bytes) < 4 * CLASS_MAX)
		for (node = 0; node < pool->nr_nodes; node++)
			if (data_race(pool->heaps[node]->free_bytes > /* as above */
				      pool->heaps[best]->free_bytes + 4 * CLASS_MAX))
				best = node;
	WRITE_ONCE(cache->node, 1 + best);
	return best == own ? cache->home : pool->heaps[best];
}

/* The block at @p is dropped, and so are @others that are sound. */
static void __cold report_state(struct kalloc_caches *caches, void *p, u32 others,
				struct kalloc_call *call)
{
	kalloc_report_bug(caches->pool, "overwritten tag or state of a cached block", p,
			  call->caller);
	atomic_long_add(1 + others, &caches->pool->lost);
	kalloc_pool_post(caches->pool, JOB_REPAIR);
	kalloc_pool_post(caches->pool, JOB_RECOVER);
	call->effort -= EFFORT_BLOCK;
}

/* A bin asks for twice as many blocks each time. */
static u32 next_batch(struct kalloc_cache *cache, unsigned int class)
{
	u32 want = clamp_t(u32, 2 * cache->batch[class], 1, BATCH_MAX);

	if (want > 2 && want * class_size(class) > min_t(long, BATCH_BYTES, cache->limit / 4))
		want = max(want / 2, 2U);
	cache->batch[class] = want;
	return want;
}

/* How many of @want blocks the cache has room for, and the call has the effort to link. */
static u32 affordable(const struct kalloc_cache *cache, unsigned int class, u32 want,
		      const struct kalloc_call *call)
{
	while (want > 1 && ((long)((want - 1) * class_size(class)) > cache->room ||
			    (int)want * 2 * EFFORT_LINK > call->effort - EFFORT_BLOCK))
		want /= 2;
	return want;
}

/* Let an empty bin have the chain that waits at @heap, and hand out its first block. */
static __always_inline void *adopt_chain(struct kalloc_caches *caches, struct kalloc_cache *cache,
					 struct kalloc_heap *heap, unsigned int class, u32 align,
					 struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, class);
	void *p = NULL;

	if (!depot_has(caches, heap, class) || bin->first ||
	    !kalloc_depot_take(caches, heap, class, bin, call))
		return NULL;
	cache->room -= chain_bytes(bin);
	if (cache->room < 0)
		cache_raise_limit(caches, cache, -cache->room);
	cache_pop(cache, class, align, false, &p);
	return p;
}

/* Fill the bin of @class, and return one more block for the caller. */
void *kalloc_bin_refill(struct kalloc_caches *caches, struct kalloc_cache *cache,
			unsigned int class, u32 align, struct kalloc_call *call)
{
	struct kalloc_pool *pool = caches->pool;
	struct kalloc_heap *heap = cache->home, *main;
	struct kalloc_chain *bin = cache_bin(cache, class);
	struct kalloc_entry entries[BATCH_MAX] __uninitialized;
	u32 want, got = 0, i;
	long need;
	void *p;

	call->effort -= 2 * EFFORT_LOOK;
	if (pool->nr_nodes > 1)
		heap = source_among_nodes(pool, cache);
	p = adopt_chain(caches, cache, heap, class, align, call);
	if (p)
		return p;

	main = pool->heaps[cache->node - 1];
	want = next_batch(cache, class);
	/* A search in vain could leave a call that cannot block no time for the main heap. */
	if (call->patient || heap == main || slab_will_serve(heap, bin->size, align) ||
	    !slab_will_serve(main, bin->size, align))
		got = take_batch(heap, class, align, entries, affordable(cache, class, want, call),
				 call);
	if (!got && heap != main && has_time_to_finish(call)) {
		if (!kalloc_loan_borrow(heap, main, call))
			heap = main;
		got = take_batch(heap, class, align, entries, affordable(cache, class, want, call),
				 call);
	}
	if (!got)
		return adopt_chain(caches, cache, main, class, align, call);

	/* A block whose state is overwritten may be in use, so not even a link is written to it. */
	for (i = 0; i < got; i++) {
		if (unlikely(READ_ONCE(*entry_state(entries[i])) != STATE_CACHED)) {
			report_state(caches, entries[i].p, got - 1 - i, call);
			return NULL;
		}
		if (i == got - 1)
			break;
		chain_push(bin, entries[i]);
		cache->room -= bin->size;
	}
	WRITE_ONCE(*entry_state(entries[i]), class);
	cache->allocs++;
	cache->refilled = class;
	/* This is for the next batch. Done first, it could leave no time to explain a failure. */
	if (call->effort > 0) {
		call->effort -= EFFORT_LOCK;
		need = (want - 1) * bin->size;
		kalloc_adjust_limit(caches, cache, need, call);
		kalloc_cache_make_room(caches, cache, 0, min(need, cache->limit / 2), call);
	}
	return entries[i].p;
}

/* The first block of a bin could not be handed out. Forget it if that is because of damage. */
void kalloc_bin_drop_damaged(struct kalloc_caches *caches, struct kalloc_cache *cache,
			     struct kalloc_chain *bin, struct kalloc_call *call)
{
	struct kalloc_link link;

	if (!chain_peek(bin, &link)) {
		cache->room += chain_bytes(bin);
		kalloc_chain_drop(caches->pool, bin, call);
	} else if (READ_ONCE(*entry_state(chain_first(bin))) != STATE_CACHED) {
		report_state(caches, bin->first, 0, call);
		chain_advance(bin, link);
		cache->room += bin->size;
	}
}
