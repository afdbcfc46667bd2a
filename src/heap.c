// SPDX-License-Identifier: GPL-2.0
/* The boundary-tag heap: split, coalesce and resize, over any index. See heap.h for the layout. */
#include "heap.h"
#include "index-segregated.h"

#define PROLOGUE_END	16

/* Filing free blocks. The O(1) index is inlined, and needs no census to tell its largest block. */

static __always_inline bool has_default_index(const struct kalloc_pool *pool)
{
	return pool->index == &kalloc_segregated;
}

static noinline void index_add_other(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p,
				     u32 size)
{
	struct kalloc_block block = { chunk, p, size };
	const struct kalloc_index *index = pool->index;
	u32 class = segregated_list(size);

	if (!freelist_covers(pool, block_ref(block)))
		return;
	if (!pool->census->count[class]++)
		lists_mark(&pool->census->nonempty, class);
	if (index->insert)
		index->insert(pool, block);
	else if (index->list_of)
		freelist_push(pool, index->list_of(size), block);
}

static noinline void index_remove_other(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
					void *p, u32 size)
{
	struct kalloc_block block = { chunk, p, size };
	u32 class = segregated_list(size);

	if (!freelist_covers(pool, block_ref(block)))
		return;
	if (!--pool->census->count[class])
		lists_unmark(&pool->census->nonempty, class);
	if (pool->now.hint == block_ref(block))
		pool->now.hint = 0;
	if (pool->index->list_of)
		freelist_remove(pool, pool->index->list_of(size), block);
}

/*
 * The hot functions are compiled twice. A "plain" pool, the default policy's, has the
 * O(1) index, merges at once and cuts from the front, so it need not ask.
 *
 * A free block too small for links is filed nowhere; it waits for a neighbour.
 */
static __always_inline void index_add(struct kalloc_pool *pool, struct kalloc_block block,
				      const bool plain)
{
	u32 size = tag_size(block.tag);

	if (unlikely(size < BLOCK_MIN))
		return;
	if (plain || has_default_index(pool))
		freelist_push(pool, segregated_list(size), block);
	else
		index_add_other(pool, block.chunk, block.p, size);
}

static __always_inline void index_remove(struct kalloc_pool *pool, struct kalloc_block block,
					 const bool plain)
{
	u32 size = tag_size(block.tag);

	if (unlikely(size < BLOCK_MIN))
		return;
	if (plain || has_default_index(pool))
		freelist_remove(pool, segregated_list(size), block);
	else
		index_remove_other(pool, block.chunk, block.p, size);
}

/* Writing blocks, and reading their neighbours. */

static __always_inline void put_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p,
				     u32 size, u32 prev_free, const bool plain)
{
	u32 code = tag_code(chunk, size | TAG_FREE);

	tag_store(p, code);
	tag_store(p + size - TAG_BYTES, code);
	if (unlikely(prev_free))
		tag_adjust(p, TAG_PREV_FREE);
	index_add(pool, (struct kalloc_block){ chunk, p, size }, plain);
}

/* The footer disagrees with the tag. The next block's tag decides which one is right. */
static noinline bool footer_is_at_fault(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
					void *p, u32 size)
{
	struct kalloc_block next = block_at(chunk, p + size);

	if (next.tag & TAG_PREV_FREE && (block_sane(next) || next.tag == TAG_PREV_FREE)) {
		kalloc_pool_fault(pool, "overwritten footer of a free block", p);
		return true;
	}
	kalloc_pool_damaged(pool, "overwritten tag of a free block", p);
	return false;
}

/* Whether a block that is tagged free, with a sane size, may be taken at its word. */
static __always_inline bool free_block_holds(struct kalloc_pool *pool, struct kalloc_block block)
{
	u32 size = tag_size(block.tag);

	return likely(footer_read(block.chunk, block.p + size) == (size | TAG_FREE)) ||
	       footer_is_at_fault(pool, block.chunk, block.p, size);
}

/* Load the free block before @block, if there is one. */
static __always_inline bool free_before(struct kalloc_pool *pool, struct kalloc_block block,
					struct kalloc_block *prev)
{
	u32 footer;

	if (!(block.tag & TAG_PREV_FREE))
		return false;
	footer = footer_read(block.chunk, block.p);
	if (likely(tag_size(footer) <= block.p - block.chunk->first)) {
		*prev = block_at(block.chunk, block.p - tag_size(footer));
		if (likely((prev->tag & ~TAG_PREV_FREE) == footer && footer & TAG_FREE))
			return true;
	}
	kalloc_pool_damaged(pool, "overwritten tag of the free block before the one", block.p);
	return false;
}

/* Splitting. */

/*
 * The bytes from @p to @end are on no list, and the tag at @end calls them free.
 * Make the first @size a used block and file the rest. Returns the block's size.
 */
