// SPDX-License-Identifier: GPL-2.0
/* The calls that free, and what is said of a pointer that is refused. */
#include <linux/export.h>

#include "../cache/loan.h"
#include "../heap/report.h"
#include "free.h"
#include "pending.h"
#include "savings.h"
#include "virtual.h"
#include "wait.h"

void kalloc_free(const void *p)
{
	release(p, OWN_CALLER);
}
EXPORT_SYMBOL_GPL(kalloc_free);

void kalloc_free_bulk(size_t n, void **blocks)
{
	while (n--)
		release(*blocks++, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_free_bulk);

size_t kalloc_usable_size(const void *p)
{
	struct kalloc_arena *arena;
	struct kalloc_live live;

	if (!look_up(p, &live)) {
		struct kalloc_mapping *mapping = live_mapping_at(p);

		return mapping ? mapping->size - mapping->arena->guard_bytes : 0;
	}
	arena = arena_of(live.chunk->pool);
	if (arena->guard && !kalloc_guard_owner(p, live.usable))
		return 0;
	return live.usable - arena->guard_bytes;
}
EXPORT_SYMBOL_GPL(kalloc_usable_size);

/* Give the live block @p back to its heap, now or soon. */
void kalloc_put_in_heap(struct kalloc_chunk *chunk, void *p, struct kalloc_call *call)
{
	struct kalloc_heap *heap = heap_of(chunk, p);
	struct kalloc_pool *pool = heap->pool;

	if (is_saving(arena_of(pool))) {
		kalloc_savings_add(chunk, p);
		return;
	}
	if (unlikely(!kalloc_heap_lock(heap, call))) {
		kalloc_put_off(chunk, p);
		return;
	}
	if (unlikely(!(is_slab(pool) ? kalloc_slab_free(heap, chunk, p) :
				       pool->ops->free(heap, chunk, p))))
		heap_report_bug(heap, "second free or overwritten tag", p);
	kalloc_heap_unlock(heap);
	kalloc_loan_repay_surplus(heap, call);
	announce_room(arena_of(pool));
}

static __always_inline void put_bare(struct kalloc_arena *arena, const struct kalloc_live *live,
				     struct kalloc_call *call)
{
	void *p = live->entry.p;

	if (want_init_on_free()) {
		sanitizer_open(p, live->usable);
		memset(p, 0, live->usable);
	}
	sanitizer_free(p, live->usable);
	if (arena->caches.cpu && (is_class(live->state) || live->usable > CLASS_MAX) &&
	    kalloc_cache_free(&arena->caches, live->frame, live->usable, live->entry, call))
		return;
	/* A realloc can have spent all of its effort on the new block. */
	if (likely(has_time(call)) || !is_slab(&arena->pool))
		kalloc_put_in_heap(live->chunk, p, call);
	else
		kalloc_put_off(live->chunk, p);
}

/* Free a live block that no caller has had, so that no guard or tracking knows of it. */
void kalloc_put_bare(const struct kalloc_live *live, struct kalloc_call *call)
{
	put_bare(arena_of(live->chunk->pool), live, call);
}

/* Free a block that is live and, if the arena has a guard, verified. */
void kalloc_put(const struct kalloc_live *live, struct kalloc_call *call)
{
	struct kalloc_arena *arena = arena_of(live->chunk->pool);
	void *p = live->entry.p;

	untrack_block(&arena->view, p);
	if (unlikely(arena->guard) &&
	    kalloc_guard_retire(arena->guard, &p, live->usable, call->caller)) {
		if (p)
			kalloc_put_in_heap(frame_of_live(p)->chunk, p, call);
		announce_room(arena);
		return;
	}
	put_bare(arena, live, call);
}

noinline void kalloc_free_slowly(const void *p, unsigned long caller)
{
	struct kalloc_call call = KALLOC_CALL(caller);
	struct kalloc_arena *arena;
	struct kalloc_live live;

	if (unlikely(ZERO_OR_NULL_PTR(p)))
		return;
	if (!look_up(p, &live)) {
		kalloc_virtual_free(p, caller);
		return;
	}
	arena = arena_of(live.chunk->pool);
	if (unlikely(arena->guard) && !kalloc_guard_verify(arena->guard, p, live.usable, caller))
		return;
	trace_kalloc_free(arena->pool.name, caller, p, live.usable - arena->guard_bytes);
	kalloc_put(&live, &call);
}

/* Free every block that KALLOC_DEBUG holds back. Clears *@intact if one was written to. */
void kalloc_empty_quarantine(struct kalloc_arena *arena, unsigned long caller, bool *intact)
{
	unsigned int i;

	for (i = 0; arena->guard && i < QUARANTINE_BLOCKS; i++) {
		void *p = kalloc_guard_discharge(arena->guard, i, caller, intact);

		if (p)
			kalloc_put_in_heap(frame_of_live(p)->chunk, p, &KALLOC_CALL(caller));
	}
}

/* One garbled tag in a thousand fits its chunk by chance. The next one then seldom does. */
static bool next_tag_fits(struct kalloc_block block)
{
	void *next = block_end(block);

	if (next >= READ_ONCE(block.chunk->end) || kalloc_frame_of(next)->chunk != block.chunk)
		return starts_frame(next) || next == READ_ONCE(block.chunk->end);
	return block_fits_chunk(block_at(block.chunk, next));
}

/* Name the bug behind a pointer that is no live block, as well as can be told without the lock. */
static const char *diagnose(struct kalloc_frame *frame, struct kalloc_chunk *chunk, void *p)
{
	unsigned long run_class = READ_ONCE(frame->class);
	struct kalloc_block block;
	struct kalloc_entry entry = { p };
	u8 state;

	if (!locate_state(frame, run_class, &entry) || p < chunk->first)
		return "interior pointer";
	if (run_class)
		return "second free";
	if (p >= READ_ONCE(chunk->end))
		return "pointer past the last block";
	block = block_at(chunk, p);
	state = READ_ONCE(*entry_state(entry));
	if (!block.tag)
		return "second free";
	if (block_fits_chunk(block) && next_tag_fits(block) &&
	    (block.tag & (TAG_FREE | TAG_DEAD | TAG_PENDING) ||
	     (is_slab(chunk->pool) && (state == STATE_CACHED || state & STATE_PENDING))))
		return "second free";

	/* The textbook's policies refuse a block until the tag after it has been healed. */
	if (!is_slab(chunk->pool)) {
		kalloc_pool_post(chunk->pool, JOB_REPAIR);
		if (block_fits_chunk(block) && !(block.tag & (TAG_FREE | TAG_DEAD)))
			return "overwritten tag after the block, or interior pointer";
	}
	return "interior pointer or overwritten tag";
}

void kalloc_refuse(const void *p, unsigned long caller)
{
	struct kalloc_frame *frame;
	struct kalloc_chunk *chunk;

	preempt_disable();
	frame = kalloc_frame_of(p);
	chunk = READ_ONCE(frame->chunk);
	if (chunk && chunk->of_mapping)
		kalloc_report_bug(&container_of(chunk, struct kalloc_mapping, chunk)->arena->pool,
				  starts_frame(p) ? "second free" : "interior pointer", p, caller);
	else if (chunk && READ_ONCE(chunk->pool))
		kalloc_report_bug(chunk->pool, diagnose(frame, chunk, (void *)p), p, caller);
	else
		kalloc_report_bug(&kalloc_default_arena()->pool, "pointer of no arena", p, caller);
	preempt_enable();
}
