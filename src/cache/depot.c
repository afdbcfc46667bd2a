// SPDX-License-Identifier: GPL-2.0
/* Parking batches in a depot and taking them out again. See depot.h. */
#include "../heap/report.h"
#include "../heap/walk.h"
#include "depot.h"

/* A block that holds fewer entries than this is a slot, and its run is nearly as quick. */
#define MIN_ENTRIES	6

struct kalloc_batch {
	struct kalloc_batch_link next;
	u32 count;
	struct kalloc_entry entries[];
};

static u32 capacity_of(unsigned int class)
{
	u32 room = class_size(class) - min_t(u32, class_size(class), sizeof(struct kalloc_batch));

	return min_t(u32, room / sizeof(struct kalloc_entry), BATCH_MAX);
}

/* Rotating between the terms keeps changes to the high bits of two words from cancelling. */
static __always_inline unsigned long mix(unsigned long sum, unsigned long a, unsigned long b)
{
	unsigned long x = (a ^ (unsigned long)kalloc_keys.sum[0]) * (unsigned long)kalloc_keys.sum[1];

	return (sum << 13 | sum >> (BITS_PER_LONG - 13)) + (x ^ x >> BITS_PER_LONG / 2) +
	       b * (unsigned long)kalloc_keys.sum[2];
}

/* Copy @n entries, and return their checksum together with @next. */
static __always_inline unsigned long copy_entries(struct kalloc_entry *to,
						  const struct kalloc_entry *from, u32 n,
						  struct kalloc_batch_link next)
{
	unsigned long sum = mix(n, (unsigned long)next.batch, next.sum);

	while (n--) {
		struct kalloc_entry entry = { READ_ONCE(from->p), READ_ONCE(from->state) };

		sum = mix(sum, (unsigned long)entry.p, (unsigned long)entry.state);
		*to++ = entry;
		from++;
	}
	return sum;
}

/* Park the last of @n blocks, which is @heap's, and some before it. Returns how many. */
u32 kalloc_depot_put(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		     const struct kalloc_entry *entries, u32 n)
{
	struct kalloc_depot *depot = depot_of(caches, heap);
	struct kalloc_batch_link *top = &depot->top[class];
	struct kalloc_entry holder = entries[n - 1];
	struct kalloc_batch *batch = holder.p;
	const struct kalloc_entry *end = entries + n;
	size_t bytes;

	n = min(n, capacity_of(class));
	bytes = n * class_size(class);
	if (capacity_of(class) < MIN_ENTRIES || READ_ONCE(*holder.state) != STATE_CACHED ||
	    (depot->bytes + bytes) * max(atomic_read(&caches->nr_open), 1) >
		    kalloc_cache_budget(heap->pool))
		return 0;

	batch->next = *top;
	batch->count = n;
	top->sum = copy_entries(batch->entries, end - n, n, *top);
	top->batch = batch;
	depot->bytes += bytes;
	depot->blocks += n;
	heap_spend(heap, EFFORT_LOOK + n * EFFORT_SLOT * 2 / 3);
	return n;
}

/* Copy out the batch at *@link and step to the next. Returns how many blocks, or 0 on damage. */
static __always_inline u32 read_batch(struct kalloc_batch_link *link, u32 n, unsigned int class,
				      struct kalloc_entry *entries)
{
	const struct kalloc_batch *batch = link->batch;
	struct kalloc_batch_link next = { READ_ONCE(batch->next.batch), READ_ONCE(batch->next.sum) };

	if (unlikely(n > capacity_of(class) || copy_entries(entries, batch->entries, n, next) != link->sum))
		return 0;
	*link = next;
	return n;
}

/*
 * Take the newest batch of @class if it has no more than @room blocks, and return how many.
 * If it is overwritten, the worker finds its blocks and those behind it by their states.
 */
u32 kalloc_depot_take(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		      struct kalloc_entry *entries, u32 room)
{
	struct kalloc_depot *depot = depot_of(caches, heap);
	struct kalloc_batch_link *top = &depot->top[class];
	u32 n;

	if (!top->batch)
		return 0;
	n = READ_ONCE(top->batch->count);
	if (n > room && n <= capacity_of(class))
		return 0;
	n = read_batch(top, n, class, entries);
	if (unlikely(!n)) {
		heap_report_bug(heap, "overwritten link in a free block", top->batch);
		kalloc_pool_post(heap->pool, JOB_RECOVER);
		top->batch = NULL;
	}
	depot->bytes -= n * class_size(class);
	depot->blocks -= n;
	heap_spend(heap, EFFORT_LOOK + n * EFFORT_SLOT * 2 / 3);
	return n;
}

/* An overwritten batch of @class, or NULL. The search ends early if anyone uses the heap. */
void *kalloc_depot_find_damage(struct kalloc_caches *caches, struct kalloc_heap *heap,
			       unsigned int class)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_entry entries[BATCH_MAX];
	struct kalloc_batch_link link;
	void *damaged = NULL;
	u64 locks;

	if (!READ_ONCE(depot_of(caches, heap)->top[class].batch))
		return NULL;
	kalloc_heap_enter(heap, &call);
	link = depot_of(caches, heap)->top[class];
	for (locks = heap->locks; link.batch && !damaged && heap->locks == locks;
	     kalloc_walk_pause(heap))
		if (!read_batch(&link, READ_ONCE(link.batch->count), class, entries))
			damaged = link.batch;
	kalloc_heap_unlock(heap);
	return damaged;
}
