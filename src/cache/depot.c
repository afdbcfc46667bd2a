// SPDX-License-Identifier: GPL-2.0
/* Parking batches in a depot and taking them out again. See depot.h. */
#include "../heap/report.h"
#include "../heap/walk.h"
#include "../pages/region.h"
#include "depot.h"
#include "drain.h"

/* A batch of fewer blocks than this is not worth a block of its own to hold it. */
#define MIN_ENTRIES	8

/**
 * struct kalloc_batch - blocks of one class that wait in a depot
 * @next: the batch that was parked before
 * @own_state: the state of the block that this is in, if that is none of @entries
 * @count: how many entries there are
 * @entries: the blocks
 */
struct kalloc_batch {
	struct kalloc_batch_link next;
	u8 *own_state;
	unsigned long count;
	struct kalloc_entry entries[];
};

static u32 batch_bytes(u32 n)
{
	return sizeof(struct kalloc_batch) + n * sizeof(struct kalloc_entry);
}

/* The class of the block that holds a batch of @n, or 0 if one of its own does. */
static unsigned int holder_class(unsigned int class, u32 n)
{
	return batch_bytes(n) <= class_size(class) ? 0 : class_of(roundup_pow_of_two(batch_bytes(n)));
}

/*
 * Copy @n entries, and return a checksum of them and of @header. Each sum takes in the one
 * before it, so a word counts by where it stands.
 */
static __always_inline u32 copy_entries(struct kalloc_entry *to, const struct kalloc_entry *from,
					const struct kalloc_batch *header)
{
	const u64 *key = kalloc_keys.sum;
	u64 first = 0, second = 0, sum;
	unsigned long i;

	for (i = 0; i < header->count; i++) {
		struct kalloc_entry entry = { READ_ONCE(from[i].p), READ_ONCE(from[i].state) };

		first += (unsigned long)entry.p * key[0] + (unsigned long)entry.state;
		second = rol64(second, 1) + first;
		to[i] = entry;
	}
	sum = (first * key[1] ^ second) + header->count * key[2] +
	       rol64((unsigned long)header->own_state * key[3], 17) +
	       rol64((unsigned long)header->next.batch * key[4], 41) +
	       header->next.sum * key[5] + header->next.count * key[6];
	return sum ^ sum >> 32;
}

/* Negative numbers count what has left. Like a heap, a depot tells only of large changes. */
static void count_parked(struct kalloc_caches *caches, struct kalloc_depot *depot, long bytes,
			 long blocks)
{
	depot->bytes += bytes;
	depot->blocks += blocks;
	if (depot->bytes && abs((long)(depot->bytes - depot->told_bytes)) < READ_ONCE(caches->budget) / 16)
		return;
	atomic_long_add(depot->bytes - depot->told_bytes, &caches->parked);
	depot->told_bytes = depot->bytes;
}

static bool take_holder(struct kalloc_heap *heap, unsigned int class, struct kalloc_entry *holder)
{
	if (!kalloc_slab_take(heap, class, BLOCK_ALIGN, holder, 1))
		return false;
	if (kalloc_regions_claim(&heap->pool->chunks, pagemap_frame(holder->p)->chunk, holder->p,
				 holder->p + class_size(class) + heap->pool->overhead))
		return true;
	kalloc_slab_put(heap, class, holder, 1);
	return false;
}

/* Park @n blocks, the last of which is @heap's. False if the depot cannot take them. */
bool kalloc_depot_put(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		      const struct kalloc_entry *entries, u32 n)
{
	struct kalloc_depot *depot = depot_of(caches, heap);
	struct kalloc_batch_link *top = &depot->top[class];
	struct kalloc_batch header = { *top, NULL, n }, *batch;
	unsigned int own_class = holder_class(class, n);
	struct kalloc_entry holder = entries[n - 1];
	size_t bytes = n * class_size(class) + class_size(own_class);

	if (kalloc_depots_hold(caches) + bytes > READ_ONCE(caches->budget))
		return false;
	if (own_class) {
		if (n < MIN_ENTRIES || heap->call->effort < CALL_EFFORT / 2 ||
		    !take_holder(heap, own_class, &holder))
			return false;
		header.own_state = holder.state;
	}
	if (unlikely(READ_ONCE(*holder.state) != STATE_CACHED))
		return false;

	batch = holder.p;
	*batch = header;
	top->sum = copy_entries(batch->entries, entries, &header);
	top->batch = batch;
	top->count = n;
	count_parked(caches, depot, bytes, n + !!own_class);
	heap_spend(heap, EFFORT_LOOK + n * EFFORT_SLOT / 2);
	return true;
}

/* Copy out the batch that @link leads to. False if it is overwritten. */
static __always_inline bool read_batch(struct kalloc_batch_link link, struct kalloc_batch *header,
				       struct kalloc_entry *entries)
{
	*header = *link.batch;
	/* The copy is what is checked, so it is what must be used. */
	barrier();
	return likely(header->count == link.count &&
		      copy_entries(entries, link.batch->entries, header) == link.sum);
}

/*
 * Take the newest batch of @class if it has no more than @room blocks, and return how many.
 * If it is overwritten, the worker finds its blocks and those behind it by their states.
 */
u32 kalloc_depot_take(struct kalloc_caches *caches, struct kalloc_heap *heap, unsigned int class,
		      struct kalloc_entry *entries, u32 room)
{
	struct kalloc_depot *depot = depot_of(caches, heap);
	struct kalloc_batch_link link = depot->top[class];
	struct kalloc_batch header;
	unsigned int own_class;

	if (!link.batch || link.count > room)
		return 0;
	if (!read_batch(link, &header, entries)) {
		heap_report_bug(heap, "overwritten link in a free block", link.batch);
		kalloc_pool_post(heap->pool, JOB_RECOVER);
		depot->top[class].batch = NULL;
		return 0;
	}
	depot->top[class] = header.next;
	own_class = holder_class(class, link.count);
	if (own_class)
		kalloc_slab_put(heap, own_class, &(struct kalloc_entry){ link.batch, header.own_state }, 1);
	count_parked(caches, depot, -(long)(link.count * class_size(class) + class_size(own_class)),
		     -(long)(link.count + !!own_class));
	heap_spend(heap, EFFORT_LOOK + link.count * EFFORT_SLOT / 2);
	return link.count;
}

/* An overwritten batch of @class, or NULL. The search ends early if anyone uses the heap. */
void *kalloc_depot_find_damage(struct kalloc_caches *caches, struct kalloc_heap *heap,
			       unsigned int class)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_entry entries[BATCH_MAX];
	struct kalloc_batch_link link;
	struct kalloc_batch header;
	void *damaged = NULL;
	u64 locks;

	if (!READ_ONCE(depot_of(caches, heap)->top[class].batch))
		return NULL;
	kalloc_heap_enter(heap, &call);
	link = depot_of(caches, heap)->top[class];
	for (locks = heap->locks; link.batch && heap->locks == locks; link = header.next) {
		if (!read_batch(link, &header, entries)) {
			damaged = link.batch;
			break;
		}
		kalloc_walk_pause(heap);
	}
	kalloc_heap_unlock(heap);
	return damaged;
}