static __always_inline u32 split(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p,
				 u32 size, void *end, u32 prev_free, const bool plain)
{
	u32 rest = end - p - size;

	if (rest < pool->min_block) {
		size += rest;
		tag_adjust(end, -TAG_PREV_FREE);
	} else {
		put_free(pool, chunk, p + size, rest, 0, plain);
		pool->splits++;
	}
	tag_write(chunk, p, size | prev_free);
	if (!plain && pool->flags & KALLOC_FOOTERS)
		footer_write(chunk, p + size, size);
	pool->now.free_bytes -= size;
	return size;
}

/* Make @size bytes at @at, inside the free @block, a used block. */
static struct kalloc_grant carve(struct kalloc_pool *pool, struct kalloc_block block, void *at,
				 u32 size)
{
	u32 prev_free = block.tag & TAG_PREV_FREE;

	if (!free_block_holds(pool, block))
		return NO_GRANT;
	index_remove(pool, block, false);
	if (at != block.p) {
		put_free(pool, block.chunk, block.p, at - block.p, prev_free, false);
		prev_free = TAG_PREV_FREE;
		pool->splits++;
	}
	size = split(pool, block.chunk, at, size, block_end(block), prev_free, false);
	return (struct kalloc_grant){ at, size };
}

/*
 * Blocks of very different sizes tend to die at different times. Cutting the
 * relatively small ones from the back keeps them from standing between the
 * large ones, whose space can then merge.
 */
static bool belongs_at_back(struct kalloc_pool *pool, u32 size)
{
	u32 mean = pool->now.mean_size;

	pool->now.mean_size = mean - mean / 8 + size / 8;
	return size < mean - mean / 4;
}

static struct kalloc_grant place(struct kalloc_pool *pool, struct kalloc_block block, u32 size,
				 u32 align)
{
	void *at = fit_start(pool, block, align);
	u32 spare;

	pool_reach(pool, block.chunk, at + size, size);
	spare = round_down(end_below_break(block) - at - size, pool->align);
	if (pool->flags & KALLOC_NO_SPLIT)
		size += spare;
	else if (!(pool->flags & KALLOC_SPLIT_FRONT) && belongs_at_back(pool, size) &&
		 align == pool->align && spare >= pool->min_block)
		at += spare;
	return carve(pool, block, at, size);
}

/* Coalescing. */

/* Take the free block @gone off its list and return its size; it now belongs to @into. */
static __always_inline u32 absorb(struct kalloc_pool *pool, struct kalloc_block gone, void *into,
				  const bool plain)
{
	index_remove(pool, gone, plain);
	pool_absorb(pool, gone.chunk, gone.p, into);
	return tag_size(gone.tag);
}

static __always_inline bool coalesce(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p,
				     u32 tag, const bool plain)
{
	struct kalloc_block prev, next = block_at(chunk, p + tag_size(tag));
	u32 size = tag_size(tag), prev_free = tag & TAG_PREV_FREE;

	if (!follows_used(next)) {
		if (!known_damaged(pool, next.p)) {
			kalloc_pool_fault(pool, "overwritten tag after the block", p);
			return false;
		}
		next.tag = 0;
	}
	pool->now.free_bytes += size;

	if (!plain && pool->flags & KALLOC_DEFER_COALESCE) {
		pool->now.unmerged = true;
		tag_adjust(next.p, TAG_PREV_FREE);
	} else {
		if (next.tag & TAG_FREE && free_block_holds(pool, next))
			size += absorb(pool, next, p, plain);
		else
			tag_adjust(next.p, TAG_PREV_FREE);
		if (free_before(pool, (struct kalloc_block){ chunk, p, tag }, &prev)) {
			index_remove(pool, prev, plain);
			pool_absorb(pool, chunk, p, prev.p);
			p = prev.p;
			size += tag_size(prev.tag);
			prev_free = prev.tag & TAG_PREV_FREE;
		}
	}
	put_free(pool, chunk, p, size, prev_free, plain);
	return true;
}

/* Free the block at @p, whose @tag the caller vouches for, in a plain pool. False if refused. */
bool kalloc_heap_release(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p, u32 tag)
{
	return coalesce(pool, chunk, p, tag, true);
}

/* Merge the free blocks after the free, unlisted @block into it, and file it. */
void kalloc_heap_relist(struct kalloc_pool *pool, struct kalloc_block block)
{
	u32 size = tag_size(block.tag);

	for (;;) {
		struct kalloc_block next = block_at(block.chunk, block.p + size);

		if (!block_is_free(next) || !free_block_holds(pool, next))
			break;
		size += absorb(pool, next, block.p, false);
	}
	put_free(pool, block.chunk, block.p, size, block.tag & TAG_PREV_FREE, false);
}

