// SPDX-License-Identifier: GPL-2.0
/* What a CPU does when a bin of its cache is empty, or the cache is full. See cache.h. */
#include <linux/cpumask.h>

#include "cache.h"
#include "slab.h"

/* A miss moves one block, and one more for every so many that have just gone the same way. */
#define TREND_DIVISOR	2
#define MAX_BATCH	48
#define MAX_TREND	((MAX_BATCH - 1) * TREND_DIVISOR)
#define MIN_SLOTS	8	/* slots cost little each, so they never come one by one */
#define REBOUND_DIVISOR	8

/* The cache is tended at every so many misses, and the hand then passes so many empty bins. */
#define TEND_PERIOD	4
#define HAND_STEPS	16

/* What a flush may spend, as run.h counts it: alone in its call, beside one free, or one fill. */
#define FULL_EFFORT	22
#define MOST_EFFORT	16
#define SOME_EFFORT	8

/* The caches hold no more than this part of what the limit leaves for the arena's callers. */
#define SPARE_DIVISOR	8

/* From here to kalloc_cache_refill(), all runs in an entered cache, under the pool's lock. */

static void allow(struct kalloc_cache *cache, long bytes)
{
	cache->allowance += bytes;
	cache->room += bytes * (s64)BIT_ULL(WEIGHT_SHIFT);
	cache->caches->allotted += bytes;
}

/*
 * Move the allowance towards this CPU's share, which it returns. The share dwindles
 * as the arena fills, so that cached blocks do not break up the last free space.
 */
static __always_inline u32 claim_share(struct kalloc_cache *cache, struct kalloc_pool *pool)
{
	size_t budget = cache_budget(pool->reserved), limit = READ_ONCE(pool->limit);
	size_t spare = limit - min(limit, pool->now.used_bytes);
	long share = min_t(size_t, min(budget, spare / SPARE_DIVISOR) / num_online_cpus(),
			   MAX_SHARE);

	if (share != cache->allowance)
		allow(cache, clamp_t(long, share - (long)cache->allowance,
				     -(long)cache_room(cache), budget - cache->caches->allotted));
	return share;
}

/*
 * The bin's first block is overwritten, and the way to the others with it. They go
 * on weighing on the room until the cache is next emptied.
 */
static void __cold bin_abandon(struct kalloc_pool *pool, struct kalloc_cache *cache,
			       unsigned int bin)
{
	kalloc_pool_fault(pool, "overwritten tag or link of a free block", cache->head[bin]);
	cache->head[bin] = CHAIN_END;
}

/* An abandoned bin had one block for which no room was set aside. */
static __always_inline void write_off_extra(struct kalloc_pool *pool, struct kalloc_cache *cache,
					    u32 size)
{
	cache->room += WEIGHT(size);
	pool_note_lost(pool, size, 1);
}

/* Give the pool up to @most blocks of a bin that has some. Returns how many. */
static __always_inline u32 bin_flush(struct kalloc_pool *pool, struct kalloc_cache *cache,
				     unsigned int bin, u32 size, u32 most, int effort)
{
	u32 n = kalloc_slab_flush(pool, size, &cache->head[bin], most, effort);

	pool_note_freed(pool, (size_t)n * size, n);
	cache->room += n * WEIGHT(size);
	if (unlikely(!n))
		bin_abandon(pool, cache, bin);
	return n;
}

static noinline void bin_evict(struct kalloc_cache *cache, unsigned int bin, int effort)
{
	bin_flush(cache->caches->pool, cache, bin, bin_size(cache, bin), MAX_BATCH, effort);
	cache->trend[bin] = 0;
}

/* Whether the bin has given no block since this was last asked. */
static __always_inline bool bin_lay_idle(struct kalloc_cache *cache, unsigned int bin)
{
	u16 seen = cache->seen[bin];

	cache->seen[bin] = cache->allocs[bin];
	return seen == cache->seen[bin];
}

/*
 * Keep the allowance up to date. While it is nearly spent, a hand goes round the
 * bins and empties the idle ones, a little at each miss. True if it has flushed.
 */
