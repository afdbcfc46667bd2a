// SPDX-License-Identifier: GPL-2.0
/* Making runs, taking and returning their slots, and giving them back. See run.h. */
#include "../heap/index.h"
#include "../heap/report.h"
#include "../heap/walk.h"
#include "../pages/region.h"
#include "run.h"

/* A run of many slots has no other use for its frame's free_bits than this mark. */
#define RUN_OVERWRITTEN	1

static u32 *bitmap_of(unsigned int class, void *start)
{
	return start + bitmap_offset(class_slots(class));
}

static u64 bitmap_sum(unsigned int class, const u32 *bitmap)
{
	u64 sum = 0;
	u32 i;

	for (i = 0; i < bitmap_words(class_slots(class)); i++)
		sum += bitmap[i] * *(kalloc_keys.sum + i);
	return sum;
}

static struct kalloc_frame *run_numbered(struct kalloc_slab *slab, u32 ref)
{
	return pagemap_frame(address_of_ref(&slab->heap, ref));
}

static void list_run(struct kalloc_slab *slab, struct kalloc_frame *run, void *start)
{
	u32 ref = chunk_ref(run->chunk, start);

	run->prev = 0;
	run->next = slab->partial[run->class];
	if (run->next)
		run_numbered(slab, run->next)->prev = ref;
	slab->partial[run->class] = ref;
	__set_bit(run->class, slab->has_partial);
	heap_spend(&slab->heap, EFFORT_LOOK);
}

static void unlist_run(struct kalloc_slab *slab, struct kalloc_frame *run)
{
	if (run->prev)
		run_numbered(slab, run->prev)->next = run->next;
	else
		slab->partial[run->class] = run->next;
	if (run->next)
		run_numbered(slab, run->next)->prev = run->prev;
	else if (!run->prev)
		__clear_bit(run->class, slab->has_partial);
	heap_spend(&slab->heap, EFFORT_LOOK);
}

static void set_all_free(struct kalloc_frame *run, unsigned int class, void *start)
{
	u32 *bitmap = bitmap_of(class, start), i;

	run->nr_free = class_slots(class);
	if (!has_many_slots(class)) {
		run->free_bits = BIT(class_slots(class)) - 1;
		return;
	}
	run->free_bits = 0;
	for (i = 0; i < bitmap_words(class_slots(class)); i++)
		bitmap[i] = U32_MAX >> (32 - min(class_slots(class) - 32 * i, 32U));
	run->sum = bitmap_sum(class, bitmap);
}

/*
 * Add a run whose slots are all free. False if the heap has no free frame. Only a free
 * ends a run, so none is made where the batch could not take a slot: see kalloc_runs_take().
 */
bool kalloc_run_create(struct kalloc_slab *slab, unsigned int class, bool first)
{
	struct kalloc_heap *heap = &slab->heap;
	struct kalloc_block block;
	struct kalloc_frame *run;
	u32 size = FRAME_BYTES;
	void *start;

	heap->searches++;
	heap_spend(heap, EFFORT_LOOK);
	if (!kalloc_index_find(heap, size, FRAME_BYTES, &block))
		return false;
	start = fit_start(heap, block, FRAME_BYTES);
	if (!first && !kalloc_regions_claim(&heap->pool->chunks, block.chunk, start, start + size))
		return false;
	if (!kalloc_heap_carve(heap, &block, start, &size))
		return false;
	heap_move_break(heap, block.chunk, start + size);
	heap_spend(heap, EFFORT_BLOCK);

	run = pagemap_frame(start);
	memset(run_states(run, class, start), STATE_CACHED, class_slots(class));
	set_all_free(run, class, start);
	WRITE_ONCE(run->class, class);
	list_run(slab, run, start);
	slab->taken[class] += FRAME_BYTES;
	heap->free_bytes += class_slots(class) * class_size(class);
	return true;
}

static void destroy_run(struct kalloc_slab *slab, struct kalloc_frame *run, void *start)
{
	unsigned int class = run->class;
	struct kalloc_heap *heap = &slab->heap;

	unlist_run(slab, run);
	slab->taken[run->class] -= FRAME_BYTES;
	heap->free_bytes -= class_slots(class) * class_size(class);
	run->sum = 0;
	WRITE_ONCE(run->class, 0);
	heap_spend(heap, EFFORT_BLOCK / 2);
	kalloc_heap_release(heap, run->chunk, start, heap_block(heap, run->chunk, start).tag);
}

/* No one knows any more which slots are free, so those that are will never be used again. */
static void __cold lose_free_slots(struct kalloc_slab *slab, struct kalloc_frame *run, void *start)
{
	unsigned int class = run->class;

	heap_report_bug(&slab->heap, "overwritten bitmap or state in the run", start);
	if (run->nr_free)
		unlist_run(slab, run);
	slab->heap.free_bytes -= run->nr_free * class_size(class);
	run->nr_free = 0;
	run->free_bits = has_many_slots(class) ? RUN_OVERWRITTEN : 0;
	if (has_many_slots(class)) {
		memset(bitmap_of(class, start), 0, sizeof(u32) * bitmap_words(class_slots(class)));
		run->sum = 0;
	}
}

