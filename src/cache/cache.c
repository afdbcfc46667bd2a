// SPDX-License-Identifier: GPL-2.0
/*
 * What a cache does when a bin is empty or full. The bin first tries to double, so
 * the classes in demand get most of the room. Then half a bin's worth of blocks
 * moves from or to a heap under one lock.
 */
#include <linux/jiffies.h>
#include <linux/topology.h>

#include "../heap/report.h"
#include "../pages/region.h"
#include "depot.h"
#include "loan.h"

/* While a cache is full, only one in so many bins that ask for room makes another give some up. */
#define DENIALS_PER_SHRINK	8

/* The bytes that all bins together may hold. The depots may hold as much again. */
size_t kalloc_cache_budget(const struct kalloc_pool *pool)
{
	size_t held = READ_ONCE(pool->chunks.held);
	size_t room = pool_free_estimate(pool) + min(chunks_headroom(&pool->chunks), held);

	return clamp(room, held / CACHE_SHARE_FULL, held / CACHE_SHARE);
}

static size_t share_of(const struct kalloc_caches *caches, size_t budget)
{
	int open = atomic_read(&caches->nr_open);

	return open > 1 ? budget / open : budget;
}

static u32 units_for(u32 limit)
{
	return DIV_ROUND_UP(limit, ENTRY_UNIT);
}

static u32 first_unit(const struct kalloc_cache *cache, const struct kalloc_bin *bin)
{
	return bin->limit ? (bin->entries - cache->entries) / ENTRY_UNIT : 0;
}

static void set_limit(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		      u32 unit, u32 limit)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	long change = ((long)limit - bin->limit) * class_size(class);

	bitmap_set(cache->units, unit, units_for(limit));
	bin->entries = cache->entries + unit * ENTRY_UNIT;
	bin->limit = limit;
	cache->bytes += change;
	atomic_long_add(change, &caches->bytes);
}

/* Give the last @n blocks of a bin back, or as many as the call has the effort for. */
void kalloc_bin_flush(struct kalloc_caches *caches, struct kalloc_bin *bin, unsigned int class, u32 n,
		      bool may_park, struct kalloc_call *call)
{
	struct kalloc_heap *heap = NULL;
	u32 keep = bin->count - n;

	do {
		struct kalloc_entry entry = bin->entries[bin->count - 1];
		struct kalloc_frame *frame = pagemap_frame(entry.p);
		struct kalloc_heap *owner = heap_of(frame->chunk, entry.p);

		if (owner != heap) {
			if (heap)
				kalloc_heap_unlock(heap);
			heap = owner;
			if (!kalloc_heap_lock(heap, call))
				return;
			if (may_park)
				bin->count -= kalloc_depot_put(caches, heap, class, bin, n);
			if (bin->count < keep + n && may_park)
				break;
			may_park = false;
		}
		kalloc_slab_put(heap, frame, class, entry);
		bin->count--;
	} while (bin->count > keep && call->effort > EFFORT_BLOCK);
	kalloc_heap_unlock(heap);
	kalloc_loan_repay_surplus(heap, call);
}

/* Bring a bin down to @limit, or as far as the call has the effort for. */
void kalloc_bin_shrink(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		       u32 limit, bool may_park, struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	u32 unit = first_unit(cache, bin);

	if (bin->count > limit)
		kalloc_bin_flush(caches, bin, class, bin->count - limit, may_park, call);
	call->effort -= 2 * EFFORT_LOOK;
	bitmap_clear(cache->units, unit, units_for(bin->limit));
	set_limit(caches, cache, class, unit, max(limit, bin->count));
}

/* Halve the next bin but @class's. One that needs its room soon gets it back. */
static void shrink_next(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
			struct kalloc_call *call)
{
	unsigned int n;

	for (n = 1; n < NR_CLASSES; n++) {
		cache->hand = cache->hand + 1 < NR_CLASSES ? cache->hand + 1 : 1;
		if (cache->hand != class && cache_bin(cache, cache->hand)->limit)
			break;
	}
	call->effort -= n / 4;
	if (n < NR_CLASSES)
		kalloc_bin_shrink(caches, cache, cache->hand,
				  cache_bin(cache, cache->hand)->limit / 2, true, call);
}

