// SPDX-License-Identifier: GPL-2.0
/*
 * A cached block cannot merge, so it breaks up the free memory around it, and new blocks
 * go where they would not have gone. That does no harm in memory that callers will never
 * need. So the caches live on the distance between the arena's limit and its highest
 * demand, and get more of that the longer the demand has not risen. An arena that has none
 * of that distance caches almost nothing, and so fits as tightly as it would with no caches.
 *
 * Any CPU reads and writes these figures without a lock. They only steer.
 */
#include "../pages/region.h"
#include "budget.h"
#include "drain.h"

/* Whether callers have asked for a block that may not fit between scattered ones. */
static bool serves_large(const struct kalloc_caches *caches, size_t limit)
{
	return READ_ONCE(caches->largest) >= limit / LARGE_SHARE;
}

/* The part of the arena that cached blocks can lie in without standing in a caller's way. */
static size_t room_to_spare(const struct kalloc_caches *caches, size_t limit, size_t in_use)
{
	size_t never_needed = limit - min(limit, READ_ONCE(caches->demand) + limit / TIGHT_SHARE);
	size_t cacheable = limit - limit / CLEAN_SHARE;

	if (serves_large(caches, limit))
		return never_needed;
	/* Small blocks fit anywhere, so the caches may also have what is not needed just now. */
	return clamp(cacheable - min(cacheable, in_use), never_needed, 4 * never_needed);
}

static size_t budget_for(const struct kalloc_caches *caches, size_t held, size_t in_use)
{
	size_t limit = min(READ_ONCE(caches->pool->chunks.limit), 4 * held);
	size_t demand = READ_ONCE(caches->demand);
	u32 calm = max_t(u32, READ_ONCE(caches->calm), CALM_REVIEWS / 32);
	size_t earned = room_to_spare(caches, limit, in_use) / CALM_REVIEWS * calm;
	/* Classes peak at different times, so keeping every peak takes more than the demand. */
	size_t most = clamp(demand + demand / 2, held / CACHE_SHARE, held);

	if (READ_ONCE(caches->serves_atomic))
		most = min((held - min(held, demand)) / 2, held / CACHE_SHARE_ATOMIC);
	/* Even the caches of a full arena may hold a few blocks. */
	return max3(min(earned, most), in_use / CACHE_SHARE_FULL, (size_t)FRAME_BYTES);
}

/* The bins are taken to hold @cached bytes. */
static size_t bytes_in_use(struct kalloc_caches *caches, size_t cached)
{
	size_t held = READ_ONCE(caches->pool->chunks.held);

	return held - min(held, pool_free_estimate(caches->pool) + kalloc_depots_hold(caches) +
				cached);
}

static bool is_nearly_empty(const struct kalloc_caches *caches, size_t in_use)
{
	return in_use < READ_ONCE(caches->demand) / EMPTY_SHARE;
}

/*
 * The last blocks to be freed lie all over an arena. If the next ones to be allocated came
 * from the caches, they would too, and could leave no room for a large block that fitted before.
 */
static bool should_start_afresh(const struct kalloc_caches *caches, size_t in_use)
{
	const struct kalloc_chunks *chunks = &caches->pool->chunks;
	size_t limit = READ_ONCE(chunks->limit);

	/* From then on each free takes a lock, so there should be few left. */
	return serves_large(caches, limit) && is_nearly_empty(caches, in_use) &&
	       in_use < 2 * REGION_BYTES + limit / 256 &&
	       READ_ONCE(chunks->held) + READ_ONCE(caches->largest) > limit;
}

/* Bring the budget up to date, and return it. */
static size_t review_budget(struct kalloc_caches *caches, size_t in_use)
{
	size_t held = READ_ONCE(caches->pool->chunks.held), old = READ_ONCE(caches->budget), budget;
	u32 calm = READ_ONCE(caches->calm);

	/* An arena that has given back what its highest demand took starts to count anew. */
	if (in_use > READ_ONCE(caches->demand) + held / 32 || READ_ONCE(caches->demand) > held) {
		WRITE_ONCE(caches->demand, in_use);
		WRITE_ONCE(caches->calm, 0);
	} else if (calm < CALM_REVIEWS) {
		WRITE_ONCE(caches->calm, calm + 1);
	}

	if (READ_ONCE(caches->pool->only_cached) && !is_nearly_empty(caches, in_use))
		WRITE_ONCE(caches->pool->only_cached, false);

	/* Every CPU reads this, so it is written only when it has really changed. */
	budget = budget_for(caches, held, in_use);
	if (budget > old + old / 8 || budget < old - old / 8)
		WRITE_ONCE(caches->budget, budget);
	return budget;
}

