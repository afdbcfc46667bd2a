/* SPDX-License-Identifier: GPL-2.0 */
/* Asking an arena's owner to free something, through the reclaim function of its config. */
#ifndef _KALLOC_EVICT_H
#define _KALLOC_EVICT_H

#include "arena.h"

/* These may sleep. */
bool kalloc_is_evicting(struct kalloc_arena *arena);
bool kalloc_evict(struct kalloc_arena *arena, size_t bytes);

#endif /* _KALLOC_EVICT_H */
