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
#define RESTING_EVENTS	8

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

/* Mark the entries from @base to @end as a bin's, or as no bin's. */
static void mark_units(struct kalloc_cache *cache, const struct kalloc_bin *bin, bool taken)
{
	u32 n = units_for(bin_limit(bin)), first = n ? (bin->base - cache->entries) / ENTRY_UNIT : 0;

	if (taken)
		bitmap_set(cache->units, first, n);
	else
		bitmap_clear(cache->units, first, n);
	cache->free_units += taken ? -n : n;
}

/* Give a bin whose entries are marked as no bin's room for @limit at @base. */
static void place_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		      struct kalloc_entry *base, u32 limit)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	long change = ((long)limit - bin_limit(bin)) * class_size(class);

	*bin = (struct kalloc_bin){ base + bin_count(bin), base, base + limit };
	mark_units(cache, bin, true);
	cache->bytes += change;
	atomic_long_add(change, &caches->bytes);
}

/* Give the last @n blocks of a bin back, or as many as the call has the effort for. */
void kalloc_bin_flush(struct kalloc_caches *caches, struct kalloc_bin *bin, unsigned int class, u32 n,
		      bool may_park, struct kalloc_call *call)
{
	struct kalloc_entry *first = bin->top - n;
	struct kalloc_heap *heap;
	u32 parked;

	do {
		void *last = bin->top[-1].p;

		heap = heap_of(pagemap_frame(last)->chunk, last);
		if (!kalloc_heap_lock(heap, call))
			return;
		parked = may_park ? kalloc_depot_put(caches, heap, class, first, n) : 0;
		n = parked ? n - parked : kalloc_slab_put(heap, class, first, n);
		bin->top = first + n;
		kalloc_heap_unlock(heap);
	} while (n && !parked && call->effort > EFFORT_BLOCK + EFFORT_LOCK);
	kalloc_loan_repay_surplus(heap, call);
}

/* Bring a bin down to @limit, or as far as the call has the effort for. */
void kalloc_bin_shrink(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		       u32 limit, bool may_park, struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);

	if (bin_count(bin) > limit)
		kalloc_bin_flush(caches, bin, class, bin_count(bin) - limit, may_park, call);
	call->effort -= 2 * EFFORT_LOOK;
	mark_units(cache, bin, false);
	place_bin(caches, cache, class, bin->base, max(limit, bin_count(bin)));
}

/* Halve the next bin but @class's. One that needs its room soon gets it back. */
static void shrink_next(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
			struct kalloc_call *call)
{
	unsigned int n, hand = cache->hand;

	for (n = 1; n < NR_CLASSES; n++) {
		hand = hand + 1 < NR_CLASSES ? hand + 1 : 1;
		if (hand != class && bin_limit(cache_bin(cache, hand)))
			break;
	}
	cache->hand = hand;
	call->effort -= n / 3;
	if (n < NR_CLASSES)
		kalloc_bin_shrink(caches, cache, hand, bin_limit(cache_bin(cache, hand)) / 2, true, call);
}

/* The first of @n free units in a row, or MAX_UNITS. Such rows start at multiples of @n. */
static u32 find_units(const struct kalloc_cache *cache, u32 n)
{
	unsigned long starts = ULONG_MAX / (ULONG_MAX >> (BITS_PER_LONG - n));
	u32 word, width;

	for (word = 0; word < BITS_TO_LONGS(MAX_UNITS); word++) {
		unsigned long free = ~cache->units[word];

		for (width = 1; width < n; width *= 2)
			free &= free >> width;
		if (free & starts)
			return word * BITS_PER_LONG + __ffs(free & starts);
	}
	return MAX_UNITS;
}

/* Move a bin to an array of @limit entries, a power of two, if the cache has one. */
static bool move_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		     u32 limit, struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	struct kalloc_entry *base;
	u32 unit;

	if (units_for(limit) > cache->free_units + units_for(bin_limit(bin)))
		return false;
	call->effort -= EFFORT_BLOCK;
	mark_units(cache, bin, false);
	unit = find_units(cache, units_for(limit));
	if (unit + units_for(limit) > caches->nr_units) {
		mark_units(cache, bin, true);
		return false;
	}
	base = cache->entries + unit * ENTRY_UNIT;
	if (bin_count(bin))
		memmove(base, bin->base, bin_count(bin) * sizeof(*base));
	call->effort -= EFFORT_LOOK + bin_count(bin) / 8;
	place_bin(caches, cache, class, base, limit);
	return true;
}

/* Double a bin if the cache has the room, or else make some. Returns whether it has grown. */
static noinline bool try_to_grow(struct kalloc_caches *caches, struct kalloc_cache *cache,
				 unsigned int class, struct kalloc_call *call)
{
	size_t budget = kalloc_cache_budget(caches->pool), share = share_of(caches, budget);
	u32 had = bin_limit(cache_bin(cache, class));
	u32 limit = had ? min_t(u32, rounddown_pow_of_two(2 * had), 2 * BATCH_MAX) : 1;
	size_t more = (limit - had) * class_size(class);

	if (cache->bytes > share) {
		shrink_next(caches, cache, class, call);
		if (cache->bytes > share && had > 1 && call->effort > CALL_EFFORT / 2)
			kalloc_bin_shrink(caches, cache, class, had / 2, true, call);
		return true;
	}
	/* No bin takes more than half of the share, unless it needs that for one block. */
	if (!more || (had ? limit * class_size(class) > share / 2 : more > share))
		return false;
	if (cache->bytes + more <= share) {
		if (atomic_long_read(&caches->bytes) + more > budget) {
			/* CPUs that have fallen idle have the rest. */
			cache->turned_away += RESTING_EVENTS;
			return false;
		}
		if (move_bin(caches, cache, class, limit, call))
			return true;
	}
	shrink_next(caches, cache, class, call);
	return false;
}

/* A bin has run empty or full. A cache that has no room to give rests for a while. */
static __always_inline void adapt(struct kalloc_caches *caches, struct kalloc_cache *cache,
				  unsigned int class, struct kalloc_call *call)
{
	if (cache->rest && bin_limit(cache_bin(cache, class)))
		cache->rest--;
	else if (!try_to_grow(caches, cache, class, call))
		cache->rest = RESTING_EVENTS;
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
		if (bin->top == bin->end)
			adapt(caches, cache, class, call);
		if (bin_count(bin) && bin->top == bin->end && call->effort > EFFORT_BLOCK)
			kalloc_bin_flush(caches, bin, class, DIV_ROUND_UP(bin_count(bin), 2), true, call);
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
