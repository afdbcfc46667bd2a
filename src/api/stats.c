// SPDX-License-Identifier: GPL-2.0
/*
 * An arena's statistics, from counters alone. They are read without the heaps' locks,
 * so on a busy arena they are estimates.
 */
#include <linux/export.h>
#include <linux/math64.h>

#include "../cache/drain.h"
#include "arena.h"

/* The largest request that one of the first @nr_heaps heaps is sure to serve. */
u32 kalloc_largest_free(struct kalloc_arena *arena, unsigned int nr_heaps)
{
	struct kalloc_pool *pool = &arena->pool;
	unsigned int i;
	u32 size = 0;

	preempt_disable();
	for (i = 0; i < min_t(unsigned int, nr_heaps, pool->nr_heaps); i++)
		/* An estimate will do, as above. */
		size = max(size, data_race(pool->ops->largest_free(pool->heaps[i])));
	preempt_enable();
	return min_t(u32, size - min(size, arena->guard_bytes), KALLOC_MAX_SIZE);
}

static size_t metadata_bytes(struct kalloc_arena *arena)
{
	const struct kalloc_pool *pool = &arena->pool;
	size_t bytes;

	preempt_disable();
	bytes = kalloc_chunks_metadata(&pool->chunks);
	preempt_enable();
	return bytes + sizeof(*arena) + kalloc_caches_metadata(&arena->caches) +
	       (arena->guard ? sizeof(*arena->guard) : 0) + pool->nr_heaps * pool->ops->heap_bytes;
}

static bool add_heap(struct kalloc_stats *stats, const struct kalloc_heap *heap)
{
	stats->used_bytes += heap->used_bytes;
	stats->free_bytes += heap->free_bytes;
	stats->live_blocks += heap->used_blocks;
	stats->peak_used_bytes = max_t(u64, stats->peak_used_bytes, heap->peak_used);
	stats->peak_extent_bytes += heap->peak_extent;
	stats->allocs += heap->allocs;
	stats->splits += heap->splits;
	stats->merges += heap->merges;
	stats->searches += heap->searches;
	stats->blocks_examined += heap->examined;
	stats->lock_acquisitions += heap->locks;
	return true;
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
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_cache_sums cached;
	struct kalloc_heap *heap;
	unsigned int i;
	u64 span;

	*stats = (struct kalloc_stats){
		.reserved_bytes = READ_ONCE(pool->chunks.held),
		.limit_bytes = READ_ONCE(pool->chunks.limit),
		.metadata_bytes = metadata_bytes(arena),
		.largest_free = kalloc_largest_free(arena, MAX_HEAPS),
		.chunks = data_race(pool->chunks.nr_pieces), /* see above */
		.failures = atomic64_read(&arena->failures),
		.busy_failures = atomic64_read(&arena->busy_failures),
		.bad_frees = atomic64_read(&pool->bad_frees),
	};
	for_each_heap(heap, i, pool)
		(void)data_race(add_heap(stats, heap)); /* see above */
	stats->peak_used_bytes = max(stats->peak_used_bytes, stats->used_bytes);

	kalloc_caches_sum(&arena->caches, &cached);
	stats->cached_bytes = take_away(&stats->used_bytes, cached.bytes);
	take_away(&stats->live_blocks, cached.blocks);
	stats->cached_bytes += take_away(&stats->used_bytes, virtual_cached_bytes(arena));
	take_away(&stats->live_blocks, max(atomic_long_read(&arena->mappings.extra_blocks), 0L));
	if (arena->guard) {
		take_away(&stats->live_blocks, atomic_long_read(&arena->guard->blocks));
		take_away(&stats->used_bytes, atomic_long_read(&arena->guard->bytes) +
					      stats->live_blocks * arena->guard_bytes);
	}
	stats->overhead_bytes = stats->reserved_bytes;
	take_away(&stats->overhead_bytes,
		  stats->used_bytes + stats->cached_bytes + stats->free_bytes);
	stats->allocs += cached.allocs - atomic_long_read(&arena->mappings.extra_allocs);
	stats->frees = stats->allocs;
	take_away(&stats->frees, stats->live_blocks);

	span = min_t(u64, stats->free_bytes, KALLOC_MAX_SIZE);
	if (span > stats->largest_free)
		stats->fragmentation_pct = div_u64(100 * (span - stats->largest_free), span);
}
EXPORT_SYMBOL_GPL(kalloc_arena_stats);

/* Unlocking a heap brings its peak up to what is in use now. */
void kalloc_arena_reset_peak(struct kalloc_arena *arena)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap;
	unsigned int i;

	for_each_heap(heap, i, &arena->pool) {
		if (!kalloc_heap_lock(heap, &call))
			continue;
		heap->locks--;
		heap->peak_used = 0;
		heap->peak_extent = heap->extent;
		kalloc_heap_unlock(heap);
	}
}
EXPORT_SYMBOL_GPL(kalloc_arena_reset_peak);
