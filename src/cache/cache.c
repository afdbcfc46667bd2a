// SPDX-License-Identifier: GPL-2.0
/* What a call does in its CPU's cache once the fast path has turned it away. */
#include <linux/jiffies.h>
#include <linux/topology.h>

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

/*
 * Large blocks are not rounded, and most of their sizes never come again. So a bin takes only
 * the size that was last asked for, and gives up its blocks one by one to a size that wants it.
 */
static void offer_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, u32 size,
		      struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, large_bin(size));

	if (bin->first && bin->size != size && call->patient)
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
		kalloc_bin_drop_damaged(caches, cache, bin, call);
	if (!p && number < NR_CLASSES)
		p = kalloc_bin_refill(caches, cache, number, align, call);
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

	if (cache->room < size && has_time(call))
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
	if (!(cache_bin(cache, number)->first && cache_bin(cache, number)->size == size) &&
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
