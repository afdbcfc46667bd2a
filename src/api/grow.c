// SPDX-License-Identifier: GPL-2.0
/*
 * No lock of kalloc's is ever held across an allocation: a grower gets its pages
 * first, and only then asks whether they are still within the limit. So a NOFS or
 * NOIO caller never waits behind another's reclaim, and reclaim can enter the
 * shrinker from anywhere.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>

#include "../debug/trace.h"
#include "grow.h"
#include "meminfo.h"
#include "sums.h"
#include "trim.h"

#define MIN_STEP	SZ_64K

/* The smallest chunk that serves a request. It may be above CHUNK_MAX. */
size_t kalloc_chunk_need(const struct kalloc_arena *arena, u32 size, u32 align)
{
	size_t need = PAGE_ALIGN(arena->pool.ops->chunk_for(&arena->pool, size, align));

	/* The policies count on a chunk that is aligned to its size. */
	if (!supply_has_pages(&arena->supply) && align > PAGE_SIZE)
		need += align - PAGE_SIZE;
	return need;
}

/*
 * With @trades, the chunk takes the place of as many free pages of the reserve. Returns 0,
 * -EDQUOT if the limit does not allow the chunk, -ERANGE, or the rows that @spare needs.
 */
static long try_install(struct kalloc_arena *arena, struct kalloc_chunk *chunk, bool trades,
			struct kalloc_table **spare)
{
	struct kalloc_pool *pool = &arena->pool;
	long ret;

	ret = kalloc_chunks_find_refs(&pool->chunks, chunk, spare);
	if (ret)
		return ret;
	if (trades && !kalloc_trade_away(arena, chunk->size))
		return -EDQUOT;
	/* What a trade adds is part of the reserve, which a lowered limit does not bar. */
	if (chunk->size > (chunk->reserve ? arena->reserve - arena->reserve_held :
					    chunks_headroom(&pool->chunks)))
		return -EDQUOT;
	kalloc_chunks_add(&pool->chunks, chunk);
	kalloc_pool_add_chunk(pool, chunk);
	if (chunk->reserve)
		WRITE_ONCE(arena->reserve_held, arena->reserve_held + chunk->size);
	if (chunk->makeshift)
		WRITE_ONCE(arena->may_trade, true);
	trace_kalloc_grow(pool->name, chunk->size, pool->chunks.held);
	return 0;
}

static int install(struct kalloc_arena *arena, struct kalloc_chunk *chunk, bool trades, gfp_t gfp)
{
	struct kalloc_table *spare = NULL;
	long ret;

	do {
		mutex_lock(&arena->pool.mutex);
		ret = try_install(arena, chunk, trades, &spare);
		mutex_unlock(&arena->pool.mutex);
		kvfree(spare);
		spare = ret > 0 ? kalloc_table_create(ret, gfp) : NULL;
	} while (spare);
	return ret > 0 ? -ENOMEM : ret;
}

/*
 * Returns the size added, -ENOMEM, -EBUSY if an arena has the memory, -EDQUOT for the limit,
 * or -ERANGE if the arena has no refs for so large a chunk.
 */
static long add_chunk(struct kalloc_arena *arena, const struct kalloc_order *order, bool trades)
{
	gfp_t gfp = order->gfp & ~__GFP_ACCOUNT;
	struct kalloc_chunk *chunk;
	struct kalloc_span span;
	int err;

	if (!kalloc_supply_take(&arena->supply, order, &span))
		return -ENOMEM;
	chunk = kalloc_chunk_create(&span, gfp);
	err = PTR_ERR_OR_ZERO(chunk);
	if (!err) {
		chunk->cache = want_init_on_free() ? NULL : arena->caches.cpu;
		chunk->node = pool_node(&arena->pool, span.node);
		chunk->is_dma = arena->supply.source == &kalloc_dma_source;
		chunk->reserve = order->reserve;
		chunk->makeshift = order->reserve && span.size < order->ideal;
		err = install(arena, chunk, trades, gfp);
		if (err)
			kalloc_chunk_discard(chunk);
	}
	if (err) {
		kalloc_supply_give(&arena->supply, &span);
		return err;
	}
	if (!order->reserve)
		kalloc_meminfo_watch(arena);
	return span.size;
}