static noinline bool tend(struct kalloc_cache *cache, struct kalloc_pool *pool, int effort)
{
	u32 share = claim_share(cache, pool), bin = cache->hand;
	u32 last = bin - min_t(u32, bin, HAND_STEPS), nr_bins = cache->caches->nr_bins;

	cache->wait = TEND_PERIOD;
	if (cache_room(cache) > share / 4) {
		cache->borrowers = 0;
		return false;
	}
	cache->borrowers = min_t(u32, nr_bins, NR_CLASSES) - LARGER_CLASSES;
	if (!effort)
		return false;

	while (bin > last && bin_is_empty(cache, bin))
		bin--;
	if (bin_lay_idle(cache, bin) && !bin_is_empty(cache, bin)) {
		cache->hand = bin;
		cache->wait = 1;
		bin_evict(cache, bin, effort);
		return true;
	}
	cache->trend[bin] /= 2;
	cache->hand = (bin ?: nr_bins) - 1;
	return false;
}

static __always_inline bool note_miss(struct kalloc_cache *cache, struct kalloc_pool *pool,
				      int effort)
{
	return unlikely(!--cache->wait) && tend(cache, pool, effort);
}

/* For a miss in the direction above 0. Many blocks that went the other way tend to come back. */
static __always_inline u32 momentum(int trend)
{
	return trend < 0 ? (u32)-trend / REBOUND_DIVISOR : trend;
}

/* Fill the empty @bin with about @want blocks, as far as there is room, and return one. */
static noinline void *fill(struct kalloc_cache *cache, unsigned long bin, u32 size, u32 align,
			   u32 want)
{
	u32 most = 1 + cache_room(cache) / size, n;
	struct kalloc_pool *pool = cache->caches->pool;
	void *p = NULL;

	n = kalloc_slab_fill(pool, size, align, &cache->head[bin], min(want, most),
			     min(4 * want, most));
	if (unlikely(!n))
		return NULL;
	pool_note_used(pool, (size_t)n * size, n);
	cache->trend[bin] = min_t(int, cache->trend[bin] + n, MAX_TREND);
	cache->room -= n * WEIGHT(size);
	if (unlikely(!bin_pop(cache, bin, size, &p))) {
		bin_abandon(pool, cache, bin);
		write_off_extra(pool, cache, size);
	}
	return p;
}

/* @bin gave no block, or none at a multiple of @align. Return one from the pool. */
void *kalloc_cache_refill(struct kalloc_cache *cache, unsigned long bin, u32 size, u32 align,
			  unsigned long caller)
{
	struct kalloc_pool *pool = cache->caches->pool;
	u32 trend = momentum(cache->trend[bin]);
	bool empty;
	void *p;

	if (!pool_trylock(pool))
		return NULL;
	/* To bound the call, a flush leaves time for the least batch, and making a run for none. */
	cache->trend[bin] = trend;
	if (note_miss(cache, pool, size <= RUN_MAX && !pool->now.partial[bin] ? 0 : SOME_EFFORT))
		trend = 0;

	empty = bin_is_empty(cache, bin);
	if (unlikely(!empty) && !chain_holds(cache->head[bin]))
		bin_abandon(pool, cache, bin);
	if (empty && slab_has_slots(pool, size, align)) {
		p = fill(cache, bin, size, align, min_t(u32, MIN_SLOTS + trend, MAX_BATCH));
	} else if (empty && trend >= TREND_DIVISOR && slab_has_rows(pool, size, align)) {
		p = fill(cache, bin, size, align, 1 + trend / TREND_DIVISOR);
	} else {
		cache->trend[bin] = min_t(int, cache->trend[bin] + 1, MAX_TREND);
		p = slab_alloc(pool, size, align).p;
		if (likely(p))
			pool_note_alloc(pool, size);
	}
	pool_unlock(pool, caller);
	return p;
}

/* bin_push() has found no room for @p. False if @p is still the caller's. */
bool kalloc_cache_overflow(struct kalloc_cache *cache, unsigned long bin, void *p, u32 size,
			   unsigned long caller)
{
	struct kalloc_pool *pool = cache->caches->pool;
	u32 trend = momentum(-cache->trend[bin]), n = 1;

	cache->room += WEIGHT(size);
	if (!pool_trylock(pool))
		return false;
	/* To bound the call, it flushes either another bin or a batch of its own. */
	if (!note_miss(cache, pool, MOST_EFFORT))
		n += trend / TREND_DIVISOR;

	if (n > 1 || cache_room(cache) >= size || slab_is_slot(p, size)) {
		chain_push(&cache->head[bin], p);
		cache->room -= WEIGHT(size);
		n = cache->room < 0 ? bin_flush(pool, cache, bin, size, n, FULL_EFFORT) : 0;
		if (unlikely(cache->room < 0))
			write_off_extra(pool, cache, size);
	} else if (likely(heap_put(pool, pagemap_chunk(p), p))) {
		pool_note_freed(pool, size, 1);
	}
	cache->trend[bin] = -min_t(int, trend + n, MAX_TREND);
	pool_unlock(pool, caller);
	return true;
}