/* Do all the coalescing that was put off. */
static void sweep(struct kalloc_pool *pool)
{
	struct kalloc_chunk *chunk;
	struct kalloc_block block;

	if (!pool->now.unmerged)
		return;
	pool->now.unmerged = false;
	for_each_chunk(chunk, &pool->table) {
		for (block = block_at(chunk, chunk->first); block_sane(block);
		     block = block_at(chunk, block_end(block_at(chunk, block.p)))) {
			if (block_is_free(block) &&
			    block_is_free(block_at(chunk, block_end(block)))) {
				index_remove(pool, block, false);
				kalloc_heap_relist(pool, block);
			}
		}
	}
}

/* Searching. */

/* A used block of @size at a multiple of @align, in any pool. */
struct kalloc_grant kalloc_heap_find(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_search search;

	if (unlikely(size >= CHUNK_MAX))
		return NO_GRANT;
	pool->searches++;
	for (;;) {
		/* Tags alone are enough to search by while the lists are being rebuilt. */
		bool listed = pool->listed == ALL_LISTED;
		struct kalloc_block block;
		u32 list;

		search = (struct kalloc_search){ .size = size, .align = align };
		if (listed && has_default_index(pool) && align == pool->align &&
		    segregated_find_quickly(pool, size, &list, &block))
			search.found = block;
		else
			(listed ? pool->index : &kalloc_implicit_first)->find(pool, &search);
		if (listed && pool->listed != ALL_LISTED)
			continue;
		if (!pool->now.unmerged ||
		    (search.found.p && search.found.p + size <= search.found.chunk->brk))
			break;
		sweep(pool);
	}
	if (!search.found.p)
		search.found = search.beyond;
	return search.found.p ? place(pool, search.found, size, align) : NO_GRANT;
}

static noinline struct kalloc_grant reach(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
					  void *p, u32 size)
{
	kalloc_pool_move_break(pool, chunk, p + size, size);
	return (struct kalloc_grant){ p, size };
}

/*
 * As kalloc_heap_find(), for a plain pool and its own alignment. The block is up to
 * @most times @size, if the free block that is found has the room. Whatever is out
 * of the ordinary is noticed before anything changes, and passed on.
 */
struct kalloc_grant kalloc_heap_cut(struct kalloc_pool *pool, u32 size, u32 most)
{
	struct kalloc_block block;
	u32 list;

	if (unlikely(size >= CHUNK_MAX || pool->listed != ALL_LISTED) ||
	    !segregated_find_quickly(pool, size, &list, &block) ||
	    unlikely(footer_read(block.chunk, block_end(block)) != block.tag) ||
	    !freelist_unlink(pool, list, block))
		return kalloc_heap_find(pool, size, pool->align);

	pool->searches++;
	if (most > 1)
		size *= min(most, tag_size(block.tag) / size);
	size = split(pool, block.chunk, block.p, size, block_end(block), 0, true);
	if (unlikely(block.p + size > block.chunk->brk))
		return reach(pool, block.chunk, block.p, size);
	return (struct kalloc_grant){ block.p, size };
}

u32 kalloc_heap_largest_block(struct kalloc_pool *pool)
{
	return segregated_floor(lists_last(has_default_index(pool) ? &pool->lists.nonempty :
								     &pool->census->nonempty));
}

/* Resizing. */

/*
 * What a block resized to @size keeps of the @room from its start. One that
 * grows is likely to grow again, so it gets some headroom. A large one that
 * ends just short of the break takes all up to it, or a small block would
 * settle in the gap and force the next growth to copy.
 */
static __always_inline u32 size_to_keep(struct kalloc_pool *pool, struct kalloc_block room,
					u32 size, bool grows)
{
	u32 spare = end_below_break(room) - room.p - size;

	if (size < BREAK_STEP)
		return size;
	if (spare >= BREAK_STEP || block_end(room) < room.chunk->brk)
		spare = grows ? min(spare, heap_headroom(size)) : 0;
	spare = min_t(u32, spare, max_t(u32, KALLOC_MAX_SIZE, size) - size);
	return size + round_down(spare, pool->align);
}

