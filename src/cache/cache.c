// SPDX-License-Identifier: GPL-2.0
/*
 * What a cache does when a bin is empty or the cache is full. Blocks move from and to
 * a heap in batches, under one lock.
 */
#include <linux/jiffies.h>
#include <linux/topology.h>

#include "../heap/report.h"
#include "../pages/region.h"
#include "bin.h"
#include "budget.h"
#include "depot.h"
#include "loan.h"

/* Give the cache a home. False if a drain, a waiting caller or a fresh start keeps it closed. */
static noinline bool open_cache(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int node = pool_node(caches->pool, numa_mem_id());

	if (atomic_read(&caches->fresh_calls) || atomic_read_acquire(&caches->pauses))
		return false;
	/* Pairs with the barrier in kalloc_caches_pause(): one of the two sees the other. */
	smp_store_mb(cache->in_use, true);
	if (atomic_read(&caches->pauses)) {
		WRITE_ONCE(cache->in_use, !!cache->home);
		return false;
	}
	if (!cache->home) {
		cache->home = kalloc_home_heap(caches->pool, node,
					       atomic_fetch_inc(&caches->tickets[node]));
		atomic_inc(&caches->nr_open);
	}
	WRITE_ONCE(cache->node, 1 + node);
	return true;
}

/* Enter this CPU's cache, open, and with preemption off until leave(). */
static __always_inline struct kalloc_cache *enter(struct kalloc_caches *caches)
{
	struct kalloc_cache *cache;

	preempt_disable();
	cache = raw_cpu_ptr(caches->cpu);
	if (cache_enter(cache)) {
		if (likely(!cache_is_closed(cache)) || open_cache(caches, cache))
			return cache;
		cache_leave(cache);
	}
	preempt_enable();
	return NULL;
}

static __always_inline void leave(struct kalloc_cache *cache)
{
	cache_leave(cache);
	preempt_enable();
}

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
static void *refill(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		    u32 align, struct kalloc_call *call)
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
static void drop_if_damaged(struct kalloc_caches *caches, struct kalloc_cache *cache,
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

/*
 * Large blocks are not rounded, and most of their sizes never come again. So a bin takes only
 * the size that was last asked for, and gives up its blocks one by one to a size that wants it.
 */
static void offer_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, u32 size,
		      struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, large_bin(size));

	if (bin->first && bin->size != size && call->effort >= CALL_EFFORT)
		kalloc_bin_flush(caches, cache, large_bin(size), bin->count - 1, call);
	if (!bin->first)
		bin->size = size;
}

static __always_inline unsigned int bin_for(u32 size)
{
	return likely(size <= CLASS_MAX) ? class_of(size) : large_bin(size);
}

void *kalloc_cache_alloc(struct kalloc_caches *caches, u32 size, u32 align,
			 struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	unsigned int number = bin_for(size);
	struct kalloc_chain *bin;
	void *p = NULL;

	if (!cache)
		return NULL;
	bin = cache_bin(cache, number);
	if (bin->first && bin->size == size && !cache_pop(cache, number, align, false, &p))
		drop_if_damaged(caches, cache, bin, call);
	if (!p && number < NR_CLASSES)
		p = refill(caches, cache, number, align, call);
	else if (!p)
		offer_bin(caches, cache, size, call);
	leave(cache);
	return p;
}

/* Whether the regions that a block of @size at @p can reach allow it to be cached. */
static bool admit_block(struct kalloc_pool *pool, struct kalloc_frame *frame, void *p, u32 size,
			struct kalloc_call *call)
{
	void *start = frame_start(p);
	size_t reach = FRAME_BYTES + CLASS_MAX + pool->overhead;

	/* Once a frame is admitted, so is every block of a class that starts in it. */
	if (!READ_ONCE(frame->cache_node)) {
		call->effort -= EFFORT_LOOK;
		if (!kalloc_regions_claim(&pool->chunks, frame->chunk, start, start + reach))
			return false;
		WRITE_ONCE(frame->cache_node, 1 + frame->chunk->node);
	}
	return size <= CLASS_MAX || kalloc_regions_claim(&pool->chunks, frame->chunk, p, p + size);
}

