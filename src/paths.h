/* SPDX-License-Identifier: GPL-2.0 */
/* Turning the fast paths on and off, so that they need no test for what is seldom on. */
#ifndef _KALLOC_PATHS_H
#define _KALLOC_PATHS_H

struct kalloc_arena;
struct kalloc_chunk;

void kalloc_choose_paths(struct kalloc_arena *arena);
void kalloc_set_shortcut(struct kalloc_arena *arena, struct kalloc_chunk *chunk);
int kalloc_tracing_on(void);
void kalloc_tracing_off(void);

#endif /* _KALLOC_PATHS_H */
