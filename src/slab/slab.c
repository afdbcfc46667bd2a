// SPDX-License-Identifier: GPL-2.0
/* The default policy. Its heap splits exactly, so a block's size is always the one asked for. */
#include "../heap/index.h"
#include "../heap/report.h"
#include "../pages/region.h"
#include "run.h"

static void slab_init(struct kalloc_pool *pool)
{
	pool->header = HEADER_BYTES;
	pool->min_block = BLOCK_ALIGN;
}

static u32 slab_round_op(const struct kalloc_pool *pool, u32 size)
{
	return slab_round(pool, size);
}

static __always_inline u8 *heap_block_state(void *p)
{
	return starts_frame(p) ? kalloc_frame_of(p)->states : header_state(p);
}

/* Where a block with a usable size of @usable is to be cut from a free one. */
struct placement {
	struct kalloc_block from;
	void *at;
	u32 size;
};

/*
 * A call that cannot block may have to take its block from between cached ones. If it took
 * whole regions out of step, the gaps would be of no use once the caches have been emptied.
 */
static __always_inline bool takes_regions(const struct kalloc_heap *heap, u32 usable, u32 align)
{
	return IS_ALIGNED(usable, REGION_BYTES) && align < REGION_BYTES && !heap->call->patient &&
	       (heap_has_effort(heap) || READ_ONCE(heap->pool->only_cached));
}

/* A block of whole frames needs no header if it starts where a frame does. */
static __always_inline bool place(struct kalloc_heap *heap, u32 usable, u32 align,
				  struct placement *place)
{
	heap->searches++;
	if (takes_regions(heap, usable, align) &&
	    kalloc_index_find(heap, usable, REGION_BYTES, &place->from)) {
		place->size = usable;
		align = REGION_BYTES;
	} else if (takes_regions(heap, usable, align) && READ_ONCE(heap->pool->only_cached)) {
		/* The refusal has the worker make room that is in step. */
		return false;
	} else if (IS_ALIGNED(usable, FRAME_BYTES) &&
		   kalloc_index_find(heap, usable, max_t(u32, align, FRAME_BYTES), &place->from)) {
		place->size = usable;
		align = max_t(u32, align, FRAME_BYTES);
	} else {
		place->size = usable + heap->pool->overhead;
		if (!kalloc_index_find(heap, place->size, align, &place->from))
			return false;
	}
	place->at = fit_start(heap, place->from, align);
	return true;
}

static __always_inline bool cut(struct kalloc_heap *heap, struct placement *place, u32 size)
{
	if (!kalloc_heap_carve(heap, &place->from, place->at, &size))
		return false;
	heap_move_break(heap, place->from.chunk, place->at + size);
	return true;
}

/* Cut up to @want blocks of @class in a row. For @first, see kalloc_runs_take(). */
static u32 take_row(struct kalloc_heap *heap, unsigned int class, u32 align,
		    struct kalloc_entry *entries, u32 want, bool first)
{
	struct kalloc_chunk *chunk;
	struct placement row;
	u32 n = 1, i;

	if (!place(heap, class_size(class), align, &row))
		return 0;
	chunk = row.from.chunk;
	if (want > 1 && IS_ALIGNED(row.size, align))
		n = min(want, (u32)(block_end(row.from) - row.at) / row.size);
	if (want > first &&
	    !kalloc_regions_claim(&heap->pool->chunks, chunk, row.at, row.at + n * row.size)) {
		heap->call->effort = 0;
		n = first;
	}
	if (!n || !cut(heap, &row, n * row.size))
		return 0;

