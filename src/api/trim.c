// SPDX-License-Identifier: GPL-2.0
/*
 * The default policy gives back every whole page inside a free block. The textbook's
 * policies give back only chunks that are empty, as does an arena of DMA memory.
 */
#include <linux/export.h>
#include <linux/mm.h>

#include "../cache/loan.h"
#include "../heap/report.h"
#include "../heap/walk.h"
#include "free.h"
#include "meminfo.h"
#include "pending.h"
#include "stock.h"
#include "trim.h"
#include "wait.h"

size_t kalloc_round_limit(size_t limit)
{
	return limit > SIZE_MAX - PAGE_SIZE ? SIZE_MAX : PAGE_ALIGN(limit);
}

/* Only the textbook's policies put merging off, and they have one heap. */
void kalloc_tidy(struct kalloc_pool *pool, struct kalloc_call *call)
{
	if (pool->ops->tidy && kalloc_heap_lock(pool->heaps[0], call)) {
		pool->ops->tidy(pool->heaps[0]);
		kalloc_heap_unlock(pool->heaps[0]);
	}
}

/* Finish what contexts that cannot sleep have left undone. */
void kalloc_settle(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;

	while (frees_are_put_off(arena)) {
		kalloc_finish_frees(arena, &KALLOC_CALL(_RET_IP_));
		cond_resched();
	}
	kalloc_pool_repair(pool);
	if (test_bit(JOB_RECOVER, &pool->jobs))
		kalloc_caches_recover(&arena->caches);
}

/* Bring every free byte that is held elsewhere back to the main heaps. */
void kalloc_reclaim(struct kalloc_arena *arena, enum kalloc_reach reach)
{
	bool intact;

	kalloc_unpark_all(arena);
	kalloc_empty_quarantine(arena, _RET_IP_, &intact);
	kalloc_caches_drain(&arena->caches, reach);
	kalloc_settle(arena);
	kalloc_loans_recall(&arena->pool, true);
	kalloc_tidy(&arena->pool, &KALLOC_CALL(_RET_IP_));
}

/* What could be given back as things are, but for the reserve. */
size_t kalloc_spare_estimate(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_heap *heap;
	size_t bytes = 0;
	unsigned int i;

	/* The locks are not held, so this is an estimate. */
	for_each_heap(heap, i, pool)
		bytes += data_race(gives_by_the_page(arena) ? heap->spare_bytes : /* see above */
				   heap->free_bytes);
	return min(bytes, READ_ONCE(pool->chunks.held) - READ_ONCE(arena->reserve_held));
}

/* Pages that no heap owns any more leave the arena. */
static void give_pages(struct kalloc_arena *arena, struct kalloc_chunk *chunk, void *start,
		       void *end, bool traced)
{
	struct kalloc_span span = chunk_span(chunk, start, end);
	struct kalloc_pool *pool = &arena->pool;

	kalloc_chunks_cut(&pool->chunks, chunk, start, end);
	if (chunk->reserve)
		WRITE_ONCE(arena->reserve_held, arena->reserve_held - (end - start));
	if (traced)
		trace_kalloc_shrink(pool->name, end - start, pool->chunks.held);
	kalloc_supply_give(&arena->supply, &span);
	cond_resched();
}

/* Give back a chunk that the heaps have forgotten, whatever is in it. */
void kalloc_drop_chunk(struct kalloc_arena *arena, struct kalloc_chunk *chunk, bool traced)
{
	void *start, *end;

	for_each_piece(start, end, chunk)
		give_pages(arena, chunk, start, end, traced);
	kalloc_chunks_remove(&arena->pool.chunks, chunk);
}

static void leave_extent(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			 void *end)
{
	heap->extent -= min_t(size_t, clamp(chunk->brk, start, end) - start, heap->extent);
}

/**
 * struct gleaning - a search for free pages
 * @wanted: the bytes that are still to be found
 * @takes: they are taken out of the heap, not only counted
 * @start: of the last pages taken
 * @end: of those
 */
struct gleaning {
	size_t wanted;
	bool takes;
	void *start, *end;
};

static int glean(struct kalloc_heap *heap, struct kalloc_block block, void *arg)
{
	struct gleaning *gleaning = arg;
	size_t size;

	if (!block_is_free(heap, block))
		return 0;
	size = min(whole_pages(block.p, block_end(block)), gleaning->wanted);
	if (!size)
		return 0;
	if (gleaning->takes) {
		gleaning->end = PTR_ALIGN_DOWN(block_end(block), PAGE_SIZE);
		gleaning->start = gleaning->end - size;
		if (!kalloc_heap_take_frames(heap, &block, gleaning->start, gleaning->end))
			return 0;
		leave_extent(heap, block.chunk, gleaning->start, gleaning->end);
	}
	gleaning->wanted -= size;
	return gleaning->takes || !gleaning->wanted;
}

static bool forget_if_empty(struct kalloc_chunk *chunk, bool takes)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap = main_heap_of(chunk);
	bool empty;

	kalloc_heap_enter(heap, &call);
	empty = heap->pool->ops->is_empty(heap, chunk);
	if (empty && takes) {
		heap->pool->ops->remove_chunk(heap, chunk);
		chunk_set_owner(chunk, chunk->base, chunk->size, NO_OWNER);
		leave_extent(heap, chunk, chunk->base, chunk_limit(chunk));
	}
	kalloc_heap_unlock(heap);
	return empty;
}

/* This may free the chunk. */
static void glean_chunk(struct kalloc_arena *arena, struct kalloc_chunk *chunk,
			struct gleaning *gleaning)
{
	void *from = chunk->base;

