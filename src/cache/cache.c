// SPDX-License-Identifier: GPL-2.0
/*
 * What a cache does when a bin is empty or full. The bin first tries to grow. Then half
 * a bin's worth of blocks moves from or to a heap under one lock.
 */
#include <linux/jiffies.h>
#include <linux/topology.h>

#include "../heap/report.h"
#include "../pages/region.h"
#include "bin.h"
#include "depot.h"
#include "loan.h"

/* Give the cache a home. False if a drain or a waiting caller keeps it closed. */
static noinline bool open_cache(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int node = pool_node(caches->pool, numa_mem_id());

	if (atomic_read_acquire(&caches->pauses))
		return false;
	/* Pairs with the barrier in kalloc_caches_pause(): one of the two sees the other. */
	smp_store_mb(cache->in_use, true);
	if (atomic_read(&caches->pauses)) {
		WRITE_ONCE(cache->in_use, false);
		return false;
	}
	cache->home = kalloc_home_heap(caches->pool, node, atomic_fetch_inc(&caches->tickets[node]));
	cache->free_units = caches->nr_units;
	atomic_inc(&caches->nr_open);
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

/* Take up to @want blocks from @heap, from its depot if it has a batch. Returns how many. */
static u32 take_batch(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		      u32 align, struct kalloc_entry *entries, u32 want, u32 room,
		      struct kalloc_call *call)
{
	u32 got = 0;

	if (!kalloc_heap_lock(heap, call))
		return 0;
	if (align <= caches->pool->align)
		got = kalloc_depot_take(caches, heap, class, entries, room);
	got = got ?: kalloc_slab_take(heap, class, align, entries, want);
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

/* Fill the bin of @class, and return one more block for the caller. */
static struct kalloc_entry refill(struct kalloc_caches *caches, struct kalloc_cache *cache,
				  unsigned int class, u32 align, struct kalloc_call *call)
{
	struct kalloc_pool *pool = caches->pool;
	struct kalloc_heap *heap = pool->nr_nodes > 1 ? source_among_nodes(pool, cache) : cache->home;
	struct kalloc_heap *main = pool->heaps[cache->node - 1];
	struct kalloc_bin *bin = cache_bin(cache, class);
	u32 room = bin->end - bin->top, want = clamp(bin_limit(bin) / 2, 1U, max(room, 1U)), got;
	struct kalloc_entry only, *entries = room ? bin->top : &only;

	got = take_batch(caches, heap, class, align, entries, want, room, call);
	if (!got && heap != main) {
		if (!kalloc_loan_borrow(heap, main, call))
			heap = main;
		got = take_batch(caches, heap, class, align, entries, want, room, call);
	}
	if (!got)
		return (struct kalloc_entry){};
	bin->top += got - 1;
	return entries[got - 1];
}

/* A block whose state is overwritten may be in use, so the bin forgets it. */
static void drop_if_damaged(struct kalloc_caches *caches, struct kalloc_bin *bin,
			    struct kalloc_call *call)
{
	if (!bin_count(bin) || likely(READ_ONCE(*bin->top[-1].state) == STATE_CACHED))
		return;
	kalloc_report_bug(caches->pool, "overwritten tag or state of a cached block",
			  (--bin->top)->p, call->caller);
	kalloc_pool_post(caches->pool, JOB_REPAIR);
	call->effort -= EFFORT_BLOCK;
}

void *kalloc_cache_alloc(struct kalloc_caches *caches, unsigned int class, u32 align,
			 struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	struct kalloc_entry entry;
	void *p = NULL;

	if (!cache)
		return NULL;
	if (!cache_pop(cache, class, align, &p)) {
		drop_if_damaged(caches, cache_bin(cache, class), call);
		bin_adapt(caches, cache, class, call);
		entry = refill(caches, cache, class, align, call);
		if (entry.p && likely(READ_ONCE(*entry.state) == STATE_CACHED)) {
			WRITE_ONCE(*entry.state, class);
			cache->allocs++;
			p = entry.p;
		}
	}
	leave(cache);
	return p;
}

/* Let the blocks that start in @frame be cached, if the regions that they can reach allow it. */
static bool admit_frame(struct kalloc_pool *pool, struct kalloc_frame *frame, void *p)
{
	void *start = frame_start(p);
	size_t reach = FRAME_BYTES + CLASS_MAX + pool->overhead;

	if (!kalloc_regions_claim(&pool->chunks, frame->chunk, start, start + reach))
		return false;
	WRITE_ONCE(frame->cache_node, 1 + frame->chunk->node);
	return true;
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

/* Half of a full bin. A large batch leaves out two, so that with its header it fills its holder. */
static u32 batch_of(const struct kalloc_bin *bin)
{
	u32 half = DIV_ROUND_UP(bin_count(bin), 2);

	return half < 16 ? half : half - 2;
}

bool kalloc_cache_free(struct kalloc_caches *caches, struct kalloc_frame *frame, unsigned int class,
		       struct kalloc_entry entry, struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	struct kalloc_bin *bin;
	bool done = false;

	if (!cache)
		return false;
	bin = cache_bin(cache, class);
	if (!READ_ONCE(frame->cache_node) && !admit_frame(caches->pool, frame, entry.p)) {
		note_turned_away(caches, cache);
	} else if (frame->chunk->node + 1 == cache->node) {
		if (bin->top == bin->end)
			bin_adapt(caches, cache, class, call);
		if (bin_count(bin) && bin->top == bin->end && call->effort > EFFORT_BLOCK)
			kalloc_bin_flush(caches, bin, class, batch_of(bin), true, call);
		done = cache_push(cache, frame, class, entry);
		if (!done && atomic_long_read(&caches->bytes) > 2 * cache->bytes)
			note_turned_away(caches, cache);
	}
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

/* A call has found no block. Merge what this CPU has cached, largest first, while effort lasts. */
void kalloc_cache_spill(struct kalloc_caches *caches, struct kalloc_call *call)
{
	struct kalloc_cache *cache = enter(caches);
	unsigned int class;

	if (!cache)
		return;
	call->effort -= NR_CLASSES / 8;
	for (class = NR_CLASSES - 1; class && call->effort > 0; class--) {
		struct kalloc_bin *bin = cache_bin(cache, class);

		if (bin_count(bin))
			kalloc_bin_flush(caches, bin, class, bin_count(bin), false, call);
	}
	leave(cache);
}

/* A block of this CPU's that is at least as large as @size, whatever its class. */
struct kalloc_grant kalloc_cache_alloc_larger(struct kalloc_caches *caches, u32 size, u32 align)
{
	struct kalloc_cache *cache = size <= CLASS_MAX ? enter(caches) : NULL;
	struct kalloc_grant grant = NO_GRANT;
	unsigned int class;

	if (!cache)
		return grant;
	for (class = class_of(size); class < NR_CLASSES; class++) {
		if (bin_count(cache_bin(cache, class))) {
			cache_pop(cache, class, align, &grant.p);
			grant.size = class_size(class);
			break;
		}
	}
	leave(cache);
	return grant;
}
