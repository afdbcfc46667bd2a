/* SPDX-License-Identifier: GPL-2.0 */
/* The way of every free: check the pointer, then the cache, then the block's heap. */
#ifndef _KALLOC_FREE_H
#define _KALLOC_FREE_H

#include <linux/mm.h>

#include "../debug/trace.h"
#include "arena.h"

/**
 * struct kalloc_live - a caller's pointer that has been proved to be a live block
 * @frame: where it starts
 * @chunk: the frame's
 * @entry: the block, and under the default policy its state
 * @state: the value of that; STATE_SIZED under the other policies
 * @usable: its usable size, the arena's guard included
 */
struct kalloc_live {
	struct kalloc_frame *frame;
	struct kalloc_chunk *chunk;
	struct kalloc_entry entry;
	unsigned long state;
	u32 usable;
};

void kalloc_free_slowly(const void *p, unsigned long caller);
void kalloc_put(const struct kalloc_live *live, struct kalloc_call *call);
void kalloc_put_bare(const struct kalloc_live *live, struct kalloc_call *call);
void kalloc_put_in_heap(struct kalloc_chunk *chunk, void *p, struct kalloc_call *call);
void kalloc_empty_quarantine(struct kalloc_arena *arena, unsigned long caller, bool *intact);
void __cold kalloc_refuse(const void *p, unsigned long caller);

/* A live block keeps its frame in the page map, but not the table that leads there. */
static __always_inline struct kalloc_frame *frame_of_live(const void *p)
{
	struct kalloc_frame *frame;

	preempt_disable();
	frame = pagemap_frame(p);
	preempt_enable();
	return frame;
}

static __always_inline void find_frame(const void *p, struct kalloc_live *live)
{
	live->frame = pagemap_frame(p);
	live->chunk = READ_ONCE(live->frame->chunk);
	live->entry = (struct kalloc_entry){ (void *)p };
	live->state = STATE_NONE;
	live->usable = 0;
}

/* The rest of the description, under the default policy. */
static __always_inline void find_state(struct kalloc_live *live)
{
	live->state = find_live(live->frame, live->chunk, READ_ONCE(live->frame->class),
				&live->entry);
	if (likely(live->state))
		live->usable = usable_in_state(live->chunk, live->entry.p, live->state);
}

/* Whether a caller's pointer is a live block of any arena. */
static __always_inline bool look_up(const void *p, struct kalloc_live *live)
{
	struct kalloc_pool *pool;

	preempt_disable();
	find_frame(p, live);
	pool = likely(live->chunk) ? READ_ONCE(live->chunk->pool) : NULL;
	if (likely(pool && is_slab(pool))) {
		find_state(live);
	} else if (pool) {
		live->state = STATE_SIZED;
		live->usable = pool->ops->usable(pool, live->chunk, (void *)p);
	}
	preempt_enable();
	return likely(live->usable);
}

/* The same for a block of @arena, which has the default policy. */
static __always_inline bool look_up_in(const struct kalloc_arena *arena, const void *p,
				       struct kalloc_live *live)
{
	preempt_disable();
	find_frame(p, live);
	if (likely(live->chunk && READ_ONCE(live->chunk->pool) == &arena->pool))
		find_state(live);
	preempt_enable();
	return likely(live->usable);
}

static inline bool is_whole_pages(const struct kalloc_live *block)
{
	return PAGE_ALIGNED(block->entry.p) && PAGE_ALIGNED(block->usable);
}

/* Put a live block of a class in this CPU's cache, which has been entered and takes it. */
static __always_inline bool put_cached(struct kalloc_cache *cache, unsigned long class,
				       struct kalloc_entry entry)
{
	if (unlikely(cache->room - (long)cache_bin(cache, class)->size < 0))
		return false;
	cache_add(cache, class, entry);
	sanitizer_free(entry.p, class_size(class));
	return true;
}

/* Check @p, and cache it if it is a live block of a class. @cpu is this one. */
static __always_inline bool release_cached(unsigned int cpu, const void *p)
{
	struct kalloc_frame *frame = pagemap_frame(p);
	struct kalloc_chunk *chunk = READ_ONCE(frame->chunk);
	struct kalloc_entry entry = { (void *)p };
	unsigned long run_class, state;
	struct kalloc_cache *cache;
	bool done = false;

	if (unlikely(!chunk || !chunk->cache))
		return false;
	cache = per_cpu_ptr(chunk->cache, cpu);
	if (!cache_enter(cache))
		return false;
	if (cache_takes(cache, frame)) {
		run_class = READ_ONCE(frame->class);
		state = find_live(frame, chunk, run_class, &entry);
		done = likely(run_class ? state : is_class(state)) &&
		       put_cached(cache, state, entry);
	}
	cache_leave(cache);
	return done;
}

/* Every free starts here. */
static __always_inline void release(const void *p, unsigned long caller)
{
	/* Asking can take a call, and at this point there is little to save around one. */
	unsigned int cpu = get_cpu();
	bool done = !trace_kalloc_free_enabled() && release_cached(cpu, p);

	put_cpu();
	if (unlikely(!done))
		kalloc_free_slowly(p, caller_ip(caller));
}

#endif /* _KALLOC_FREE_H */
