// SPDX-License-Identifier: GPL-2.0
/* Freed blocks of whole pages, kept for the next request of their size. See shelf.h. */
#include <linux/hash.h>

#include "free.h"

/* A block is kept only if it is no more than this part of the arena. */
#define SHELF_SHARE	16

static_assert(CHUNK_MAX / PAGE_SIZE < PAGE_SIZE);

static unsigned long *place_for(struct kalloc_arena *arena, size_t size)
{
	return &arena->shelf.place[hash_long(size >> PAGE_SHIFT, SHELF_BITS)];
}

static struct kalloc_grant block_in(unsigned long place)
{
	return (struct kalloc_grant){ (void *)round_down(place, PAGE_SIZE),
				      (place % PAGE_SIZE) << PAGE_SHIFT };
}

/* The block in a place that has just been emptied is live again. Returns its chunk. */
static struct kalloc_chunk *revive(unsigned long place)
{
	struct kalloc_frame *frame = frame_of_live(block_in(place).p);

	WRITE_ONCE(frame->states[0], STATE_PAGES);
	return frame->chunk;
}

static void put_back(unsigned long place, struct kalloc_call *call)
{
	if (place)
		kalloc_put_in_heap(revive(place), block_in(place).p, call);
}

/* Whether the shelf takes a block that is being freed. The one that had its place goes. */
bool kalloc_shelve(struct kalloc_arena *arena, const struct kalloc_live *live,
		   struct kalloc_call *call)
{
	unsigned long *place = place_for(arena, live->usable);

	if (live->state != STATE_PAGES || !is_whole_pages(live) ||
	    live->usable > READ_ONCE(arena->pool.chunks.held) / SHELF_SHARE)
		return false;
	WRITE_ONCE(*live->entry.state, STATE_PAGES | STATE_PENDING);
	put_back(xchg(place, (unsigned long)live->entry.p + (live->usable >> PAGE_SHIFT)), call);
	/* A waiter that comes after this look clears the shelf for itself. */
	if (unlikely(READ_ONCE(arena->waiters.first)))
		put_back(xchg(place, 0), call);
	return true;
}

/* @size is in whole pages. */
struct kalloc_grant kalloc_unshelve(struct kalloc_arena *arena, size_t size)
{
	unsigned long *place = place_for(arena, size), seen = READ_ONCE(*place);

	if (block_in(seen).size != size || cmpxchg(place, seen, 0) != seen)
		return NO_GRANT;
	revive(seen);
	atomic_long_dec(&arena->mappings.extra_allocs);
	return block_in(seen);
}

/* Sets *@blocks, unless that is NULL, to how many blocks there are. */
size_t kalloc_shelf_bytes(const struct kalloc_shelf *shelf, size_t *blocks)
{
	size_t bytes = 0, n = 0, i;

	for (i = 0; i < ARRAY_SIZE(shelf->place); i++) {
		size_t size = block_in(READ_ONCE(shelf->place[i])).size;

		bytes += size;
		n += !!size;
	}
	if (blocks)
		*blocks = n;
	return bytes;
}

void kalloc_shelf_clear(struct kalloc_shelf *shelf)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(shelf->place); i++)
		if (READ_ONCE(shelf->place[i]))
			put_back(xchg(&shelf->place[i], 0), &KALLOC_CALL(_RET_IP_));
}