/* Move a bin to an array of @limit entries, if the cache has one. */
static bool move_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		     u32 limit, struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	u32 old = first_unit(cache, bin), unit = 0, end;

	bitmap_clear(cache->units, old, units_for(bin->limit));
	do {
		unit = find_next_zero_bit(cache->units, caches->nr_units, unit);
		end = find_next_bit(cache->units, caches->nr_units, unit);
		call->effort -= EFFORT_LOOK;
		if (end - unit >= units_for(limit)) {
			memmove(cache->entries + unit * ENTRY_UNIT, cache->entries + old * ENTRY_UNIT,
				bin->count * sizeof(*bin->entries));
			set_limit(caches, cache, class, unit, limit);
			call->effort -= 2 * EFFORT_LOOK + bin->count / 8;
			return true;
		}
		unit = end;
	} while (unit < caches->nr_units && call->effort > CALL_EFFORT * 2 / 3);
	bitmap_set(cache->units, old, units_for(bin->limit));
	return false;
}

/* A bin has run empty or full. Double it if the cache has the room, or else make some. */
static void adapt(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		  struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	size_t budget = kalloc_cache_budget(caches->pool), share = share_of(caches, budget);
	u32 limit = clamp(2 * bin->limit, 1U, 2U * BATCH_MAX);
	size_t more = (limit - bin->limit) * class_size(class);

	if (cache->bytes > share) {
		shrink_next(caches, cache, class, call);
		if (cache->bytes > share && bin->limit > 1 && call->effort > CALL_EFFORT / 2)
			kalloc_bin_shrink(caches, cache, class, bin->limit / 2, true, call);
		return;
	}
	/* No bin takes more than half of the share, unless it needs that for one block. */
	if (!more || (bin->limit ? limit * class_size(class) > share / 2 : more > share))
		return;
	if (cache->bytes + more <= share) {
		if (atomic_long_read(&caches->bytes) + more > budget) {
			/* CPUs that have fallen idle have the rest. */
			cache->turned_away++;
			return;
		}
		if (move_bin(caches, cache, class, limit, call))
			return;
	}
	if (!bin->limit || ++cache->denials % DENIALS_PER_SHRINK == 0)
		shrink_next(caches, cache, class, call);
}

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
	atomic_inc(&caches->nr_open);
	WRITE_ONCE(cache->node, 1 + node);
	return true;
}

/* Enter this CPU's cache, open, and with preemption off until leave(). */
static __always_inline struct kalloc_cache *enter(struct kalloc_caches *caches)
{
	struct kalloc_cache *cache;

	preempt_disable();
	cache = cache_enter(caches->cpu);
	if (likely(cache)) {
		if (likely(READ_ONCE(cache->node) != CACHE_CLOSED) || open_cache(caches, cache))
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
	u32 room = bin->limit - bin->count, want = clamp(bin->limit / 2, 1U, max(room, 1U)), got;
	struct kalloc_entry only, *entries = room ? bin->entries + bin->count : &only;

	got = take_batch(caches, heap, class, align, entries, want, room, call);
	if (!got && heap != main) {
		if (!kalloc_loan_borrow(heap, main, call))
			heap = main;
		got = take_batch(caches, heap, class, align, entries, want, room, call);
	}
	if (!got)
		return (struct kalloc_entry){};
	bin->count += got - 1;
	return entries[got - 1];
}

/* A block whose state is overwritten may be in use, so the bin forgets it. */
static void drop_if_damaged(struct kalloc_caches *caches, struct kalloc_bin *bin,
			    struct kalloc_call *call)
{
	if (!bin->count || likely(READ_ONCE(*bin->entries[bin->count - 1].state) == STATE_CACHED))
		return;
	kalloc_report_bug(caches->pool, "overwritten tag or state of a cached block",
			  bin->entries[--bin->count].p, call->caller);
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
		adapt(caches, cache, class, call);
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
		if (bin->count == bin->limit)
			adapt(caches, cache, class, call);
		if (bin->count && bin->count == bin->limit && call->effort > EFFORT_BLOCK)
			kalloc_bin_flush(caches, bin, class, DIV_ROUND_UP(bin->count, 2), true, call);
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

		if (bin->count)
			kalloc_bin_flush(caches, bin, class, bin->count, false, call);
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
		if (cache_bin(cache, class)->count) {
			cache_pop(cache, class, align, &grant.p);
			grant.size = class_size(class);
			break;
		}
	}
	leave(cache);
	return grant;
}