/* Take what the reserve lacks, in as few chunks as can be had, the first of at least @first. */
int kalloc_take_reserve(struct kalloc_arena *arena, size_t first, gfp_t gfp)
{
	struct kalloc_order order = {
		.need = first,
		.gfp = kalloc_gfp_for_growth(gfp),
		.node = NUMA_NO_NODE,
		.reserve = true,
	};
	size_t most = CHUNK_MAX, left = arena->reserve - READ_ONCE(arena->reserve_held);

	if (supply_has_pages(&arena->supply) && left >> PAGE_SHIFT > totalram_pages())
		return -ENOMEM;
	while (left) {
		long size;

		/* The last piece of a reserve that is in pieces is no better than the others. */
		order.ideal = min_t(size_t, READ_ONCE(arena->may_trade) ? SIZE_MAX : left,
				    CHUNK_MAX);
		order.want = min(left, most);
		size = add_chunk(arena, &order, false);
		if (size < 0 || fatal_signal_pending(current))
			return size == -EBUSY ? size : -ENOMEM;
		most = size;
		left -= size;
		order.need = PAGE_SIZE;
		cond_resched();
	}
	return 0;
}

/*
 * A fragmented machine gave only @size bytes. Failing one's way down to that costs more than
 * the chunk itself, so take as many more of that size as make up @total.
 */
static void add_more_like(struct kalloc_arena *arena, size_t size, size_t total,
			  struct kalloc_order *order)
{
	order->want = size;
	order->need = size;
	if (supply_has_pages(&arena->supply))
		order->gfp = kalloc_gfp_without_effort(order->gfp);
	while (total >= 2 * size && add_chunk(arena, order, false) > 0)
		total -= size;
}

/*
 * Add a chunk of at least @need bytes, and if it can be had of @want or about a quarter
 * of the arena. Returns 0 if it is worth looking for a block again, -ENOSPC if
 * the limit is in the way, or -ENOMEM.
 */
int kalloc_grow_by(struct kalloc_arena *arena, size_t want, size_t need, gfp_t gfp, int node)
{
	size_t share = READ_ONCE(arena->pool.chunks.held) / GROWTH_SHARE;
	size_t step = clamp_t(size_t, max(want, share), MIN_STEP, CHUNK_MAX);
	size_t room = arena_headroom(arena);
	struct kalloc_order order = {
		.want = min_t(size_t, roundup_pow_of_two(step), room),
		.need = need,
		.gfp = kalloc_gfp_for_growth(gfp),
		.node = node,
	};
	long size;

	if (need > room)
		return -ENOSPC;
	kalloc_ebb_note_growth(arena);
	while ((size = add_chunk(arena, &order, false)) == -ERANGE && order.want > need)
		order.want = max_t(size_t, rounddown_pow_of_two(order.want - 1), need);
	if (size > 0)
		add_more_like(arena, size, min_t(size_t, order.want, MIN_STEP), &order);
	return size > 0 || size == -EDQUOT ? 0 : -ENOMEM;
}

/*
 * A reserve that was taken on a fragmented machine is in small chunks. Swap free pages
 * of those for one chunk of @need bytes. Returns as kalloc_grow() does.
 */
int kalloc_trade_reserve(struct kalloc_arena *arena, size_t need, gfp_t gfp)
{
	struct kalloc_order order = {
		.want = need,
		.need = need,
		.gfp = kalloc_gfp_for_growth(gfp & ~__GFP_ACCOUNT),
		.node = NUMA_NO_NODE,
		.reserve = true,
		.ideal = min_t(size_t, arena->reserve, CHUNK_MAX),
	};
	bool possible;
	long size;

	if (!READ_ONCE(arena->may_trade) || need <= PAGE_SIZE || need > order.ideal ||
	    need > heap_sums(arena).free_bytes)
		return -ENOSPC;
	mutex_lock(&arena->pool.mutex);
	possible = kalloc_can_trade(arena, need);
	mutex_unlock(&arena->pool.mutex);
	if (!possible)
		return -ENOSPC;
	size = add_chunk(arena, &order, true);
	/* Callers may have taken some of the free pages after others had gone. */
	if (size == -EDQUOT)
		kalloc_take_reserve(arena, PAGE_SIZE, order.gfp);
	return size > 0 || size == -EDQUOT ? 0 : -ENOMEM;
}
