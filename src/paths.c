// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>

#include "arena.h"
#include "paths.h"

/* A gate that never opens, for the chunks whose frees all take the general path. */
static DEFINE_PER_CPU(struct kalloc_gate, shut_gate);

/* Tracepoints that are on and that only the general paths have. Under kalloc_arenas_mutex. */
static unsigned int tracers;

/* The largest size that the fast paths could serve; 0 if the arena is not of their kind. */
static u32 fast_limit(const struct kalloc_arena *arena)
{
	if (arena->pool.align > arena->caches.max_size || arena->pool.flags & KALLOC_COPY_REALLOC)
		return 0;
	return min_t(u32, arena->caches.max_size, CLASS_MAX);
}

/* Needs the pool's mutex. Only the gate changes once a chunk is in use. */
void kalloc_set_shortcut(struct kalloc_arena *arena, struct kalloc_chunk *chunk)
{
	if (!chunk->pool && fast_limit(arena)) {
		chunk->shortcut.floor = (unsigned long)chunk->base + BLOCK_MIN;
		chunk->shortcut.tag_bound = CLASS_TAG_BOUND(fast_limit(arena));
	}
	WRITE_ONCE(chunk->shortcut.gate, arena->fast_frees ? &arena->caches.cpu->gate : &shut_gate);
}

/* Needs kalloc_arenas_mutex. */
void kalloc_choose_paths(struct kalloc_arena *arena)
{
	u32 limit = tracers ? 0 : fast_limit(arena), align = arena->pool.align;
	u32 bound = limit && !arena->injecting ? round_down(limit, align) + 1 : 0;
	u32 unpadded = align == BLOCK_ALIGN ? bound : 0;
	struct kalloc_chunk *chunk;

	/* The first needs no test for zeroing; the last rounds up to the arena's alignment. */
	WRITE_ONCE(arena->plain_bound, want_init_on_alloc(0) ? 0 : unpadded);
	WRITE_ONCE(arena->class_bound, unpadded);
	WRITE_ONCE(arena->large_bound,
		   unpadded && arena->caches.nr_bins == NR_BINS ? KALLOC_MAX_SIZE + 1 : 0);
	WRITE_ONCE(arena->padded_bound, bound);

	mutex_lock(&arena->pool.mutex);
	arena->fast_frees = limit && !want_init_on_free();
	for_each_chunk(chunk, &arena->pool.table)
		kalloc_set_shortcut(arena, chunk);
	mutex_unlock(&arena->pool.mutex);
}

static void count_tracers(int change)
{
	struct kalloc_arena *arena;

	mutex_lock(&kalloc_arenas_mutex);
	tracers += change;
	list_for_each_entry(arena, &kalloc_arenas, link)
		kalloc_choose_paths(arena);
	mutex_unlock(&kalloc_arenas_mutex);
}

int kalloc_tracing_on(void)
{
	count_tracers(1);
	return 0;
}

void kalloc_tracing_off(void)
{
	count_tracers(-1);
}
