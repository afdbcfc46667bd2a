// SPDX-License-Identifier: GPL-2.0
/*
 * What joins the boundary-tag policies to the rest of kalloc: telling a fit of free
 * blocks, checking callers' pointers, adding chunks, the checker, and switching the fit.
 */
#include "../heap/index.h"
#include "search.h"
#include "textbook.h"

/* The book's heap starts with padding and a prologue block. These bytes stand for them. */
#define PROLOGUE_BYTES	16

/* Keeping track of free blocks. */

static void add_free(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_tagged *tagged = tagged_of(heap);
	u32 sizes = index_list(block_size(block));

	if (!tagged->count[sizes]++)
		lists_mark(&tagged->sizes, sizes);
	if (tagged->fit->insert)
		tagged->fit->insert(heap, block);
	else if (tagged->fit->list_of)
		push_on_list(heap, tagged->fit->list_of(block_size(block)), block);
}

static void remove_free(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_tagged *tagged = tagged_of(heap);
	u32 sizes = index_list(block_size(block));

	if (tagged->count[sizes] && !--tagged->count[sizes])
		lists_unmark(&tagged->sizes, sizes);
	if (tagged->hint.p == block.p)
		tagged->hint = NO_BLOCK;
	if (tagged->nursery == block.p)
		tagged->nursery = NULL;
	if (tagged->fit->list_of)
		take_off_list(heap, tagged->fit->list_of(block_size(block)), block);
}

static void move_rover(struct kalloc_heap *heap, void *gone, void *into)
{
	if (tagged_of(heap)->rover == gone)
		tagged_of(heap)->rover = into;
}

static void forget_places(struct kalloc_heap *heap)
{
	tagged_of(heap)->rover = NULL;
	tagged_of(heap)->hint = NO_BLOCK;
}

static const struct kalloc_index fit_index = { add_free, remove_free, move_rover, forget_places };

/* A pointer is believed only if its tag leads to another, which agrees that it is in use. */
u32 kalloc_tagged_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	const struct kalloc_heap *heap = pool->heaps[0];
	u32 size = size_if_live(chunk, p);
	struct kalloc_block next;

	if (size <= pool->overhead)
		return 0;
	next = heap_block(heap, chunk, p + size);
	if (next.tag & TAG_PREV_FREE || !(block_is_edge(heap, next) || block_fits_chunk(next)))
		return 0;
	return size - pool->overhead;
}

/* Setting up, and looking on. */

static void tagged_init(struct kalloc_pool *pool)
{
	if (pool->align == BLOCK_ALIGN && !(pool->flags & KALLOC_FOOTERS))
		pool->overhead = TAG_BYTES;
}

static void tagged_clear(struct kalloc_heap *heap)
{
	heap->index = &fit_index;
	tagged_of(heap)->fit = heap->pool->policy->fit;
}

static u32 tagged_round(const struct kalloc_pool *pool, u32 size)
{
	return max_t(u32, ALIGN(size + pool->overhead, pool->align), BLOCK_MIN) - pool->overhead;
}

static size_t tagged_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align)
{
	size_t first = max_t(u32, pool->align, PROLOGUE_BYTES);

	if (align > first)
		first = ALIGN(first + pool->min_block, align);
	return first + size + pool->overhead;
}

static void tagged_add_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			     void *end)
{
	u32 align = heap->pool->align;

	chunk->first = min(PTR_ALIGN(start + PROLOGUE_BYTES, align), end);
	chunk->end = max(PTR_ALIGN_DOWN(end, align), chunk->first);
	if (chunk->first < chunk->end)
		kalloc_heap_add_frames(heap, chunk, chunk->first, chunk->end);
}

static void tagged_remove_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk)
{
	kalloc_heap_remove_chunk(heap, chunk);
	move_rover(heap, chunk->first, NULL);
}

static u32 tagged_largest_free(struct kalloc_heap *heap)
{
	u32 size = index_floor(lists_last(&tagged_of(heap)->sizes));
	const struct kalloc_pool *pool = heap->pool;

	return size > pool->overhead ? round_down(size, pool->align) - pool->overhead : 0;
}

static const char *tagged_inspect(struct kalloc_heap *heap, struct kalloc_block block,
				  struct kalloc_info *info)
{
	const char *fault = kalloc_heap_inspect(heap, block, info);
	const struct kalloc_fit *fit = tagged_of(heap)->fit;

	if (fault)
		return fault;
	if (!(block.tag & TAG_FREE)) {
		if (has_flag(heap, KALLOC_FOOTERS) &&
		    footer_read(heap, block.chunk, block_end(block)) != block_size(block))
			return "its footer differs from its tag";
		return NULL;
	}
	if (heap->relisting)
		return NULL;
	if (block.tag & TAG_PREV_FREE && !tagged_of(heap)->unmerged)
		return "it is free and so is the block before";
	if (fit->list_of)
		fault = kalloc_check_links(heap, fit->list_of(block_size(block)), block);
	return fault ?: fit->check ? fit->check(heap, block) : NULL;
}

const struct kalloc_ops kalloc_tagged_ops = {
	.heap_bytes = sizeof(struct kalloc_tagged),
	.init = tagged_init,
	.clear = tagged_clear,
	.round = tagged_round,
	.chunk_for = tagged_chunk_for,
	.add_piece = tagged_add_chunk,
	.is_empty = kalloc_heap_is_empty,
	.remove_chunk = tagged_remove_chunk,
	.alloc = kalloc_tagged_alloc,
	.usable = kalloc_tagged_usable,
	.set_pending = kalloc_tag_set_pending,
	.free = kalloc_tagged_free,
	.resize = kalloc_tagged_resize,
	.tidy = kalloc_coalesce_all,
	.largest_free = tagged_largest_free,
	.relist = kalloc_heap_relist,
	.inspect = tagged_inspect,
};

/* The blocks stay where they are. The free ones are filed anew, as they are after damage. */
void kalloc_switch_fit(struct kalloc_pool *pool, const struct kalloc_policy *to)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap = pool->heaps[0];

	kalloc_heap_enter(heap, &call);
	WRITE_ONCE(pool->policy, to);
	tagged_of(heap)->fit = to->fit;
	kalloc_heap_drop_lists(heap);
	kalloc_heap_unlock(heap);
	kalloc_pool_repair(pool);
}
