/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A run is a heap block of one frame, cut into slots of one class. A slot has no
 * header, only a state byte and a bit that says whether the run has it free.
 *
 *   +--------+--------+-----+--------+---+--------+--------+
 *   | slot 0 | slot 1 | ... | slot n |   | bitmap | states |
 *   +--------+--------+-----+--------+---+--------+--------+
 *
 * A caller can overwrite the bitmap, so the page map has a checksum of it. A run of
 * up to 8 slots has its bits and states in the page map, and is all slots.
 */
#ifndef _KALLOC_RUN_H
#define _KALLOC_RUN_H

#include "slab.h"

/* These need the heap's lock. */
bool kalloc_run_create(struct kalloc_slab *slab, unsigned int class, bool first);
u32 kalloc_runs_take(struct kalloc_slab *slab, unsigned int class, struct kalloc_entry *entries,
		     u32 want, bool first);
u32 kalloc_run_put(struct kalloc_slab *slab, struct kalloc_frame *run,
		   const struct kalloc_entry *entries, u32 n);
void kalloc_run_free_cached(struct kalloc_slab *slab, void *start);
const char *kalloc_run_inspect(struct kalloc_slab *slab, struct kalloc_block block,
			       struct kalloc_info *info);

static inline u32 bitmap_words(u32 slots)
{
	return DIV_ROUND_UP(slots, 32);
}

static inline u32 bitmap_offset(u32 slots)
{
	return round_down(FRAME_BYTES - slots, sizeof(u32)) - sizeof(u32) * bitmap_words(slots);
}

#endif /* _KALLOC_RUN_H */
