// SPDX-License-Identifier: GPL-2.0
/*
 * The boundary-tag policies. They split and merge with heap/heap.c, as the default
 * policy does, and differ only in their fit. The arena's flags each undo one technique.
 */
#include "../heap/index.h"
#include "../heap/walk.h"
#include "search.h"
#include "textbook.h"

/* The book's heap starts with padding and a prologue block. These bytes stand for them. */
#define PROLOGUE_BYTES	16

static bool has_flag(const struct kalloc_heap *heap, unsigned int flag)
{
	return heap->pool->flags & flag;
}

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
		freelist_push(heap, tagged->fit->list_of(block_size(block)), block);
}

static void remove_free(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_tagged *tagged = tagged_of(heap);
	u32 sizes = index_list(block_size(block));

	if (tagged->count[sizes] && !--tagged->count[sizes])
		lists_unmark(&tagged->sizes, sizes);
	if (tagged->hint == block_ref(block))
		tagged->hint = 0;
	if (tagged->fit->list_of)
		freelist_remove(heap, tagged->fit->list_of(block_size(block)), block);
}

static void move_rover(struct kalloc_heap *heap, void *gone, void *into)
{
	if (tagged_of(heap)->rover == gone)
		tagged_of(heap)->rover = into;
}

static void forget_places(struct kalloc_heap *heap)
{
	tagged_of(heap)->rover = NULL;
	tagged_of(heap)->hint = 0;
}

static const struct kalloc_index fit_index = { add_free, remove_free, move_rover, forget_places };

/* Allocating. */

/* The used block at @p has been cut to @size. Returns its usable size. */
static u32 finish(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p, u32 size)
{
	if (has_flag(heap, KALLOC_FOOTERS))
		footer_write(heap, chunk, p + size, size);
	return size - heap->pool->overhead;
}

/*
 * Blocks of very different sizes tend to die at different times. Cutting the
 * relatively small ones from the back keeps them from standing between the
 * large ones, whose space can then merge.
 */
static bool belongs_at_back(struct kalloc_tagged *tagged, u32 size)
{
	u32 mean = tagged->mean_size;

	tagged->mean_size = mean - mean / 8 + size / 8;
	return size < mean - mean / 4;
}

static struct kalloc_grant place(struct kalloc_heap *heap, struct kalloc_block block, u32 size,
				 u32 align)
{
	const struct kalloc_pool *pool = heap->pool;
	void *at = fit_start(heap, block, align);
	u32 spare;

	kalloc_extend_heap(heap, block.chunk, at + size, size);
	spare = round_down(end_below_break(block) - at - size, pool->align);
	if (has_flag(heap, KALLOC_NO_SPLIT))
		size += spare;
	else if (!has_flag(heap, KALLOC_SPLIT_FRONT) && belongs_at_back(tagged_of(heap), size) &&
		 align == pool->align && spare >= pool->min_block)
		at += spare;
	if (!kalloc_heap_carve(heap, &block, at, &size))
		return NO_GRANT;
	return grant(heap, at, finish(heap, block.chunk, at, size));
}

/* Do all the coalescing that was put off. */
static void coalesce_all(struct kalloc_heap *heap)
{
	struct kalloc_chunk *chunk;
	struct kalloc_block block;

	if (!tagged_of(heap)->unmerged)
		return;
	tagged_of(heap)->unmerged = false;
	for_each_heap_chunk(chunk, heap) {
		for (block = heap_block(heap, chunk, chunk->first); block_sane(heap, block);
		     block = block_after(heap, block))
			if (block.tag & TAG_FREE && block.tag & TAG_PREV_FREE &&
			    footer_agrees(heap, block))
				kalloc_heap_relist(heap, block);
	}
}

/* Tags alone are enough to search by while the lists are being filled again. */
static struct kalloc_search find_fit(struct kalloc_heap *heap, u32 size, u32 align)
{
	struct kalloc_search search = { size, align };

	if (!heap->relisting)
		tagged_of(heap)->fit->find(heap, &search);
	if (heap->relisting) {
		search = (struct kalloc_search){ size, align };
		kalloc_implicit_first.find(heap, &search);
	}
	return search;
}

static struct kalloc_grant tagged_alloc(struct kalloc_heap *heap, u32 usable, u32 align)
{
	u32 size = usable + heap->pool->overhead;
	struct kalloc_search search;

	if (size >= CHUNK_MAX)
		return NO_GRANT;
	heap->searches++;
	search = find_fit(heap, size, align);
	if (tagged_of(heap)->unmerged &&
	    !(search.found.p && search.found.p + size <= search.found.chunk->brk)) {
		coalesce_all(heap);
		search = find_fit(heap, size, align);
	}
	if (!search.found.p)
		search.found = search.beyond;
	return search.found.p ? place(heap, search.found, size, align) : NO_GRANT;
}

/* Freeing. */

/* A pointer is believed only if its tag leads to another, which agrees that it is in use. */
static u32 tagged_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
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

static u32 tagged_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	u32 usable = tagged_usable(heap->pool, chunk, p);

	if (!usable)
		return 0;
	if (has_flag(heap, KALLOC_DEFER_COALESCE)) {
		tagged_of(heap)->unmerged = true;
		kalloc_heap_release_alone(heap, heap_block(heap, chunk, p));
	} else {
		kalloc_heap_release(heap, chunk, p, heap_block(heap, chunk, p).tag);
	}
	return taken_back(heap, usable);
}

/* Resizing. */

/*
 * What a block resized to @size keeps of the @room from its start. One that
 * grows is likely to grow again, so it gets some extra. A large one that
 * ends just short of the break takes all up to it, or a small block would
 * settle in the gap and force the next growth to copy.
 */
static u32 size_to_keep(struct kalloc_heap *heap, struct kalloc_block room, u32 size, bool grows)
{
	u32 spare = end_below_break(room) - room.p - size;

	if (size < BREAK_STEP)
		return size;
	if (spare >= BREAK_STEP || block_end(room) < room.chunk->brk)
		spare = grows ? min(spare, size / REALLOC_SHARE) : 0;
	spare = min_t(u32, spare, max_t(u32, KALLOC_MAX_SIZE, size) - size);
	return size + round_down(spare, heap->pool->align);
}

static struct kalloc_grant tagged_resize(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					 void *p, u32 usable, u32 align)
{
	u32 had = tagged_usable(heap->pool, chunk, p), overhead = heap->pool->overhead;
	struct kalloc_block room = heap_block(heap, chunk, p);
	u32 size = usable + overhead, covered;

	if (!had || (usable < had && has_flag(heap, KALLOC_NO_SPLIT)) ||
	    !kalloc_heap_widen(heap, &room, &size, align))
		return NO_GRANT;
	covered = p + had + overhead - room.p;
	kalloc_extend_heap(heap, chunk, room.p + size, size - min(size, covered));
	size = kalloc_heap_narrow(heap, room, size_to_keep(heap, room, size, size > covered));
	usable = finish(heap, chunk, room.p, size);
	heap_count_used(heap, (long)usable - had, 0);
	return (struct kalloc_grant){ room.p, usable };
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

	chunk->first = min(start + max_t(u32, align, PROLOGUE_BYTES), end);
	chunk->end = max(start + round_down(chunk->size, align), chunk->first);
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
	.alloc = tagged_alloc,
	.usable = tagged_usable,
	.set_pending = kalloc_tag_set_pending,
	.free = tagged_free,
	.resize = tagged_resize,
	.tidy = coalesce_all,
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
