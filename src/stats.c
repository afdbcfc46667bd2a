// SPDX-License-Identifier: GPL-2.0
/* An arena's statistics, from counters alone. */
#include <linux/export.h>
#include <linux/math64.h>

#include "dispatch.h"
#include "guard.h"

static size_t metadata_bytes(struct kalloc_arena *arena)
{
	const struct kalloc_pool *pool = &arena->pool;

	return sizeof(*arena) + kalloc_caches_metadata(&arena->caches) +
	       (arena->guard ? sizeof(*arena->guard) : 0) +
	       (pool->census ? sizeof(*pool->census) : 0) +
	       pool->table.nr * sizeof(*pool->table.slot) +
	       pool->nr_chunks * sizeof(struct kalloc_chunk) + pagemap_bytes(pool->reserved) +
	       (pool->reserved >> FRAME_SHIFT) * pool->ops->side_bytes;
}

static void read_pool(struct kalloc_arena *arena, struct kalloc_stats *stats)
{
	struct kalloc_pool *pool = &arena->pool;

	pool_peek(pool);
	*stats = (struct kalloc_stats){
		.reserved_bytes = pool->reserved,
		.limit_bytes = READ_ONCE(arena->pool.limit),
		.used_bytes = pool->now.used_bytes - pool->now.lost_bytes,
		.free_bytes = pool->now.free_bytes,
		.metadata_bytes = metadata_bytes(arena),
		.peak_used_bytes = pool->peak_used,
		.peak_extent_bytes = pool->peak_extent,
		.largest_free = arena_largest_free(arena),
		.live_blocks = pool->now.used_blocks - pool->now.lost_blocks,
		.chunks = pool->nr_chunks,
		.allocs = pool->allocs,
		.splits = pool->splits,
		.merges = pool->merges,
		.searches = pool->searches,
		.blocks_examined = pool->examined,
		.lock_acquisitions = pool_changes(pool),
	};
	pool_unlock(pool, _RET_IP_);
}

/* On a busy arena the parts are read at different times, so differences stop at zero. */
static u64 take_away(u64 *from, u64 amount)
{
	amount = min(amount, *from);
	*from -= amount;
	return amount;
}

void kalloc_arena_stats(struct kalloc_arena *arena, struct kalloc_stats *stats)
{
	struct kalloc_cache_sums cached;
	u64 span;

	read_pool(arena, stats);
	kalloc_caches_sum(&arena->caches, &cached);
	stats->cached_bytes = take_away(&stats->used_bytes, cached.bytes);
	take_away(&stats->live_blocks, cached.blocks);
	if (arena->guard) {
		take_away(&stats->live_blocks, atomic_long_read(&arena->guard->blocks));
		take_away(&stats->used_bytes, atomic_long_read(&arena->guard->bytes) +
					      stats->live_blocks * arena->guard_bytes);
	}
	stats->overhead_bytes = stats->reserved_bytes;
	take_away(&stats->overhead_bytes,
		  stats->used_bytes + stats->cached_bytes + stats->free_bytes);
	stats->allocs += cached.allocs;
	stats->frees = stats->allocs - stats->live_blocks;
	stats->failures = atomic64_read(&arena->failures);
	stats->busy_failures = atomic64_read(&arena->busy_failures);
	stats->bad_frees = atomic64_read(&arena->pool.bad_frees);

	span = min_t(u64, stats->free_bytes, KALLOC_MAX_SIZE);
	if (span > stats->largest_free)
		stats->fragmentation_pct = div_u64(100 * (span - stats->largest_free), span);
}
EXPORT_SYMBOL_GPL(kalloc_arena_stats);

void kalloc_arena_reset_peak(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;

	pool_peek(pool);
	pool->peak_used = pool->now.used_bytes;
	pool->peak_extent = pool->now.extent;
	pool_unlock(pool, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_arena_reset_peak);
