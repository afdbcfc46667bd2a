// SPDX-License-Identifier: GPL-2.0
/* What a CPU does when a bin of its cache is empty or full. See cache.h. */
#include "cache.h"
#include "slab.h"

/* A miss moves one block and this fraction of the capacity. */
#define BATCH_DIVISOR	3
#define MAX_BATCH	48
#define MAX_FILL_BYTES	SZ_64K
#define SHED_BATCH	2
#define HAND_STEPS	8
#define HAND_PERIOD	2

static u32 bin_batch(const struct kalloc_cache *cache, unsigned int bin)
{
	return min(cache->capacity[bin] / BATCH_DIVISOR, MAX_BATCH);
}

/* From here to kalloc_cache_shed(), all runs in an entered cache, under the pool's lock. */

static void bin_resize(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int bin,
		       int blocks)
{
	long bytes = (long)blocks * bin_size(cache, bin);

	cache->capacity[bin] += blocks;
	cache->room[bin] += blocks;
	cache->allotted += bytes;
	caches->allotted += bytes;
}

/* The bin's first block is overwritten, and the way to the others with it. */
static void __cold bin_abandon(struct kalloc_pool *pool, struct kalloc_cache *cache,
			       unsigned int bin)
{
	kalloc_pool_fault(pool, "overwritten tag or link of a free block",
			  chain_node(cache->head[bin]));
	pool_note_lost(pool, bin_size(cache, bin), max(bin_count(cache, bin), 0));
	cache->head[bin] = chain_empty();
	cache->room[bin] = cache->capacity[bin];
}

/* Give the pool up to @most blocks, at least 1, of a bin that has that many. */
static __always_inline void bin_flush(struct kalloc_pool *pool, struct kalloc_cache *cache,
				      unsigned int bin, u32 most)
{
	u32 size = bin_size(cache, bin), n = kalloc_slab_flush(pool, size, &cache->head[bin], most);

	pool_note_freed(pool, (size_t)n * size, n);
	cache->room[bin] += n;
	if (unlikely(!n))
		bin_abandon(pool, cache, bin);
}

/* Take up to @want of a bin's capacity away, flushing no more than @most blocks for it. */
static void bin_shrink(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int bin,
		       int want, int most)
{
	if (cache->room[bin] < want)
		bin_flush(caches->pool, cache, bin, min(want - cache->room[bin], most));
	bin_resize(caches, cache, bin, -min(want, cache->room[bin]));
}

/* Move the hand to the next bin that has capacity, which owes half of it unless it has missed. */
static void turn_hand(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int bin = cache->hand, steps;

	for (steps = 0; steps < HAND_STEPS; steps++) {
		if (++bin == caches->nr_bins) {
			bin = 1;
			kalloc_caches_rebudget(caches);
		}
		if (cache->capacity[bin])
			break;
	}
	cache->hand = bin;
	cache->owed = cache->missed[bin] ? 0 : DIV_ROUND_UP(cache->capacity[bin], 2);
	cache->missed[bin] = false;
}

/*
 * Find capacity for a bin that needs it. A hand goes round the bins and halves
 * those that have not missed since it last passed, a little in each call, so
 * capacity drifts to where it saves the most trips to the pool.
 */
static noinline void find_capacity(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	int capacity;

	if (!cache->owed || cache->missed[cache->hand] || !cache->capacity[cache->hand])
		turn_hand(caches, cache);
	if (!cache->owed)
		return;
	capacity = cache->capacity[cache->hand];
	bin_shrink(caches, cache, cache->hand, min_t(int, cache->owed, capacity), SHED_BATCH);
	cache->owed -= capacity - cache->capacity[cache->hand];
}

static noinline void bin_double(struct kalloc_cache *cache, unsigned int bin, long size, long spare)
{
	long capacity = cache->capacity[bin], half = cache->caches->share / 2;
	long want = min3(max(capacity, 1L), MAX_CAPACITY - capacity,
			 min(spare, half - capacity * size) / size);

	if (want > 0)
		bin_resize(cache->caches, cache, bin, want);
}

/* The bin has missed: double its capacity, as far as this CPU's share of the budget allows. */
static __always_inline void bin_widen(struct kalloc_caches *caches, struct kalloc_cache *cache,
				      unsigned int bin, long size)
{
	long spare = min_t(long, caches->share - cache->allotted,
			   caches->budget - caches->allotted);

	cache->missed[bin] = true;
	cache->tight = spare < size;
	if (!cache->tight)
		bin_double(cache, bin, size, spare);
	else if (++cache->starved % HAND_PERIOD == 0)
		find_capacity(caches, cache);
}

/* Empty a bin by one batch and take its capacity away. False if there was nothing to do. */
bool kalloc_cache_shed(struct kalloc_cache *cache, unsigned int bin, unsigned long caller)
{
	struct kalloc_caches *caches = cache->caches;

	if (!cache->capacity[bin] || !pool_trylock(caches->pool))
		return false;
	bin_shrink(caches, cache, bin, cache->capacity[bin], MAX_BATCH);
	pool_unlock(caches->pool, caller);
	return true;
}