/* Choosing the clean regions anew empties every cache, so it is done ten times a second at most. */
static void note_turned_away(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	if (++cache->turned_away < 2 * CRAMPED_FREES)
		return;
	cache->turned_away = CRAMPED_FREES;
	if (time_after(jiffies, READ_ONCE(caches->redrawn) + HZ / 10))
		kalloc_pool_post(caches->pool, JOB_REDRAW);
}

/*
 * Whether the cache, which is for the node of @frame, takes a block of its bin @number. A full
 * one takes it first and makes room afterwards, so that the call never has to merge it as well.
 */
static bool take_in(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int number,
		    struct kalloc_frame *frame, struct kalloc_entry entry, struct kalloc_call *call)
{
	long size = cache_bin(cache, number)->size;

	if (cache->room < size)
		kalloc_adjust_limit(caches, cache, size, call);
	/* A block is not worth many others. */
	if (cache->room < size &&
	    (number >= NR_CLASSES || size > cache->limit / 2 || call->effort <= EFFORT_FLUSH)) {
		if (atomic_long_read(&caches->bytes) > 2 * cache->limit)
			note_turned_away(caches, cache);
		return false;
	}
	if (!admit_block(caches->pool, frame, entry.p, size, call)) {
		note_turned_away(caches, cache);
		return false;
	}
	cache_add(cache, number, entry);
	if (cache->room < 0)
		kalloc_cache_make_room(caches, cache, number, 0, call);
	return true;
}

bool kalloc_cache_free(struct kalloc_caches *caches, struct kalloc_frame *frame, u32 size,
		       struct kalloc_entry entry, struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	unsigned int number = bin_for(size);
	bool done;

	if (!cache)
		return false;
	call->effort -= EFFORT_LOCK;
	done = cache_bin(cache, number)->size == size && frame->chunk->node + 1 == cache->node &&
	       take_in(caches, cache, number, frame, entry, call);
	if (unlikely(atomic_read(&caches->fresh_calls) == FRESH_CALLS))
		WRITE_ONCE(cache->node, CACHE_CLOSED);
	leave(cache);
	return done;
}

/* Whether this CPU's cache keeps turning blocks away for want of a region. It says so only once. */
bool kalloc_cache_is_cramped(struct kalloc_caches *caches)
{
	if (likely(this_cpu_read(caches->cpu->turned_away) < CRAMPED_FREES) ||
	    kalloc_regions_left(&caches->pool->chunks))
		return false;
	this_cpu_write(caches->cpu->turned_away, 0);
	return true;
}

/*
 * No heap has a block of @size. Unless this CPU has one, try to merge one of its
 * other blocks. Returns whether that has taken time.
 */
bool kalloc_cache_spill(struct kalloc_caches *caches, u32 size, struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	struct kalloc_call spill = { call->caller, EFFORT_SPILL };
	unsigned int number = bin_for(size);

	if (!cache)
		return false;
	if (cache->room < cache->limit &&
	    !(cache_bin(cache, number)->first && cache_bin(cache, number)->size == size) &&
	    !(number < NR_CLASSES && depot_has(caches, cache->home, number)))
		kalloc_cache_flush(caches, cache, &spill);
	leave(cache);
	call->effort -= EFFORT_LOOK;
	if (spill.effort == EFFORT_SPILL)
		return false;
	call->effort -= 2 * EFFORT_LOOK + EFFORT_SPILL - spill.effort;
	return true;
}

/* A block of this CPU's from @size up to twice that, since a longer search takes too long. */
struct kalloc_grant kalloc_cache_alloc_larger(struct kalloc_caches *caches, u32 size, u32 align)
{
	struct kalloc_cache *cache = enter(caches);
	struct kalloc_grant grant = NO_GRANT;
	unsigned int class, last;

	if (!cache)
		return grant;
	last = cache->room < cache->limit ? class_of(min(2 * size, (u32)CLASS_MAX)) : 0;
	for (class = class_of(size); class <= last; class++) {
		if (cache_bin(cache, class)->first) {
			cache_pop(cache, class, align, false, &grant.p);
			grant.size = class_size(class);
			break;
		}
	}
	leave(cache);
	return grant;
}
