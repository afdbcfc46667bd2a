// SPDX-License-Identifier: GPL-2.0
/*
 * Bytes that lie between live blocks serve no large request. So min_free is met only
 * if that many bytes are free, and one block can have them all, up to BLOCK_MAX.
 */
#include <linux/jiffies.h>
#include <linux/sched/signal.h>

#include "grow.h"
#include "stock.h"
#include "sums.h"

#define BLOCK_MAX	SZ_1M

/* A machine that has no such chunk is not made to look for one more often than this. */
#define RETRY		HZ

/* The index tells a free block's size only to within an eighth. */
static size_t chunk_for_block(struct kalloc_arena *arena, size_t size)
{
	size = min_t(size_t, size, BLOCK_MAX);
	return kalloc_chunk_need(arena, arena_round(arena, size + size / 4), arena->pool.align);
}

static bool has_block(struct kalloc_arena *arena, size_t size)
{
	return kalloc_largest_free(arena, arena->pool.nr_nodes) >= min_t(size_t, size, BLOCK_MAX);
}

/* The chunk that would bring the arena closer to its min_free, or 0. */
static size_t chunk_wanted(struct kalloc_arena *arena, size_t min_free, size_t free)
{
	size_t room = arena_headroom(arena), need;

	if (!min_free || !room)
		return 0;
	if (!has_block(arena, min_free)) {
		need = chunk_for_block(arena, min_free);
		if (need <= room)
			return need;
	}
	return free < min_free ? PAGE_SIZE : 0;
}

/* This takes bounded time, so it goes by what the heaps have told the pool. */
bool kalloc_stock_is_low(struct kalloc_arena *arena)
{
	return jiffies - READ_ONCE(arena->stock_failed_at) >= RETRY &&
	       chunk_wanted(arena, READ_ONCE(arena->min_free), pool_free_estimate(&arena->pool));
}

/* What the arena has to go on holding. Giving back less than a block would only cut that up. */
size_t kalloc_stock_floor(struct kalloc_arena *arena)
{
	size_t min_free = READ_ONCE(arena->min_free), held = READ_ONCE(arena->pool.chunks.held);
	size_t free = heap_sums(arena).free_bytes;

	if (!min_free)
		return 0;
	free -= min(free, min_free);
	free -= min(free, chunk_for_block(arena, min_free));
	return held - min(held, round_down(free, PAGE_SIZE));
}

void kalloc_stock_up_with(struct kalloc_arena *arena, gfp_t gfp)
{
	size_t most = SIZE_MAX;

	while (!READ_ONCE(arena->dying) && !fatal_signal_pending(current)) {
		size_t min_free = READ_ONCE(arena->min_free);
		size_t held = READ_ONCE(arena->pool.chunks.held);
		size_t free = min(heap_sums(arena).free_bytes, pool_free_estimate(&arena->pool));
		size_t need = chunk_wanted(arena, min_free, free);

		/* Smaller chunks still make up the bytes, but nothing beyond that. */
		if (!need || (need > most && free >= min_free))
			return;
		need = min(need, most);
		if (kalloc_grow(arena, need, gfp, NUMA_NO_NODE) ||
		    READ_ONCE(arena->pool.chunks.held) == held) {
			WRITE_ONCE(arena->stock_failed_at, jiffies);
			most = round_down(need / 2, PAGE_SIZE);
			if (!most)
				return;
		}
		cond_resched();
	}
}

void kalloc_stock_up(struct kalloc_arena *arena)
{
	kalloc_stock_up_with(arena, GFP_KERNEL);
}