	/* A bin hands out its last entry first, and the blocks should go in the row's order. */
	tag_adjust(row.at, -(n - 1) * row.size);
	for (i = 0; i < n; i++) {
		void *p = row.at + i * row.size;
		u8 *state = heap_block_state(p);

		if (i)
			heap_write_tag(heap, chunk, p, row.size);
		if (starts_frame(p))
			state[STATE_NOTE] = class;
		WRITE_ONCE(*state, STATE_CACHED);
		entries[n - 1 - i] = make_entry(p, state);
	}
	heap->splits += n - 1;
	heap_spend(heap, EFFORT_LOOK + n * (starts_frame(row.at) ? 4 : 1) * EFFORT_SLOT);
	slab_of(heap)->taken[class] += n * class_size(class);
	return n;
}

static __always_inline bool slots_suit(unsigned int class, u32 align)
{
	return class_slots(class) && IS_ALIGNED(class_stride(class), align);
}

/* An alignment above the arena's would cost each heap block a gap, so it asks for runs at once. */
static __always_inline bool deserves_run(struct kalloc_slab *slab, unsigned int class, u32 align)
{
	return slab->taken[class] >= RUN_DEMAND || align > slab->heap.pool->align;
}

/**
 * kalloc_slab_take() - take a batch of blocks of one class
 * @heap: from where
 * @class: the class
 * @align: what all of them must have
 * @entries: filled in; the blocks are in STATE_CACHED
 * @want: the most to take
 *
 * The batch ends early if the call's effort is spent, or if the next block lies
 * where no cached one may.
 *
 * Return: how many were taken. If that is more than one, all may be cached.
 */
u32 kalloc_slab_take(struct kalloc_heap *heap, unsigned int class, u32 align,
		     struct kalloc_entry *entries, u32 want)
{
	struct kalloc_slab *slab = slab_of(heap);
	bool runs = slots_suit(class, align), may_create = runs;
	u32 got = 0, n;

	do {
		if (may_create && !slab->partial[class]) {
			/* A new run takes twice as long as a block. */
			if (got && heap->call->effort <= 2 * EFFORT_BLOCK)
				break;
			may_create = has_time(heap->call) && deserves_run(slab, class, align) &&
				     kalloc_run_create(slab, class, !got);
		}
		if (runs && slab->partial[class]) {
			n = kalloc_runs_take(slab, class, entries + got, want - got, !got);
		} else {
			n = take_row(heap, class, align, entries + got, want - got, !got);
			if (!n) {
				heap_spend(heap, 2 * EFFORT_LOOK);
				break;
			}
		}
		got += n;
	} while (got < want && heap->call->effort > EFFORT_BLOCK);

	heap_count_used(heap, got * class_size(class), got);
	return got;
}

/* Free a cached heap block, unless its header is not what it must be. */
static __always_inline void put_block(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
				      u32 usable, struct kalloc_entry entry)
{
	u32 tag = heap_block(heap, chunk, entry.p).tag;

	if (unlikely(READ_ONCE(*entry_state(entry)) != STATE_CACHED) ||
	    unlikely(!starts_frame(entry.p) &&
		     (tag & ~TAG_PREV_FREE) != usable + heap->pool->overhead)) {
		heap_report_bug(heap, "overwritten tag or state of a cached block", entry.p);
		kalloc_pool_post(heap->pool, JOB_REPAIR);
		return;
	}
	WRITE_ONCE(*entry_state(entry), STATE_NONE);
	if (usable <= CLASS_MAX)
		slab_of(heap)->taken[class_of(usable)] -= usable;
	heap_count_used(heap, -(long)usable, -1);
	heap_spend(heap, 2 * EFFORT_SLOT);
	kalloc_heap_release(heap, chunk, entry.p, tag);
}

/**
 * kalloc_slab_put() - take back a batch of cached blocks of one size
 * @heap: the heap of the last of them
 * @usable: the size
 * @entries: the blocks, which are taken from the end
 * @n: how many there are
 *
 * This stops at a block of another heap, and when the call's effort is spent. A block
 * that has been overwritten is reported and dropped.
 *
 * Return: how many are left.
 */
