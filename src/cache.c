// SPDX-License-Identifier: GPL-2.0
/* What a CPU does when a bin of its cache is empty or full. See cache.h. */
#include "cache.h"
#include "slab.h"

/* With MAX_SHARE, this bounds the work of emptying a cache, whatever the arena's size. */
#define MAX_CAPACITY	512

/* A miss moves one block and this fraction of the capacity. */
#define BATCH_DIVISOR	4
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

/*
 * Find capacity for a bin that needs it. A hand goes round the bins and halves
 * the first that has not missed since it last passed, so capacity drifts to
 * where it saves the most trips to the pool.
 */
static noinline void find_capacity(struct kalloc_caches *caches, struct kalloc_cache *cache)
{
	unsigned int bin = cache->hand, steps;

	kalloc_caches_rebudget(caches);
	for (steps = 0; steps < HAND_STEPS; steps++) {
		if (++bin == caches->nr_bins)
			bin = 1;
		if (!cache->capacity[bin])
			continue;
		if (!cache->missed[bin])
			bin_shrink(caches, cache, bin, DIV_ROUND_UP(cache->capacity[bin], 2),
				   SHED_BATCH);
		cache->missed[bin] = false;
		break;
	}
	cache->hand = bin;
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
	long spare = min_t(long, caches->share - cache->allotted, caches->budget - caches->allotted);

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

/*
 * A large size has no bin. If it was asked for just before, it takes the next
 * large bin in turn, unless that has been used since its last turn.
 */
void kalloc_cache_adopt(struct kalloc_cache *cache, u32 size, unsigned long caller)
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

/* @size is rounded up, and no more than caches->max_size. */
void *kalloc_cache_alloc(struct kalloc_caches *caches, u32 size, u32 align, unsigned long caller)
{
	struct kalloc_cache *cache;
	unsigned int bin;
	void *p = NULL;

	if (!cache_enter(caches, &cache))
		return NULL;
	bin = size <= CLASS_MAX ? class_of(size) : large_bin_to_alloc(cache, size, caller);
	if (!bin) {
		/* The pool's job. */
	} else if (size <= RUN_MAX ? slab_uses_runs(size, align) : align == caches->pool->align) {
		if (!bin_pop(cache, bin, &p))
			p = kalloc_cache_refill(cache, bin, size, caller);
	} else if (IS_ALIGNED((unsigned long)chain_node(cache->head[bin]), align)) {
		/* A refill would not have the alignment, but a block just freed may. */
		bin_pop(cache, bin, &p);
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