/* Take up to @want of the slots whose bits are set in *@bits, which start at @first. */
static __always_inline u32 take_bits(u32 *bits, struct kalloc_entry first, u32 stride,
				     struct kalloc_entry *entries, u32 want)
{
	u32 left = *bits, got;

	for (got = 0; left && got < want; got++, left &= left - 1) {
		unsigned long slot = __ffs(left);

		entries[got] = make_entry(first.p + slot * stride, entry_state(first) + slot);
	}
	*bits = left;
	return got;
}

static u32 take_from_run(struct kalloc_slab *slab, struct kalloc_frame *run, void *start,
			 struct kalloc_entry *entries, u32 want)
{
	unsigned int class = run->class;
	struct kalloc_entry first = make_entry(start, run_states(run, class, start));
	u32 *bitmap = bitmap_of(class, start), got = 0, i, bits;

	want = min_t(u32, want, run->nr_free);
	if (!has_many_slots(class)) {
		bits = run->free_bits;
		got = take_bits(&bits, first, class_stride(class), entries, want);
		run->free_bits = bits;
	} else if (likely(bitmap_sum(class, bitmap) == run->sum)) {
		for (i = 0; got < want && i < bitmap_words(class_slots(class)); i++) {
			bits = bitmap[i];
			got += take_bits(&bits, first, class_stride(class), entries + got,
					 want - got);
			run->sum -= (bitmap[i] - bits) * *(kalloc_keys.sum + i);
			bitmap[i] = bits;
			first = make_entry(first.p + 32 * class_stride(class),
					   entry_state(first) + 32);
		}
	} else {
		lose_free_slots(slab, run, start);
		return 0;
	}
	run->nr_free -= got;
	if (!run->nr_free)
		unlist_run(slab, run);
	return got;
}

/*
 * Take up to @want slots from the first run of @class that has any. Only the @first
 * block of a batch may come from where no cached block is allowed, and then alone.
 */
u32 kalloc_runs_take(struct kalloc_slab *slab, unsigned int class, struct kalloc_entry *entries,
		     u32 want, bool first)
{
	struct kalloc_heap *heap = &slab->heap;
	void *start = address_of_ref(heap, slab->partial[class]);
	struct kalloc_frame *run = pagemap_frame(start);
	u32 got;

	if (want > first && !READ_ONCE(run->cache_node)) {
		heap_spend(heap, EFFORT_LOOK);
		if (!kalloc_regions_claim(&heap->pool->chunks, run->chunk, start,
					  start + FRAME_BYTES)) {
			heap->call->effort = 0;
			want = first;
		}
	}
	got = take_from_run(slab, run, start, entries, want);
	heap->free_bytes -= got * class_size(class);
	heap_spend(heap, 2 * EFFORT_LOOK + bitmap_words(class_slots(class)) / 2 +
			 got * EFFORT_SLOT / 2);
	return got;
}

/* Set the bits of the last entries, as long as they are this run's. Returns how many are left. */
static __always_inline u32 set_bits(struct kalloc_frame *run, unsigned int class,
				    void *start, const struct kalloc_entry *entries, u32 n)
{
	const u8 *states = run_states(run, class, start);
	u32 *bitmap = bitmap_of(class, start), slots = class_slots(class);
	unsigned long slot;
	u64 sum = run->sum;

	if (!has_many_slots(class)) {
		for (; n && (slot = entry_state(entries[n - 1]) - states) < slots &&
		     likely(!(run->free_bits & BIT(slot))); n--)
			run->free_bits |= BIT(slot);
		return n;
	}
	for (; n && (slot = entry_state(entries[n - 1]) - states) < slots &&
	     likely(!(bitmap[slot / 32] & BIT(slot % 32))); n--) {
		bitmap[slot / 32] |= BIT(slot % 32);
		sum += *(kalloc_keys.sum + slot / 32) << slot % 32;
	}
	run->sum = sum;
	return n;
}

static bool bitmap_is_intact(struct kalloc_frame *run, unsigned int class, void *start)
{
	return !has_many_slots(class) ||
	       likely(bitmap_sum(class, bitmap_of(class, start)) == run->sum);
}

/* The run has the slot at @p free already. Returns whether the slot is to be dropped. */
static bool __cold is_freed_twice(struct kalloc_slab *slab, struct kalloc_frame *run, void *p)
{
	if (bitmap_is_intact(run, run->class, frame_start(p))) {
		heap_report_bug(&slab->heap, "second free or overwritten state", p);
		return true;
	}
	lose_free_slots(slab, run, frame_start(p));
	return false;
}

