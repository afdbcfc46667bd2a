/* SPDX-License-Identifier: GPL-2.0 */
/* Showing what the shrinker could take from an arena in KReclaimable and MemAvailable. */
#ifndef _KALLOC_MEMINFO_H
#define _KALLOC_MEMINFO_H

#include <linux/workqueue.h>

#include "../heap/pool.h"

/**
 * struct kalloc_meminfo - what the kernel has been told about one arena
 * @pages: for each of the pool's nodes
 * @work: brings that up to date, for as long as the arena holds more than its reserve
 */
struct kalloc_meminfo {
	long pages[MAX_NODES];
	struct delayed_work work;
};

void kalloc_meminfo_init(struct kalloc_arena *arena);
void kalloc_meminfo_exit(struct kalloc_arena *arena);

/* The arena has grown past its reserve. */
void kalloc_meminfo_watch(struct kalloc_arena *arena);

/* This needs the pool's mutex. */
void kalloc_meminfo_update(struct kalloc_arena *arena);

#endif /* _KALLOC_MEMINFO_H */