u32 kalloc_slab_put(struct kalloc_heap *heap, u32 usable, const struct kalloc_entry *entries, u32 n)
{
	do {
		struct kalloc_entry entry = entries[n - 1];
		struct kalloc_frame *frame = pagemap_frame(entry.p);

		if (unlikely(chunk_owner(frame->chunk, entry.p) != heap->id))
			break;
		if (class_size(frame->class) == usable) {
			heap_spend(heap, EFFORT_SLOT);
			n = kalloc_run_put(slab_of(heap), frame, entries, n);
		} else {
			put_block(heap, frame->chunk, usable, entry);
			n--;
		}
	} while (n && heap->call->effort > EFFORT_BLOCK);
	return n;
}

/* The state that a cached heap block has when it is live, or STATE_NONE if it cannot be one. */
static unsigned long state_if_live(const struct kalloc_pool *pool, struct kalloc_block block)
{
	u32 size = block_size(block) - pool->overhead;
	unsigned long state = size - 1 < CLASS_MAX ? class_of(size) : STATE_SIZED;

	if (starts_frame(block.p))
		state = kalloc_frame_of(block.p)->states[STATE_NOTE];
	return state_holds(block.chunk, 0, block.p, state) ? state : STATE_NONE;
}

/* No cache or depot holds anything, so free whatever in @block is still marked as cached. */
void kalloc_slab_free_cached(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_entry entry = make_entry(block.p, heap_block_state(block.p));
	unsigned long state = state_if_live(heap->pool, block);

	if (block.tag & (TAG_FREE | TAG_DEAD))
		return;
	if (kalloc_frame_of(block.p)->class)
		kalloc_run_free_cached(slab_of(heap), block.p);
	else if (state && READ_ONCE(*entry_state(entry)) == STATE_CACHED)
		put_block(heap, block.chunk, usable_in_state(block.chunk, block.p, state), entry);
}

/* Take one block of a class for a caller. */
static struct kalloc_grant take_one(struct kalloc_heap *heap, unsigned int class, u32 align)
{
	struct kalloc_entry entry;

	do {
		if (!kalloc_slab_take(heap, class, align, &entry, 1))
			return NO_GRANT;
		if (likely(READ_ONCE(*entry_state(entry)) == STATE_CACHED))
			break;
		heap_report_bug(heap, "overwritten tag or state of a cached block", entry.p);
		if (!heap_has_effort(heap))
			return NO_GRANT;
	} while (true);
	WRITE_ONCE(*entry_state(entry), class);
	return (struct kalloc_grant){ entry.p, class_size(class) };
}

/* Make the used heap block at @p, of @size, a live one that is of no class. */
static struct kalloc_grant make_sized(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p,
				      u32 size)
{
	bool pages = starts_frame(p) && IS_ALIGNED(size, FRAME_BYTES);
	u8 *where = heap_block_state(p), state = pages ? STATE_PAGES : STATE_SIZED;

	if (starts_frame(p))
		where[STATE_NOTE] = state;
	else
		*header_seal(p) = seal_of(chunk, p, size);
	WRITE_ONCE(*where, state);
	return (struct kalloc_grant){ p, pages ? size : size - heap->pool->overhead };
}

struct kalloc_grant kalloc_slab_alloc(struct kalloc_heap *heap, u32 size, u32 align)
{
	struct kalloc_grant grant;
	struct placement spot;

	if (size <= CLASS_MAX)
		return take_one(heap, class_of(size), align);
	if (!place(heap, size, align, &spot) || !cut(heap, &spot, spot.size))
		return NO_GRANT;
	grant = make_sized(heap, spot.from.chunk, spot.at, spot.size);
	heap_count_used(heap, grant.size, 1);
	return grant;
}

/* The last resort: a free slot of a larger class. */
struct kalloc_grant kalloc_slab_alloc_larger(struct kalloc_heap *heap, u32 size, u32 align)
{
	unsigned int class = size <= CLASS_MAX ? class_of(size) : NR_CLASSES;