/*
 * A large size that keeps being asked for takes the next large bin in turn, if
 * that is idle. Returns the bin, or 0.
 */
unsigned long kalloc_cache_adopt(struct kalloc_cache *cache, u32 size, unsigned long caller)
{
	unsigned int slot = cache->large_turn++ % NR_LARGE_BINS, bin = NR_CLASSES + slot;
	struct kalloc_pool *pool = cache->caches->pool;

	if (size > cache_budget(READ_ONCE(pool->reserved)) || !bin_lay_idle(cache, bin))
		return 0;
	if (!bin_is_empty(cache, bin)) {
		if (pool_trylock(pool)) {
			bin_evict(cache, bin, SOME_EFFORT);
			pool_unlock(pool, caller);
		}
		return 0;
	}
	cache->large_size[slot] = size;
	cache->trend[bin] = 0;
	return bin;
}

/* Give the pool a batch of blocks, or if there are none the allowance. False if that is gone. */
bool kalloc_cache_shed(struct kalloc_cache *cache, unsigned long caller)
{
	struct kalloc_pool *pool = cache->caches->pool;
	unsigned int nr_bins = cache->caches->nr_bins, left = cache_blocks(cache) ? nr_bins : 0;

	if (!cache->allowance || !pool_trylock(pool))
		return false;
	for (; left && bin_is_empty(cache, cache->hand); left--)
		cache->hand = (cache->hand ?: nr_bins) - 1;
	if (left) {
		bin_evict(cache, cache->hand, FULL_EFFORT);
	} else {
		/* Whatever still weighs on the room lies behind a damaged link. */
		pool->now.lost_blocks += cache_blocks(cache);
		pool->now.lost_bytes += cache->allowance - cache_room(cache);
		allow(cache, -(long)cache->allowance);
		cache->room = 0;
		cache->wait = 1;
	}
	pool_unlock(pool, caller);
	return true;
}

/* The bin that holds blocks of exactly @size, or 0. */
static __always_inline unsigned int bin_of(const struct kalloc_cache *cache, u32 size)
{
	if (size <= CLASS_MAX)
		return is_class_size(size) ? class_of(size) : 0;
	return large_bin(cache, size);
}

/* @size is rounded up, and no more than caches->max_size. */
void *kalloc_cache_alloc(struct kalloc_caches *caches, u32 size, u32 align, unsigned long caller)
{
	struct kalloc_cache *cache;
	unsigned int bin;
	void *p = NULL;

	if (!cache_enter(caches, &cache))
		return NULL;
	bin = bin_of(cache, size);
	if (!bin && size > CLASS_MAX)
		bin = large_bin_if_wanted(cache, size, caller);
	if (bin && !(bin_is_aligned(cache, bin, align) && bin_pop(cache, bin, size, &p)))
		p = kalloc_cache_refill(cache, bin, size, align, caller);
	cache_leave(cache);
	return p;
}

/* @p is live, and its usable @size no more than caches->max_size. */
bool kalloc_cache_free(struct kalloc_caches *caches, void *p, u32 size, unsigned long caller)
{
	struct kalloc_cache *cache;
	unsigned int bin;
	bool done = false;

	if (!cache_enter(caches, &cache))
		return false;
	bin = bin_of(cache, size);
	if (bin)
		done = bin_push(cache, bin, WEIGHT(size), p) ||
		       kalloc_cache_overflow(cache, bin, p, size, caller);
	cache_leave(cache);
	return done;
}

/* Give the pool one batch from this CPU's cache. False if there is none to give. */
bool kalloc_cache_spill(struct kalloc_caches *caches, unsigned long caller)
{
	struct kalloc_cache *cache;
	bool spilled;

	if (!caches->cpu || !cache_enter(caches, &cache))
		return false;
	spilled = cache_blocks(cache) && kalloc_cache_shed(cache, caller);
	cache_leave(cache);
	return spilled;
}
