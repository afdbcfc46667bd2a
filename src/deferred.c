// SPDX-License-Identifier: GPL-2.0
/*
 * Deferred frees wait on a lock-free stack. Any CPU pushes; only the holder of
 * the pool's lock pops, so a block cannot leave and come back under a popper.
 * A note of 8 bytes, which the smallest block has room for, links each block
 * and marks it as freed.
 */
#include <linux/jhash.h>

#include "deferred.h"

#define FINISH_BATCH	8

struct note {
	u32 next, seal;
};

static u32 seal_of(u32 ref, u32 next)
{
	return jhash_2words(ref, next, kalloc_keys.link);
}

bool kalloc_is_deferred(struct kalloc_chunk *chunk, const void *p)
{
	const struct note *note = p;

	return note->seal == seal_of(chunk_ref(chunk, p), note->next);
}

void kalloc_defer_free(struct kalloc_arena *arena, struct kalloc_chunk *chunk, void *p)
{
	int head = atomic_read(&arena->deferred);
	u32 ref = chunk_ref(chunk, p);
	struct note *note = p;

	do {
		note->next = head ^ kalloc_keys.link;
		note->seal = seal_of(ref, note->next);
		/* The fast path of a second free looks only for a chain's seal. */
		if (is_slab(&arena->pool))
			node_seal(p);
	} while (!atomic_try_cmpxchg(&arena->deferred, &head, ref));
	irq_work_queue(&arena->pool.kick);
}

static bool finish_one(struct kalloc_arena *arena)
{
	/* Pairs with the cmpxchg in kalloc_defer_free(), which publishes the note. */
	int ref = atomic_read_acquire(&arena->deferred);
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_chunk *chunk;
	struct note *note;
	bool intact;

	if (!ref)
		return false;
	chunk = table_chunk(&pool->table, ref);
	note = chunk_at(chunk, ref);
	intact = kalloc_is_deferred(chunk, note);
	if (!atomic_try_cmpxchg(&arena->deferred, &ref, intact ? note->next ^ kalloc_keys.link : 0))
		return true;

	if (intact) {
		*note = (struct note){};
		pool_free(pool, chunk, note);
	} else {
		kalloc_pool_fault(pool, "overwritten link in a free block", note);
	}
	return true;
}

/* Carry out a batch of deferred frees. False if there were none, or the lock is busy. */
bool kalloc_finish_frees(struct kalloc_arena *arena, unsigned long caller)
{
	unsigned int n = 0;

	if (!atomic_read(&arena->deferred) || !pool_trylock(&arena->pool))
		return false;
	while (n < FINISH_BATCH && finish_one(arena))
		n++;
	pool_unlock(&arena->pool, caller);
	return true;
}
