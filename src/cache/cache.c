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

	if (atomic_read_acquire(&caches->pauses) || atomic_read(&caches->fresh_calls))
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

	if (!kalloc_slab_may_serve(heap, class_size(class), false) || !kalloc_heap_lock(heap, call))
		return 0;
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

static void __cold report_state(struct kalloc_caches *caches, void *p, struct kalloc_call *call)
{
	kalloc_report_bug(caches->pool, "overwritten tag or state of a cached block", p,
			  call->caller);
	kalloc_pool_post(caches->pool, JOB_REPAIR);
	kalloc_pool_post(caches->pool, JOB_RECOVER);
	call->effort -= EFFORT_BLOCK;
}

/* A bin asks for twice as many blocks each time, as far as the cache has room for them. */
static u32 next_batch(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		      struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, class);
	u32 want = clamp_t(u32, 2 * cache->batch[class], 1, BATCH_MAX);

	if (want > 2 && want * bin->size > min_t(long, BATCH_BYTES, cache->limit / 4))
		want = max(want / 2, 2U);
	cache->batch[class] = want;
	kalloc_cache_make_room(caches, cache, class, (want - 1) * bin->size, call);
	while (want > 1 && ((long)((want - 1) * bin->size) > cache->room ||
			    (int)want * 2 * EFFORT_LINK > call->effort - EFFORT_BLOCK))
		want /= 2;
	return want;
}

/* Let an empty bin have the chain that waits at @heap, and hand out its first block. */
static void *adopt_chain(struct kalloc_caches *caches, struct kalloc_cache *cache,
			 struct kalloc_heap *heap, unsigned int class, u32 align,
			 struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, class);
	void *p = NULL;

	if (bin->first || !kalloc_depot_take(caches, heap, class, bin, call))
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
	u32 want, got, i;
	void *p;

	if (pool->nr_nodes > 1)
		heap = source_among_nodes(pool, cache);
	p = adopt_chain(caches, cache, heap, class, align, call);
	if (p)
		return p;

	main = pool->heaps[cache->node - 1];
	want = next_batch(caches, cache, class, call);
	got = take_batch(heap, class, align, entries, want, call);
	if (!got && heap != main) {
		if (!kalloc_loan_borrow(heap, main, call))
			heap = main;
		if (call->effort < CALL_EFFORT / 2)
			want = 1;
		got = take_batch(heap, class, align, entries, want, call);
	}
	if (!got)
		return adopt_chain(caches, cache, main, class, align, call);

	/* A block whose state is overwritten may be in use, so not even a link is written to it. */
	for (i = 0; i < got; i++) {
		if (unlikely(READ_ONCE(*entry_state(entries[i])) != STATE_CACHED)) {
			report_state(caches, entries[i].p, call);
			return NULL;
		}
		if (i == got - 1)
			break;
		chain_push(bin, entries[i]);
		cache->room -= bin->size;
	}
	WRITE_ONCE(*entry_state(entries[i]), class);
	cache->allocs++;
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
		report_state(caches, bin->first, call);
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
static bool admit_block(struct kalloc_pool *pool, struct kalloc_frame *frame, void *p, u32 size)
{
	void *start = frame_start(p);
	size_t reach = FRAME_BYTES + CLASS_MAX + pool->overhead;

	/* Once a frame is admitted, so is every block of a class that starts in it. */
	if (!READ_ONCE(frame->cache_node)) {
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

bool kalloc_cache_free(struct kalloc_caches *caches, struct kalloc_frame *frame, u32 size,
		       struct kalloc_entry entry, struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	unsigned int number = bin_for(size);
	bool done = false;

	if (!cache)
		return false;
	if (cache_bin(cache, number)->size == size && frame->chunk->node + 1 == cache->node) {
		/* The block may have to be merged after all. */
		call->effort -= frame->class ? 0 : EFFORT_BLOCK;
		/* A large block must not use up clean regions unless it can stay. */
		if (size > CLASS_MAX && cache->room < (long)size)
			kalloc_cache_make_room(caches, cache, number, size, call);
		if (size > CLASS_MAX && cache->room < (long)size)
			goto out;
		if (!admit_block(caches->pool, frame, entry.p, size)) {
			note_turned_away(caches, cache);
			goto out;
		}
		if (cache->room < (long)size)
			kalloc_cache_make_room(caches, cache, number, size, call);
		done = cache_push(cache, number, entry);
		if (!done && atomic_long_read(&caches->bytes) > 2 * cache->limit)
			note_turned_away(caches, cache);
	}
out:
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

/* A call has found no block. Merge what this CPU has cached. Returns whether it had anything. */
bool kalloc_cache_spill(struct kalloc_caches *caches, struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	long room;

	if (!cache)
		return false;
	room = cache->room;
	kalloc_cache_flush(caches, cache, call);
	room -= cache->room;
	leave(cache);
	return room;
}

/* A block of this CPU's from @size up to twice that, since a longer search takes too long. */
struct kalloc_grant kalloc_cache_alloc_larger(struct kalloc_caches *caches, u32 size, u32 align)
{
	struct kalloc_cache *cache = size <= CLASS_MAX ? enter(caches) : NULL;
	struct kalloc_grant grant = NO_GRANT;
	unsigned int class, last;

	if (!cache)
		return grant;
	last = class_of(min(2 * size, (u32)CLASS_MAX));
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