/* KASAN would stop memchr_inv(), since a run's states are poisoned to catch callers. */
static bool are_all_cached(const u8 *states, u32 n)
{
	unsigned long word, differ = 0;

	for (; n >= sizeof(word); n -= sizeof(word), states += sizeof(word)) {
		__builtin_memcpy(&word, states, sizeof(word));
		differ |= word ^ REPEAT_BYTE(STATE_CACHED);
	}
	while (n--)
		differ |= states[n] ^ STATE_CACHED;
	return !differ;
}

/* Both the bitmap and the states have to say that no slot is in use. */
static noinline void destroy_if_sound(struct kalloc_slab *slab, struct kalloc_frame *run,
				      void *start)
{
	unsigned int class = run->class;

	heap_spend(&slab->heap, class_slots(class) / 32 + 1);
	if (bitmap_is_intact(run, class, start) &&
	    likely(are_all_cached(run_states(run, class, start), class_slots(class))))
		destroy_run(slab, run, start);
	else
		lose_free_slots(slab, run, start);
}

/*
 * Give the last of @n entries back to @run, and those before it that are the run's too. The
 * run goes back to the heap if it is then empty. Returns how many entries are left.
 */
u32 kalloc_run_put(struct kalloc_slab *slab, struct kalloc_frame *run,
		   const struct kalloc_entry *entries, u32 n)
{
	unsigned int class = run->class;
	void *start = frame_start(entries[n - 1].p);
	u32 left = set_bits(run, class, start, entries, n), freed = n - left;

	if (unlikely(!freed))
		return n - is_freed_twice(slab, run, entries[n - 1].p);
	heap_spend(&slab->heap, EFFORT_LOOK + freed * EFFORT_SLOT);
	heap_count_used(&slab->heap, -(long)freed * class_size(class), -(long)freed);
	slab->heap.free_bytes += freed * class_size(class);
	if (!run->nr_free)
		list_run(slab, run, start);
	run->nr_free += freed;
	if (run->nr_free == class_slots(class))
		destroy_if_sound(slab, run, start);
	return left;
}

/*
 * No cache holds anything, so give back each slot that is neither live nor known to be free.
 * This is part of a walk, and may pause it.
 */
void kalloc_run_free_cached(struct kalloc_slab *slab, void *start)
{
	struct kalloc_frame *run = kalloc_frame_of(start);
	unsigned int class = run->class;
	u8 *states = run_states(run, class, start);
	u32 slot;

	if (!bitmap_is_intact(run, class, start))
		lose_free_slots(slab, run, start);
	for (slot = 0; slot < class_slots(class) && run->class == class; slot++) {
		u32 bits = has_many_slots(class) ? bitmap_of(class, start)[slot / 32] :
						   run->free_bits;
		struct kalloc_entry entry = make_entry(start + slot * class_stride(class),
						       states + slot);

		/* What has reached the bitmap may have made a live slot's state look cached. */
		if (has_many_slots(class) && run->free_bits == RUN_OVERWRITTEN)
			return;
		if (!(bits & BIT(slot % 32)) && READ_ONCE(states[slot]) == STATE_CACHED)
			kalloc_run_put(slab, run, &entry, 1);
		heap_spend(&slab->heap, EFFORT_SLOT);
		if (!heap_has_effort(&slab->heap))
			kalloc_walk_pause(&slab->heap);
	}
}

static bool is_listed(struct kalloc_slab *slab, struct kalloc_frame *run, u32 ref)
{
	return (run->prev ? run_numbered(slab, run->prev)->next : slab->partial[run->class]) == ref;
}

const char *kalloc_run_inspect(struct kalloc_slab *slab, struct kalloc_block block,
			       struct kalloc_info *info)
{
	struct kalloc_frame *run = pagemap_frame(block.p);
	unsigned int class = run->class;
	const u8 *states = run_states(run, class, block.p);
	u32 slots = class_slots(class), slot, idle = 0, live = 0;

	if (!starts_frame(block.p) || block_size(block) != FRAME_BYTES || !class_slots(class))
		return "its frame is marked as a run, but it is not that run";
	info->kind = KALLOC_RUN;
	info->usable = class_size(class);
	info->stride = class_stride(class);
	info->slots = class_slots(class);
	info->taken = class_slots(class) - run->nr_free;
	info->free_bytes = run->nr_free * class_size(class);
	for (slot = 0; slot < slots; slot++) {
		u8 state = READ_ONCE(states[slot]);

		idle += state == STATE_CACHED;
		live += (state & ~STATE_PENDING) == class;
	}
	heap_spend(&slab->heap, slots / 2);
	info->cached = info->taken - min(live, info->taken);

	if (!bitmap_is_intact(run, class, block.p))
		return "the run's bitmap is overwritten";
	if (idle < run->nr_free || idle + live != class_slots(class))
		return "the state of one of the run's slots is overwritten";
	if (run->nr_free && !is_listed(slab, run, block_ref(block)))
		return "the run has a free slot but is on no list";
	return info->taken ? NULL : "the run is empty, and nothing will ever end it";
}
