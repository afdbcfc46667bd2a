// SPDX-License-Identifier: GPL-2.0
/*
 * A cached block cannot merge, so it breaks up the free memory around it, and new blocks
 * go where they would not have gone. That does no harm in memory that callers will never
 * need. So the caches live on the distance between the arena's limit and its highest
 * demand, and get more of that the longer the demand has not risen.
 *
 * Any CPU reads and writes these figures without a lock. They only steer.
 */
#include "budget.h"
#include "drain.h"

/* An arena whose demand has come within this part of its limit has nothing to spare. */
#define TIGHT_SHARE	8

/* The caches have earned the whole budget after so many reviews without a rise in demand. */
#define CALM_REVIEWS	1024

/* A cache whose limit has not changed makes so many trips to the heaps before the next review. */
#define RESTING_TRIPS	4

/* Even then they may hold a few blocks. */
#define BUDGET_MIN	SZ_4K

static size_t budget_for(const struct kalloc_caches *caches, size_t held, size_t in_use)
{
	size_t limit = min(READ_ONCE(caches->pool->chunks.limit), 4 * held);
	size_t demand = READ_ONCE(caches->demand);
	size_t slack = limit - min(limit, demand + limit / TIGHT_SHARE);
	u32 calm = max_t(u32, READ_ONCE(caches->calm), CALM_REVIEWS / 32);
	size_t earned = slack / CALM_REVIEWS * calm;
	/* Classes do not all peak at once, so keeping each one's peak takes more than the demand. */
	size_t most = clamp(demand + demand / 2, held / CACHE_SHARE, held);

	if (READ_ONCE(caches->serves_atomic))
		most = held / CACHE_SHARE_ATOMIC;
	return max3(min(earned, most), in_use / CACHE_SHARE_FULL, (size_t)BUDGET_MIN);
}

/* Bring the budget up to date, and return it. The bins are taken to hold @cached bytes. */
static size_t review_budget(struct kalloc_caches *caches, size_t cached)
{
	struct kalloc_pool *pool = caches->pool;
	size_t held = READ_ONCE(pool->chunks.held), old = READ_ONCE(caches->budget), in_use, budget;
	u32 calm = READ_ONCE(caches->calm);

	in_use = pool_free_estimate(pool) + kalloc_depots_hold(caches) + cached;
	in_use = held - min(held, in_use);
	if (in_use > READ_ONCE(caches->demand) + held / 32) {
		WRITE_ONCE(caches->demand, in_use);
		WRITE_ONCE(caches->calm, 0);
	} else if (calm < CALM_REVIEWS) {
		WRITE_ONCE(caches->calm, calm + 1);
	}

	/* Every CPU reads this, so it is written only when it has really changed. */
	budget = budget_for(caches, held, in_use);
	if (budget > old + old / 8 || budget < old - old / 8)
		WRITE_ONCE(caches->budget, budget);
	return budget;
}

/* A cache is going to the heaps for want of @need bytes of room, or of blocks to fill it. */
void kalloc_adjust_limit(struct kalloc_caches *caches, struct kalloc_cache *cache, long need)
{
	long open, given, budget, share, more;

	if (cache->rest) {
		cache->rest--;
		return;
	}
	open = max(atomic_read(&caches->nr_open), 1);
	given = atomic_long_read(&caches->bytes);
	/* No CPU is asked what it holds. The others are taken to be like this one. */
	budget = review_budget(caches, min((cache->limit - cache->room) * open, given));
	share = budget / open;
	if (cache->limit > share + share / 8) {
		/* What the bins still hold stays on the books until they have given it up. */
		more = max(share - cache->limit, -max(cache->room, 0L) - cache->limit / 16);
	} else if (cache->room < need + 2 * BATCH_BYTES) {
		more = min(max_t(long, cache->limit, 4 * BATCH_BYTES), share - cache->limit);
		more = more > cache->limit / 8 ? more : 0;
		/* CPUs that have fallen idle may have the rest. */
		if (more > budget - given && cache->room < need &&
		    cache->turned_away < 2 * CRAMPED_FREES)
			cache->turned_away += RESTING_TRIPS;
		more = max(min(more, budget - given), 0L);
	} else {
		more = 0;
	}
	if (more)
		cache_raise_limit(caches, cache, more);
	else
		cache->rest = RESTING_TRIPS;
}

/* Bins shrink as they are used. Depots that have outgrown the budget have to be emptied. */
void kalloc_enforce_budget(struct kalloc_caches *caches, bool may_block)
{
	struct kalloc_pool *pool = caches->pool;

	if (!may_block && !READ_ONCE(caches->serves_atomic))
		WRITE_ONCE(caches->serves_atomic, true);
	if (likely(kalloc_depots_hold(caches) <= 2 * READ_ONCE(caches->budget)))
		return;
	if (may_block && mutex_trylock(&pool->mutex)) {
		kalloc_depots_empty(caches);
		mutex_unlock(&pool->mutex);
	} else {
		kalloc_pool_post(pool, JOB_REDRAW);
	}
}