	if (!gives_by_the_page(arena)) {
		if (!forget_if_empty(chunk, gleaning->takes))
			return;
		gleaning->wanted -= min_t(size_t, chunk->size, gleaning->wanted);
		if (gleaning->takes)
			kalloc_drop_chunk(arena, chunk, true);
		return;
	}
	while (gleaning->wanted &&
	       kalloc_walk(chunk, from, chunk_limit(chunk), glean, gleaning) > 0 &&
	       gleaning->takes) {
		give_pages(arena, chunk, gleaning->start, gleaning->end, true);
		from = gleaning->start;
	}
	if (!chunk->held)
		kalloc_chunks_remove(&arena->pool.chunks, chunk);
}

/*
 * Find @wanted free bytes, and give them back if @takes. They come from outside the
 * reserve, or if @trades from its makeshift chunks.
 * Returns whether there were enough.
 */
static bool glean_arena(struct kalloc_arena *arena, size_t wanted, bool takes, bool trades)
{
	struct gleaning gleaning = { wanted, takes };
	struct kalloc_chunk *chunk;
	u32 ref = 0;

	while (gleaning.wanted &&
	       (trades || kalloc_spare_estimate(arena) || !gives_by_the_page(arena))) {
		chunk = kalloc_chunks_next(&arena->pool.chunks, ref);
		if (!chunk)
			break;
		ref = chunk_first_ref(chunk) + 1;
		if (trades ? chunk->makeshift : !chunk->reserve)
			glean_chunk(arena, chunk, &gleaning);
	}
	return !gleaning.wanted;
}

/* Give back free memory outside the reserve until no more than @keep bytes are held. */
size_t kalloc_shrink_to(struct kalloc_arena *arena, size_t keep)
{
	size_t before = arena->pool.chunks.held;

	if (before > keep)
		glean_arena(arena, round_down(before - keep, PAGE_SIZE), true, false);
	kalloc_meminfo_update(arena);
	return before - arena->pool.chunks.held;
}

/* Give back enough for a chunk of @need bytes to be within the limit, or else nothing. */
void kalloc_make_room(struct kalloc_arena *arena, size_t need)
{
	const struct kalloc_chunks *chunks = &arena->pool.chunks;
	size_t excess;

	if (need > min_t(size_t, chunks->limit - arena->reserve, CHUNK_MAX) ||
	    need <= chunks_headroom(chunks))
		return;
	excess = chunks->held - (chunks->limit - need);
	if (gives_by_the_page(arena) ? kalloc_spare_estimate(arena) >= excess :
				       glean_arena(arena, excess, false, false))
		glean_arena(arena, excess, true, false);
}

/* Whether the reserve's makeshift chunks have @need bytes in free pages. */
bool kalloc_can_trade(struct kalloc_arena *arena, size_t need)
{
	return gives_by_the_page(arena) && glean_arena(arena, need, false, true);
}

bool kalloc_trade_away(struct kalloc_arena *arena, size_t need)
{
	return kalloc_can_trade(arena, need) && glean_arena(arena, need, true, true);
}

/* Count and log the calls of kfree() on the arena's blocks since the last look. True if any. */
bool kalloc_report_stray_kfrees(struct kalloc_arena *arena, unsigned long caller)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_chunk *chunk;
	void *start, *end;
	long n;

	for_each_chunk(chunk, &pool->chunks) {
		for_each_piece(start, end, chunk)
			kalloc_supply_audit(&arena->supply, start, end);
		cond_resched();
	}
	n = atomic_long_xchg(&arena->supply.stray_kfrees, 0);
	if (n) {
		atomic64_add(n, &pool->bad_frees);
		pr_err("arena %s: kfree() was called %ld times on its blocks, found by %pS\n",
		       pool->name, n, (void *)caller);
	}
	return n;
}

size_t kalloc_arena_trim(struct kalloc_arena *arena)
{
	size_t released;

	mutex_lock(&arena->pool.mutex);
	kalloc_loans_recall(&arena->pool, true);
	kalloc_caches_redraw(&arena->caches, ALL_CPUS);
	kalloc_reclaim(arena, ALL_CPUS);
	released = kalloc_shrink_to(arena, kalloc_stock_floor(arena));
	kalloc_report_stray_kfrees(arena, _RET_IP_);
	mutex_unlock(&arena->pool.mutex);
	kalloc_stock_up(arena);
	kalloc_reports_flush();
	return released;
}
EXPORT_SYMBOL_GPL(kalloc_arena_trim);

int kalloc_arena_set_limit(struct kalloc_arena *arena, size_t limit)
{
	struct kalloc_pool *pool = &arena->pool;

	limit = kalloc_round_limit(limit ?: arena->reserve);
	if (limit < arena->reserve) {
		pr_err("arena %s: limit %zu is below the reserve of %zu\n", pool->name, limit,
		       arena->reserve);
		return -EINVAL;
	}
	if (limit > arena->reserve && arena->supply.source == &kalloc_range_source) {
		pr_err("arena %s: it is in its creator's memory, so it cannot grow\n", pool->name);
		return -EINVAL;
	}
	mutex_lock(&pool->mutex);
	WRITE_ONCE(pool->chunks.limit, limit);
	if (pool->chunks.held > limit) {
		kalloc_reclaim(arena, ALL_CPUS);
		kalloc_shrink_to(arena, limit);
	}
	mutex_unlock(&pool->mutex);
	announce_room(arena);
	kalloc_stock_up(arena);
	return 0;
}
EXPORT_SYMBOL_GPL(kalloc_arena_set_limit);