static __always_inline struct kalloc_grant resize(struct kalloc_pool *pool,
						  struct kalloc_chunk *chunk, void *p, u32 usable,
						  unsigned int how, const bool plain)
{
	struct kalloc_block prev, next, block = { chunk, p, tag_if_live(chunk, p) };
	u32 size = usable + pool->overhead, had = tag_size(block.tag), after = 0, least = had;

	next = block_at(chunk, block_end(block));
	if (!had || !follows_used(next))
		return NO_GRANT;
	if (next.tag & TAG_FREE && free_block_holds(pool, next))
		after = tag_size(next.tag);

	if (size > had + after) {
		/* A block before that is large enough by itself is left to a plain move. */
		if (!(how & RESIZE_SLIDES) || !free_before(pool, block, &prev) ||
		    tag_size(prev.tag) >= size || tag_size(prev.tag) + had + after < size)
			return NO_GRANT;
		index_remove(pool, prev, plain);
		pool_absorb(pool, chunk, p, prev.p);
		block.p = prev.p;
		block.tag = (prev.tag & ~TAG_FREE) + had;
		least = tag_size(block.tag);
		size = max(size, least);
	} else if (!plain && size < had && pool->flags & KALLOC_NO_SPLIT) {
		return NO_GRANT;
	}

	if (after)
		block.tag += absorb(pool, next, block.p, plain);
	else
		tag_adjust(next.p, TAG_PREV_FREE);
	pool->now.free_bytes += had;
	pool_reach(pool, chunk, block.p + size, size - min(size, least));
	if (how & RESIZE_PADS)
		size = size_to_keep(pool, block, size, size > least);
	size = split(pool, chunk, block.p, size, block_end(block), block.tag & TAG_PREV_FREE,
		     plain);
	return (struct kalloc_grant){ block.p, size - pool->overhead };
}

struct kalloc_grant kalloc_heap_resize(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p, u32 usable, unsigned int how)
{
	return resize(pool, chunk, p, usable, how, true);
}

static struct kalloc_grant heap_resize(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p, u32 usable)
{
	return resize(pool, chunk, p, usable, RESIZE_FREELY, false);
}

/* Chunks. */

size_t kalloc_heap_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align)
{
	size_t first = max_t(u32, pool->align, PROLOGUE_END);

	if (align > first)
		first = ALIGN(first + pool->min_block, align);
	return first + size + pool->overhead;
}

void kalloc_heap_add_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	u32 lead = max_t(u32, pool->align, PROLOGUE_END);
	u32 end = round_down(chunk->size, pool->align);
	u32 size = end > lead ? end - lead : 0;

	chunk->first = size ? chunk->base + lead : chunk_limit(chunk);
	chunk->end = chunk->first + size;
	tag_write(chunk, chunk->first - BLOCK_ALIGN, BLOCK_ALIGN);
	footer_write(chunk, chunk->first, BLOCK_ALIGN);
	tag_write(chunk, chunk->end, size ? TAG_PREV_FREE : 0);
	if (size)
		put_free(pool, chunk, chunk->first, size, 0, false);
	pool->now.free_bytes += size;
}

bool kalloc_heap_is_empty(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	return chunk->first == chunk->end ||
	       tag_read(chunk, chunk->first) == ((chunk->end - chunk->first) | TAG_FREE);
}

void kalloc_heap_remove_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	index_remove(pool, block_at(chunk, chunk->first), false);
	pool->now.free_bytes -= chunk->end - chunk->first;
	if (pool->now.rover == chunk->first)
		pool->now.rover = NULL;
}

/* The heap as a policy of its own. */

static void heap_init(struct kalloc_pool *pool)
{
	if (pool->align == BLOCK_ALIGN && !(pool->flags & KALLOC_FOOTERS))
		pool->overhead = TAG_BYTES;
}

static u32 heap_roundup(const struct kalloc_pool *pool, u32 size)
{
	return max_t(u32, ALIGN(size + pool->overhead, pool->align), BLOCK_MIN) - pool->overhead;
}

static struct kalloc_grant heap_alloc(struct kalloc_pool *pool, u32 size, u32 align)
{
	struct kalloc_grant grant = kalloc_heap_find(pool, size + pool->overhead, align);

	grant.size -= pool->overhead;
	return grant;
}

static u32 heap_usable_op(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	return heap_usable(pool, chunk, p);
}

static u32 heap_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	u32 tag = tag_if_live(chunk, p);

	return tag && coalesce(pool, chunk, p, tag, false) ? tag_size(tag) - pool->overhead : 0;
}

static u32 heap_largest_free(struct kalloc_pool *pool)
{
	u32 size = kalloc_heap_largest_block(pool);

	return size > pool->overhead ? round_down(size, pool->align) - pool->overhead : 0;
}

const struct kalloc_ops kalloc_heap_ops = {
	.init = heap_init,
	.round = heap_roundup,
	.chunk_for = kalloc_heap_chunk_for,
	.add_chunk = kalloc_heap_add_chunk,
	.is_empty = kalloc_heap_is_empty,
	.remove_chunk = kalloc_heap_remove_chunk,
	.alloc = heap_alloc,
	.usable = heap_usable_op,
	.free = heap_free,
	.resize = heap_resize,
	.tidy = sweep,
	.largest_free = heap_largest_free,
	.relist = kalloc_heap_relist,
	.inspect = kalloc_heap_inspect,
};
