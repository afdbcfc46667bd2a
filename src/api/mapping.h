/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A mapping is a block of a KALLOC_VIRTUAL arena that the heap could not serve in one piece:
 *
 *   the caller's view:  |  0  |  1  |  2  |  3  |  4  |  5  |     one vmap() area
 *                        \         /   |    \              /
 *   the heap's view:    [ extent ] [extent] [     extent    ]     anywhere in the arena
 *
 * Only its first frame is in the page map, under a chunk that has no pool. So the fast
 * paths know nothing of mappings: to them this is a pointer of no arena.
 *
 * Unmapping may sleep, so a free only parks the mapping. A request of about the same size
 * takes it as it is; otherwise it is unmapped after a second, or when memory is wanted.
 */
#ifndef _KALLOC_MAPPING_H
#define _KALLOC_MAPPING_H

#include <linux/llist.h>
#include <linux/workqueue.h>

#include "../debug/debugfs.h"
#include "extent.h"

/* A free looks at each of them, so there are few. */
#define PARKING_PLACES	32

enum kalloc_mapping_state {
	MAPPING_FREE,
	MAPPING_LIVE,
	MAPPING_PENDING,	/* It awaits the end of kalloc_free_rcu(). */
};

/**
 * struct kalloc_mapping - one mapping
 * @arena: its arena
 * @p: its first byte
 * @size: the bytes that are mapped
 * @asked: those that are the caller's
 * @caller: who asked for them
 * @state: an &enum kalloc_mapping_state
 * @parked_at: when it was freed, in jiffies
 * @extents: its memory
 * @link: in the list of all the arena's mappings
 * @evicted: in the list of those that have lost their parking place
 * @chunk: what the page map leads to
 */
struct kalloc_mapping {
	struct kalloc_arena *arena;
	void *p;
	size_t size, asked;
	unsigned long caller;
	atomic_t state;
	unsigned long parked_at;
	struct kalloc_extents extents;
	struct list_head link;
	struct llist_node evicted;
	struct kalloc_chunk chunk;
};

/**
 * struct kalloc_mappings - all the mappings of one arena
 * @all: live or not; under the pool's mutex
 * @parked: freed mappings that can be used again. Whoever takes one out owns it.
 * @evicted: freed mappings that only wait to be unmapped
 * @evictions: chooses the place to take when all are taken
 * @hurry: a call that cannot block has failed, so all freed mappings are to go now
 * @freed_bytes: the pages of @parked and @evicted
 * @extra_blocks: how many more blocks the heaps count as live than callers have
 * @extra_allocs: how many more they have handed out than callers have had
 * @kick: leads from any context to @work
 * @work: unmaps
 */
struct kalloc_mappings {
	struct list_head all;
	struct kalloc_mapping *parked[PARKING_PLACES];
	struct llist_head evicted;
	atomic_t evictions, hurry;
	atomic_long_t freed_bytes, extra_blocks, extra_allocs;
	struct irq_work kick;
	struct delayed_work work;
};

void kalloc_mappings_init(struct kalloc_arena *arena);

/* These may sleep, and take the pool's mutex themselves. */
struct kalloc_mapping *kalloc_mapping_create(struct kalloc_arena *arena, gfp_t gfp);
int kalloc_mapping_map(struct kalloc_mapping *mapping, size_t nr_pages, gfp_t gfp);
void kalloc_unmap(const void *p);
void kalloc_mapping_destroy(struct kalloc_mapping *mapping);
void kalloc_mappings_forget(struct kalloc_arena *arena);
void kalloc_mappings_survey(struct kalloc_arena *arena, kalloc_owner_visit_t visit, void *arg);
bool kalloc_unpark_excess(struct kalloc_arena *arena, size_t allowed);

/* This needs the pool's mutex. */
void kalloc_unpark_all(struct kalloc_arena *arena);

/* Any context. */
struct kalloc_mapping *kalloc_mapping_find(const void *p, enum kalloc_mapping_state from,
					   enum kalloc_mapping_state to);
void kalloc_park(struct kalloc_mapping *mapping);
struct kalloc_mapping *kalloc_unpark(struct kalloc_arena *arena, size_t size);
void kalloc_unpark_soon(struct kalloc_arena *arena);

static inline size_t mappings_freed_bytes(const struct kalloc_mappings *mappings)
{
	return atomic_long_read(&mappings->freed_bytes);
}

static inline struct kalloc_mapping *live_mapping_at(const void *p)
{
	return kalloc_mapping_find(p, MAPPING_LIVE, MAPPING_LIVE);
}

#endif /* _KALLOC_MAPPING_H */