static __always_inline void *fill(struct kalloc_pool *pool, struct kalloc_cache *cache,
				  unsigned long bin, u32 size)
{
	u32 want = 1 + min(bin_batch(cache, bin), MAX_FILL_BYTES / size);
	u32 n = kalloc_slab_fill(pool, size, &cache->head[bin], want, cache->capacity[bin] + 1);
	void *p = NULL;

	pool_note_used(pool, (size_t)n * size, n);
	cache->room[bin] -= n;
	if (unlikely(!bin_pop(cache, bin, &p)) && n)
		bin_abandon(pool, cache, bin);
	return p;
}

/* @bin gave no block. Fill it from the pool and return one. */
void *kalloc_cache_refill(struct kalloc_cache *cache, unsigned long bin, u32 size,
			  unsigned long caller)
{
	struct kalloc_caches *caches = cache->caches;
	struct kalloc_pool *pool = caches->pool;
	void *p;

	if (!pool_trylock(pool))
		return NULL;
	if (unlikely(bin_count(cache, bin) || cache->head[bin] != chain_empty()))
		bin_abandon(pool, cache, bin);

	if (cache->capacity[bin] < BATCH_DIVISOR && size > RUN_MAX) {
		p = slab_take_block(pool, size, pool->align);
		if (likely(p))
			pool_note_alloc(pool, size);
	} else {
		p = fill(pool, cache, bin, size);
	}
	if (likely(p))
		bin_widen(caches, cache, bin, size);
	pool_unlock(pool, caller);
	return p;
}

/* bin_push() has counted @p but found no room. False if @p is still the caller's. */
bool kalloc_cache_overflow(struct kalloc_cache *cache, unsigned long bin, void *p, u32 size,
			   unsigned long caller)
{
	struct kalloc_caches *caches = cache->caches;
	struct kalloc_pool *pool = caches->pool;
	size_t used;
	u32 batch;

	cache->room[bin]++;
	if (unlikely(!bin) || !pool_trylock(pool))
		return false;
	/* To bound the call, it flushes either another bin or a batch of its own. */
	used = pool->now.used_blocks;
	bin_widen(caches, cache, bin, size);
	batch = used == pool->now.used_blocks ? bin_batch(cache, bin) : 0;
	if (cache->room[bin] || batch || size <= RUN_MAX) {
		chain_push(&cache->head[bin], p);
		if (--cache->room[bin] < 0)
			bin_flush(pool, cache, bin, 1 + batch);
	} else if (likely(heap_put(pool, pagemap_chunk(p), p))) {
		pool_note_freed(pool, size, 1);
	}
	pool_unlock(pool, caller);
	return true;
}

/* The bin that holds blocks of exactly @size, or 0. */
static __always_inline unsigned int bin_of(const struct kalloc_cache *cache, u32 size)
{
	if (size <= CLASS_MAX)
		return class_size(class_of(size)) == size ? class_of(size) : 0;
	return large_bin(cache, size);
}

/* A large size that keeps being asked for takes the next large bin in turn, if that is idle. */
static void adopt(struct kalloc_cache *cache, u32 size, unsigned long caller)
{
	unsigned int slot = cache->large_turn++ % NR_LARGE_BINS, bin = NR_CLASSES + slot;

	if (cache->large_used[slot]) {
		cache->large_used[slot] = false;
		return;
	}
	kalloc_cache_shed(cache, bin, caller);
	if (!cache->capacity[bin])
		cache->large_size[slot] = size;
}

/* A block of a large @size that is in demand, from its bin if it has one yet. */
void *kalloc_cache_refill_large(struct kalloc_cache *cache, u32 size, unsigned long caller)
{
	unsigned long bin = large_bin(cache, size);
	void *p;

	if (!bin) {
		if (size <= READ_ONCE(cache->caches->share) / 2)
			adopt(cache, size, caller);
		return NULL;
	}
	cache->large_used[bin - NR_CLASSES] = true;
	return bin_pop(cache, bin, &p) ? p : kalloc_cache_refill(cache, bin, size, caller);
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
	if (size <= RUN_MAX ? !slab_uses_runs(size, align) : align != caches->pool->align) {
		/* A refill would not have the alignment, but a block just freed may. */
		if (IS_ALIGNED((unsigned long)chain_node(cache->head[bin]), align))
			bin_pop(cache, bin, &p);
	} else if (size > CLASS_MAX) {
		if (bin || large_asked_again(cache, size))
			p = kalloc_cache_refill_large(cache, size, caller);
	} else if (!bin_pop(cache, bin, &p)) {
		p = kalloc_cache_refill(cache, bin, size, caller);
	}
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
	if (bin && (size > RUN_MAX || pagemap_label(p)))
		done = bin_push(cache, bin, p, chain_handle(p)) ||
		       kalloc_cache_overflow(cache, bin, p, size, caller);
	cache_leave(cache);
	return done;
}

/* Give the pool one batch from this CPU's cache. False if there is none to give. */
bool kalloc_cache_spill(struct kalloc_caches *caches, unsigned long caller)
{
	struct kalloc_cache *cache;
	bool spilled = false;
	unsigned int bin;

	if (!caches->cpu || !cache_enter(caches, &cache))
		return false;
	for (bin = caches->nr_bins - 1; bin && cache->allotted && !spilled; bin--)
		spilled = kalloc_cache_shed(cache, bin, caller);
	cache_leave(cache);
	return spilled;
}
