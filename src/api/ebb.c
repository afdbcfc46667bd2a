// SPDX-License-Identifier: GPL-2.0
/*
 * An arena remembers the most that was in use, and forgets a page of that for every
 * EBB_ALLOCS allocations. Once it has forgotten enough, the worker gives those pages back.
 *
 * Counting allocations rather than time bounds what each of them pays for pages that go and
 * come again, however fast the callers are. It also takes no timer.
 */
#include "grow.h"
#include "stock.h"
#include "trim.h"

/* A call that cannot block could not take the pages again, so it keeps what it has grown. */
static bool may_ebb(const struct kalloc_arena *arena)
{
	return gives_by_the_page(arena) && !READ_ONCE(arena->caches.serves_atomic) &&
	       READ_ONCE(arena->pool.chunks.held) > arena->reserve + CHUNK_MAX;
}

static size_t in_use(struct kalloc_arena *arena, size_t cached)
{
	size_t held = READ_ONCE(arena->pool.chunks.held);

	return held - min(held, pool_free_estimate(&arena->pool) + cached);
}

static void remember(struct kalloc_ebb *ebb, size_t used, size_t forgotten)
{
	size_t recent = READ_ONCE(ebb->recent);

	recent = max(used, recent - min(recent, forgotten));
	WRITE_ONCE(ebb->recent, recent);
	WRITE_ONCE(ebb->high, max(recent, READ_ONCE(ebb->high)));
}

/* A spike of large blocks can come and go within one lap. */
void kalloc_ebb_note_growth(struct kalloc_arena *arena)
{
	if (may_ebb(arena))
		remember(&arena->ebb, in_use(arena, kalloc_caches_may_hold(&arena->caches)), 0);
}

/* A look visits every cache, so it is taken when there has been a lap for each. */
void kalloc_ebb_note_lap(struct kalloc_arena *arena)
{
	struct kalloc_ebb *ebb = &arena->ebb;
	struct kalloc_cache_sums cached;
	size_t high;

	if (!may_ebb(arena) || atomic_inc_return(&ebb->laps) < atomic_read(&arena->caches.nr_open))
		return;
	kalloc_caches_sum(&arena->caches, &cached);
	remember(ebb, in_use(arena, cached.bytes + virtual_cached_bytes(arena)),
		 atomic_xchg(&ebb->laps, 0) * (CACHE_LAP / EBB_ALLOCS) * PAGE_SIZE);

	/* Giving back empties the caches, so it waits for a third of the spike, and a chunk. */
	high = READ_ONCE(ebb->high);
	if (READ_ONCE(ebb->recent) + max_t(size_t, high / 3, CHUNK_MAX) <= high)
		kalloc_pool_post(&arena->pool, JOB_EBB);
}

void kalloc_ebb(struct kalloc_arena *arena)
{
	size_t recent = READ_ONCE(arena->ebb.recent);

	WRITE_ONCE(arena->ebb.high, recent);
	kalloc_reclaim(arena, UNISOLATED_CPUS);
	kalloc_shrink_to(arena, max(recent + recent / GROWTH_SHARE, kalloc_stock_floor(arena)));
}