	for_each_set_bit_from(class, slab_of(heap)->has_partial, NR_CLASSES) {
		heap_spend(heap, EFFORT_SLOT);
		if (slots_suit(class, align))
			return take_one(heap, class, align);
	}
	return NO_GRANT;
}

static u32 slab_usable(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_frame *frame = pagemap_frame(p);
	struct kalloc_entry entry = { p };
	unsigned long state = find_live(frame, chunk, READ_ONCE(frame->class), &entry);

	return state ? usable_in_state(chunk, p, state) : 0;
}

static bool slab_set_pending(struct kalloc_chunk *chunk, void *p, bool pending)
{
	struct kalloc_frame *frame = pagemap_frame(p);
	unsigned long run_class = READ_ONCE(frame->class);
	struct kalloc_entry entry = { p };
	u8 state;

	if (!locate_state(frame, run_class, &entry))
		return false;
	state = READ_ONCE(*entry_state(entry)) ^ (pending ? 0 : STATE_PENDING);
	if (!state_holds(chunk, run_class, p, state))
		return false;
	WRITE_ONCE(*entry_state(entry), state | (pending ? STATE_PENDING : 0));
	return true;
}

/* The pointer is checked again, now that no other CPU can be freeing it to the heap. */
u32 kalloc_slab_free(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_frame *frame = pagemap_frame(p);
	struct kalloc_entry entry = { p };
	unsigned long state = find_live(frame, chunk, frame->class, &entry);
	u32 usable;

	if (unlikely(!state))
		return 0;
	usable = usable_in_state(chunk, p, state);
	if (is_class(state)) {
		WRITE_ONCE(*entry_state(entry), STATE_CACHED);
		kalloc_slab_put(heap, usable, &entry, 1);
	} else {
		WRITE_ONCE(*entry_state(entry), STATE_NONE);
		kalloc_heap_release(heap, chunk, p, heap_block(heap, chunk, p).tag);
		heap_count_used(heap, -(long)usable, -1);
	}
	return usable;
}

/* A block that has been resized in place belongs to no class any more. */
static struct kalloc_grant slab_resize(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
				       void *p, u32 usable, u32 align)
{
	struct kalloc_frame *frame = pagemap_frame(p);
	const struct kalloc_pool *pool = heap->pool;
	bool pages = starts_frame(p) && IS_ALIGNED(usable, FRAME_BYTES);
	u32 size = usable + (pages ? 0 : pool->overhead), had, extra;
	struct kalloc_entry entry = { p };
	struct kalloc_grant grant;
	struct kalloc_block room;
	unsigned long state;

	state = frame->class ? STATE_NONE : find_live(frame, chunk, 0, &entry);
	if (!state)
		return NO_GRANT;
	had = usable_in_state(chunk, p, state);
	room = heap_block(heap, chunk, p);
	/* Whole frames need no header only where a frame starts. */
	if (!kalloc_heap_widen(heap, &room, &size, pages ? max_t(u32, align, FRAME_BYTES) : align))
		return NO_GRANT;

	if (usable > had && usable >= FRAME_BYTES) {
		extra = min3(usable / REALLOC_SHARE, block_size(room) - size,
			     (u32)max(KALLOC_MAX_SIZE, (size_t)usable) - usable);
		size += round_down(extra,
				   pages ? max_t(u32, FRAME_BYTES, pool->align) : pool->align);
	}
	WRITE_ONCE(*entry_state(entry), STATE_NONE);
	if (is_class(state))
		slab_of(heap)->taken[state] -= had;
	kalloc_heap_narrow(heap, room, size);
	heap_move_break(heap, chunk, room.p + size);
	grant = make_sized(heap, chunk, room.p, size);
	heap_count_used(heap, (long)grant.size - had, 0);
	return grant;
}

