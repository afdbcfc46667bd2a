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

/* Whether a caller's pointer is a live block of any arena. */
static __always_inline bool look_up(const void *p, struct kalloc_live *live)
{
	struct kalloc_pool *pool;

	preempt_disable();
	live->frame = pagemap_frame(p);
	live->chunk = READ_ONCE(live->frame->chunk);
	live->entry.p = (void *)p;
	live->usable = 0;
	pool = likely(live->chunk) ? READ_ONCE(live->chunk->pool) : NULL;
	if (likely(pool && is_slab(pool))) {
		live->state = find_live(live->frame, live->chunk, p, &live->entry.state);
		if (likely(live->state))
			live->usable = usable_in_state(live->chunk, p, live->state);
	} else if (pool) {
		live->state = STATE_SIZED;
		live->usable = pool->ops->usable(pool, live->chunk, (void *)p);
	}
	preempt_enable();
	return likely(live->usable);
}

static inline bool is_whole_pages(const struct kalloc_live *block)
{
	return PAGE_ALIGNED(block->entry.p) && PAGE_ALIGNED(block->usable);
}

/* Whether more is to be done to a freed block than to cache it. */
static __always_inline bool frees_are_watched(void)
{
	return want_init_on_free() || trace_kalloc_free_enabled();
}

/* Put a live block of a class in the cache of @cpu, which is this one, if that has room. */
static __always_inline bool put_cached(unsigned int cpu, struct kalloc_frame *frame,
				       struct kalloc_chunk *chunk, unsigned long class,
				       struct kalloc_entry entry)
{
	struct kalloc_cache *cache = per_cpu_ptr(chunk->cache, cpu);
	bool done;

	if (!cache_enter(cache))
		return false;
	done = cache_push(cache, frame, class, entry);
	if (likely(done))
		sanitizer_free(entry.p, class_size(class));
	cache_leave(cache);
	return done;
}

/* Every free starts here. */
static __always_inline void release(const void *p, unsigned long caller)
{
	struct kalloc_entry entry = { (void *)p };
	struct kalloc_frame *frame;
	struct kalloc_chunk *chunk;
	unsigned long state;
	unsigned int cpu;

	preempt_disable();
	/* Asking can take a call, and at this point there is little to save around one. */
	cpu = raw_smp_processor_id();
	frame = pagemap_frame(p);
	chunk = READ_ONCE(frame->chunk);
	if (likely(chunk && chunk->cache) && !frees_are_watched()) {
		state = find_live(frame, chunk, p, &entry.state);
		if (likely(is_class(state) && put_cached(cpu, frame, chunk, state, entry))) {
			preempt_enable();
			return;
		}
	}
	preempt_enable();
	kalloc_free_slowly(p, caller_ip(caller));
}

#endif /* _KALLOC_FREE_H */
