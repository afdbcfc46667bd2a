/* SPDX-License-Identifier: GPL-2.0 */
/*
 * In a virtual arena, a freed block of whole pages waits on the shelf for a request of the
 * same size, as a freed mapping does in its parking place. That saves a merge and a split.
 * A block on the shelf is marked as pending, so a second free of it is refused.
 */
#ifndef _KALLOC_SHELF_H
#define _KALLOC_SHELF_H

#include "../heap/policy.h"

#define SHELF_BITS	3

struct kalloc_arena;
struct kalloc_call;
struct kalloc_live;

/* Each place has 0, or a block's address plus its number of pages. That number picks the place. */
struct kalloc_shelf {
	unsigned long place[1 << SHELF_BITS];
};

/* Any context. */
bool kalloc_shelve(struct kalloc_arena *arena, const struct kalloc_live *live,
		   struct kalloc_call *call);
struct kalloc_grant kalloc_unshelve(struct kalloc_arena *arena, size_t size);
size_t kalloc_shelf_bytes(const struct kalloc_shelf *shelf, size_t *blocks);

/* This takes a lock for each block. */
void kalloc_shelf_clear(struct kalloc_shelf *shelf);

#endif /* _KALLOC_SHELF_H */