static u32 slab_largest_free(struct kalloc_heap *heap)
{
	const struct kalloc_pool *pool = heap->pool;
	u32 size = index_floor(lists_last(&heap->lists.nonempty)), class;

	size = size > pool->overhead ? round_down(size - pool->overhead, pool->align) : 0;
	while (size && slab_round(pool, size) > size)
		size = round_down(class_size(class_of(size) - 1), pool->align);
	class = data_race(find_last_bit(slab_of(heap)->has_partial, NR_CLASSES)); /* an estimate */
	return class < NR_CLASSES ? max(size, class_size(class)) : size;
}

/* Chunks are aligned to their size, so an aligned block can start where its chunk does. */
static size_t slab_chunk_for(const struct kalloc_pool *pool, u32 size, u32 align)
{
	return max(IS_ALIGNED(size, FRAME_BYTES) ? size : size + pool->overhead, align);
}

static void slab_add_piece(struct kalloc_heap *heap, struct kalloc_chunk *chunk, void *start,
			   void *end)
{
	u32 align = heap->pool->align;

	chunk->first = min(PTR_ALIGN(chunk->base, align), chunk_limit(chunk));
	chunk->end = max(PTR_ALIGN_DOWN(chunk_limit(chunk), align), chunk->first);
	start = max(start, chunk->first);
	end = min(end, chunk->end);
	if (start < end)
		kalloc_heap_add_frames(heap, chunk, start, end);
}

/* The state that a used heap block has, whether it is live, pending or cached; or STATE_NONE. */
static unsigned long used_state(struct kalloc_heap *heap, struct kalloc_block block)
{
	unsigned long state = READ_ONCE(*heap_block_state(block.p)) & ~STATE_PENDING;

	if (state == STATE_CACHED)
		return state_if_live(heap->pool, block) ? state : STATE_NONE;
	return state_holds(block.chunk, 0, block.p, state) ? state : STATE_NONE;
}

/* A caller cannot reach a tag that is in the page map, but one may be left over there. */
static bool slab_vouches(struct kalloc_heap *heap, struct kalloc_block block)
{
	return (starts_frame(block.p) && kalloc_frame_of(block.p)->class) ||
	       used_state(heap, block);
}

static const char *slab_inspect(struct kalloc_heap *heap, struct kalloc_block block,
				struct kalloc_info *info)
{
	const char *fault = kalloc_heap_inspect(heap, block, info);
	unsigned long state;

	if (info->kind == KALLOC_FREE && !fault) {
		if (block.tag & TAG_PREV_FREE && !heap->relisting)
			return "it is free and so is the block before";
		if (block_has_links(heap, block))
			return kalloc_check_links(heap, index_list(block_size(block)), block);
	}
	if (info->kind != KALLOC_USED)
		return fault;
	if (kalloc_frame_of(block.p)->class)
		return kalloc_run_inspect(slab_of(heap), block, info) ?: fault;

	state = used_state(heap, block);
	if (!state)
		return fault ?: "its state is overwritten";
	if (state == STATE_CACHED) {
		info->kind = KALLOC_CACHED;
		info->cached = 1;
		state = state_if_live(heap->pool, block);
	}
	info->usable = usable_in_state(block.chunk, block.p, state);
	return fault;
}

const struct kalloc_ops kalloc_slab_ops = {
	.heap_bytes = sizeof(struct kalloc_slab),
	.init = slab_init,
	.round = slab_round_op,
	.chunk_for = slab_chunk_for,
	.add_piece = slab_add_piece,
	.is_empty = kalloc_heap_is_empty,
	.remove_chunk = kalloc_heap_remove_chunk,
	.alloc = kalloc_slab_alloc,
	.usable = slab_usable,
	.set_pending = slab_set_pending,
	.free = kalloc_slab_free,
	.resize = slab_resize,
	.largest_free = slab_largest_free,
	.relist = kalloc_heap_relist,
	.vouches = slab_vouches,
	.inspect = slab_inspect,
};
