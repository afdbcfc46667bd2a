/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A block in another CPU's cache is out of a caller's reach, and a few small ones
 * in the wrong places leave no large hole in an arena that is otherwise empty. So
 * a chunk is divided into regions of 64 KiB, and enough regions to make a quarter
 * of the arena stay "clean": no cached block may touch them. Whatever is freed
 * there is merged at once.
 *
 * All regions start clean, and the caches claim them as they need them.
 */
#ifndef _KALLOC_REGION_H
#define _KALLOC_REGION_H

#include "chunk.h"

/* This part of an arena stays clean. One below CLEAN_FROM has too few regions to spare any. */
#define CLEAN_SHARE	4
#define CLEAN_FROM	SZ_1M

/* Any context. */
bool kalloc_regions_claim(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			  const void *start, const void *end);
void kalloc_regions_spoil(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			  const void *start, const void *end);
bool kalloc_regions_left(const struct kalloc_chunks *chunks);

/* This needs the pool's mutex. */
void kalloc_regions_reset(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			  const void *start, const void *end, u8 last_owner);

#endif /* _KALLOC_REGION_H */
