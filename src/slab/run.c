// SPDX-License-Identifier: GPL-2.0
/* Making runs, taking and returning their slots, and giving them back. See run.h. */
#include "../heap/index.h"
#include "../heap/report.h"
#include "../pages/region.h"
#include "run.h"

static u32 *bitmap_of(const struct kalloc_class *info, void *start)
{
	return start + bitmap_offset(info->slots);
}

static u64 bitmap_sum(const struct kalloc_class *info, const u32 *bitmap)
{
	u64 sum = 0;
	u32 i;

	for (i = 0; i < bitmap_words(info->slots); i++)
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

static void set_all_free(struct kalloc_frame *run, const struct kalloc_class *info, void *start)
{
	u32 *bitmap = bitmap_of(info, start), i;

	run->nr_free = info->slots;
	if (!info->states_at) {
		run->free_bits = BIT(info->slots) - 1;
		return;
	}
	for (i = 0; i < bitmap_words(info->slots); i++)
		bitmap[i] = U32_MAX >> (32 - min(info->slots - 32 * i, 32U));
	run->sum = bitmap_sum(info, bitmap);
}

/* The states of slots that have never been taken must not be whatever the frame last held. */
static void wipe_states(struct kalloc_frame *run, const struct kalloc_class *info, void *start)
{
	run->sum = 0;
	if (info->states_at)
		memset(start + info->states_at, STATE_NONE, info->slots);
}

/* Add a run whose slots are all free. False if the heap has no free frame. */
bool kalloc_run_create(struct kalloc_slab *slab, unsigned int class)
{
	const struct kalloc_class *info = class_info(class);
	struct kalloc_heap *heap = &slab->heap;
	struct kalloc_block block;
	struct kalloc_frame *run;
	u32 size = FRAME_BYTES;
	void *start;

	heap->searches++;
	if (!kalloc_index_find(heap, size, FRAME_BYTES, &block))
		return false;
	start = kalloc_heap_carve(heap, &block, fit_start(heap, block, FRAME_BYTES), &size);
	if (!start)
		return false;
	heap_move_break(heap, block.chunk, start + size);
	heap_spend(heap, EFFORT_BLOCK);

	run = pagemap_frame(start);
	wipe_states(run, info, start);
	set_all_free(run, info, start);
	WRITE_ONCE(run->class, class);
	list_run(slab, run, start);
	slab->taken[class] += FRAME_BYTES;
	heap->free_bytes += info->slots * info->size;
	return true;
}

static noinline void destroy_run(struct kalloc_slab *slab, struct kalloc_frame *run, void *start)
{
	const struct kalloc_class *info = class_info(run->class);
	struct kalloc_heap *heap = &slab->heap;

	unlist_run(slab, run);
	slab->taken[run->class] -= FRAME_BYTES;
	heap->free_bytes -= info->slots * info->size;
	wipe_states(run, info, start);
	WRITE_ONCE(run->class, 0);
	heap_spend(heap, EFFORT_BLOCK / 2);
	kalloc_heap_release(heap, run->chunk, start, heap_block(heap, run->chunk, start).tag);
}

/* No one knows any more which slots are free, so those that are will never be used again. */
static void __cold lose_free_slots(struct kalloc_slab *slab, struct kalloc_frame *run, void *start)
{
	const struct kalloc_class *info = class_info(run->class);

	heap_report_bug(&slab->heap, "overwritten bitmap of the run", start);
	if (run->nr_free)
		unlist_run(slab, run);
	slab->heap.free_bytes -= run->nr_free * info->size;
	memset(bitmap_of(info, start), 0, sizeof(u32) * bitmap_words(info->slots));
	run->nr_free = 0;
	run->sum = 0;
}

/* Take up to @want of the slots whose bits are set in *@bits, which start at @first. */
static __always_inline u32 take_bits(u32 *bits, struct kalloc_entry first, u32 stride,
				     struct kalloc_entry *entries, u32 want)
{
	u32 left = *bits, got;

	for (got = 0; left && got < want; got++, left &= left - 1) {
		unsigned long slot = __ffs(left);

		entries[got] = (struct kalloc_entry){ first.p + slot * stride, first.state + slot };
		WRITE_ONCE(first.state[slot], STATE_CACHED);
	}
	*bits = left;
	return got;
}

static u32 take_from_run(struct kalloc_slab *slab, struct kalloc_frame *run, void *start,
			 struct kalloc_entry *entries, u32 want)
{
	const struct kalloc_class *info = class_info(run->class);
	struct kalloc_entry first = { start, run_states(run, info, start) };
	u32 *bitmap = bitmap_of(info, start), got = 0, i, bits;

	want = min_t(u32, want, run->nr_free);
	if (!info->states_at) {
		bits = run->free_bits;
		got = take_bits(&bits, first, info->stride, entries, want);
		run->free_bits = bits;
	} else if (likely(bitmap_sum(info, bitmap) == run->sum)) {
		for (i = 0; got < want && i < bitmap_words(info->slots); i++) {
			bits = bitmap[i];
			got += take_bits(&bits, first, info->stride, entries + got, want - got);
			run->sum -= (bitmap[i] - bits) * *(kalloc_keys.sum + i);
			bitmap[i] = bits;
			first.p += 32 * info->stride;
			first.state += 32;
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

	if (want > first && !READ_ONCE(run->cache_node) &&
	    !kalloc_regions_claim(&heap->pool->chunks, run->chunk, start, start + FRAME_BYTES)) {
		heap->call->effort = 0;
		want = first;
	}
	got = take_from_run(slab, run, start, entries, want);
	heap->free_bytes -= got * class_size(class);
	heap_spend(heap, 2 * EFFORT_LOOK + bitmap_words(class_info(class)->slots) / 2 +
			 got * EFFORT_SLOT / 2);
	return got;
}

/* False if the run has the slot free already. */
static __always_inline bool set_free(struct kalloc_frame *run, const struct kalloc_class *info,
				     void *start, u32 slot)
{
	u32 *word, bit = BIT(slot % 32);

	if (!info->states_at) {
		if (unlikely(run->free_bits & bit))
			return false;
		run->free_bits |= bit;
		return true;
	}
	word = bitmap_of(info, start) + slot / 32;
	if (unlikely(*word & bit))
		return false;
	*word |= bit;
	run->sum += bit * *(kalloc_keys.sum + slot / 32);
	return true;
}

/* Give a slot back to its run, and the run to the heap if it is then empty. False if refused. */
bool kalloc_run_put(struct kalloc_slab *slab, struct kalloc_frame *run, struct kalloc_entry entry)
{
	const struct kalloc_class *info = class_info(run->class);
	void *start = frame_start(entry.p);
	u32 slot = entry.state - run_states(run, info, start);

	heap_spend(&slab->heap, 2 * EFFORT_SLOT);
	if (unlikely(!set_free(run, info, start, slot))) {
		if (!info->states_at || bitmap_sum(info, bitmap_of(info, start)) == run->sum)
			return false;
		lose_free_slots(slab, run, start);
		set_free(run, info, start, slot);
	}
	WRITE_ONCE(*entry.state, STATE_NONE);
	slab->heap.free_bytes += info->size;
	if (!run->nr_free++)
		list_run(slab, run, start);
	if (run->nr_free < info->slots)
		return true;
	if (info->states_at && unlikely(bitmap_sum(info, bitmap_of(info, start)) != run->sum))
		lose_free_slots(slab, run, start);
	else
		destroy_run(slab, run, start);
	return true;
}

static bool is_listed(struct kalloc_slab *slab, struct kalloc_frame *run, u32 ref)
{
	return (run->prev ? run_numbered(slab, run->prev)->next : slab->partial[run->class]) == ref;
}

const char *kalloc_run_inspect(struct kalloc_slab *slab, struct kalloc_block block,
			       struct kalloc_info *info)
{
	struct kalloc_frame *run = pagemap_frame(block.p);
	const struct kalloc_class *class = class_info(run->class);
	const u8 *states = run_states(run, class, block.p);
	u32 slot, unused = 0, known = 0;

	if (!starts_frame(block.p) || block_size(block) != FRAME_BYTES || !class->slots)
		return "its frame is marked as a run, but it is not that run";
	info->kind = KALLOC_RUN;
	info->usable = class->size;
	info->stride = class->stride;
	info->slots = class->slots;
	info->taken = class->slots - run->nr_free;
	info->free_bytes = run->nr_free * class->size;
	for (slot = 0; slot < class->slots; slot++) {
		u8 state = READ_ONCE(states[slot]);

		unused += state == STATE_NONE;
		info->cached += state == STATE_CACHED;
		known += (state & ~STATE_PENDING) == run->class;
	}
	heap_spend(&slab->heap, class->slots / 4);
	info->cached = min(info->cached, info->taken);

	if (class->states_at && bitmap_sum(class, bitmap_of(class, block.p)) != run->sum)
		return "the run's bitmap is overwritten";
	if (unused != run->nr_free || unused + known + info->cached != class->slots)
		return "the state of one of the run's slots is overwritten";
	if (run->nr_free && !is_listed(slab, run, block_ref(block)))
		return "the run has a free slot but is on no list";
	return NULL;
}