/* By how much the limit of a cache that wants @need bytes of room should change. */
static long limit_change(struct kalloc_cache *cache, long need, long share, long left)
{
	long own = cache->limit - cache->room, more;

	/* The limit keeps just ahead of what the bins have given up, so it stays true. */
	if (cache->limit > share + share / 8)
		return min(max(share, own - own / 8) - cache->limit, 0L);
	if (cache->room >= need + 2 * BATCH_BYTES)
		return 0;
	more = min(max3(cache->limit, need, 4L * BATCH_BYTES), share - cache->limit);
	if (more <= cache->limit / 8)
		return 0;
	/* CPUs that have fallen idle may have the rest. */
	if (more > left && cache->room < need && cache->turned_away < 2 * CRAMPED_FREES)
		cache->turned_away += RESTING_TRIPS;
	return clamp(left, 0L, more);
}

/* A cache is going to the heaps for want of @need bytes of room, or of blocks to fill it. */
void kalloc_adjust_limit(struct kalloc_caches *caches, struct kalloc_cache *cache, long need,
			 struct kalloc_call *call)
{
	long own = cache->limit - cache->room, open, given, in_use, budget, change;

	if (cache->rest) {
		cache->rest--;
		return;
	}
	call->effort -= 2 * EFFORT_LOOK;
	open = max(atomic_read(&caches->nr_open), 1);
	given = atomic_long_read(&caches->bytes);
	/* No CPU is asked what it holds. The others are taken to be like this one. */
	in_use = bytes_in_use(caches, own + min(own * (open - 1), given - cache->limit));
	budget = review_budget(caches, in_use);
	/* Emptying disturbs every CPU, so a cache must have done some work since the last time. */
	if (cache->evictions == U8_MAX && should_start_afresh(caches, in_use))
		atomic_cmpxchg(&caches->fresh_calls, 0, FRESH_CALLS);
	change = limit_change(cache, need, budget / open, budget - given);
	if (change)
		cache_raise_limit(caches, cache, change);
	else
		cache->rest = RESTING_TRIPS;
}

/*
 * A request for @size is going to the heaps. Bins shrink as they are used, but depots that
 * have outgrown the budget have to be emptied, and so has everything in an emptied arena.
 */
void kalloc_enforce_budget(struct kalloc_caches *caches, size_t size, bool may_block)
{
	struct kalloc_pool *pool = caches->pool;
	bool emptied = unlikely(atomic_read(&caches->fresh_calls)) &&
		       atomic_dec_if_positive(&caches->fresh_calls) == FRESH_CALLS - 1;

	if (emptied)
		WRITE_ONCE(caches->largest, 0);
	if (size > max_t(size_t, READ_ONCE(caches->largest), CLASS_MAX))
		WRITE_ONCE(caches->largest, size);
	if (!may_block && !READ_ONCE(caches->serves_atomic))
		WRITE_ONCE(caches->serves_atomic, true);
	/* The last frees of an arena may have led to no review. */
	if (!may_block && IS_ALIGNED(size, REGION_BYTES) && atomic_read(&caches->nr_open) &&
	    is_nearly_empty(caches, bytes_in_use(caches, atomic_long_read(&caches->bytes))))
		WRITE_ONCE(pool->only_cached, true);
	if (likely(!emptied && kalloc_depots_hold(caches) <= 2 * READ_ONCE(caches->budget)))
		return;
	if (!may_block || !mutex_trylock(&pool->mutex)) {
		kalloc_pool_post(pool, JOB_REDRAW);
		return;
	}
	if (emptied)
		kalloc_caches_redraw(caches, UNISOLATED_CPUS);
	else
		kalloc_depots_empty(caches);
	mutex_unlock(&pool->mutex);
}
