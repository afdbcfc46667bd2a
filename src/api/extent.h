/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An extent is a block of whole pages from an arena's own heap that is part of a mapping.
 * So the limit, the reserve and the cgroup's charge cover a mapping as they do any block.
 * An extent is marked as pending, so that no caller's free is believed about it.
 */
#ifndef _KALLOC_EXTENT_H
#define _KALLOC_EXTENT_H

#include <linux/mm.h>

struct kalloc_arena;
struct kalloc_request;

/**
 * struct kalloc_extents - the memory behind one mapping
 * @pages: those of each extent in turn. The heap knows where one extent ends.
 * @nr_pages: how many there are
 */
struct kalloc_extents {
	struct page **pages;
	size_t nr_pages;
};

/* All of these may sleep. Only gathering must be done without the pool's mutex. */
bool kalloc_extents_make_room(struct kalloc_extents *extents, size_t nr_pages, gfp_t gfp);
void kalloc_extents_add(struct kalloc_arena *arena, struct kalloc_extents *extents, void *p,
			size_t size);
int kalloc_extents_gather(const struct kalloc_request *whole, size_t nr_pages, bool needed);
void kalloc_extents_drop(struct kalloc_arena *arena, struct kalloc_extents *extents, size_t keep);
void kalloc_extents_restore(struct kalloc_arena *arena, struct kalloc_extents *extents);

#endif /* _KALLOC_EXTENT_H */
