// SPDX-License-Identifier: GPL-2.0
/* Changing a block's size: within what it has, in place, or by moving it. */
#include <linux/export.h>

#include "../heap/report.h"
#include "alloc.h"
#include "failure.h"
#include "free.h"
#include "virtual.h"
#include "wait.h"

/* A tail up to this size is not worth a lock. */
#define SHORT_TAIL	256

/* A block that grows by small steps is mostly within the extra that its last growth gave it. */
static __always_inline bool keeps_its_tail(const struct kalloc_arena *arena, u32 usable, u32 size)
{
	u32 tail = usable - size;

	return (usable >= FRAME_BYTES && tail <= usable / REALLOC_SHARE) ||
	       (arena->caches.cpu && tail < SHORT_TAIL);
}

/* The first @kept bytes of the block at @p move to @block. */
static __always_inline void copy(struct kalloc_grant block, const void *p, size_t kept)
{
	sanitizer_open(p, kept);
	sanitizer_open(block.p, kept);
	memcpy(block.p, p, kept);
}

/* Whether this CPU's cache takes a block that has moved. */
static __always_inline bool cache_old(const struct kalloc_live *old)
{
	struct kalloc_cache __percpu *caches = old->chunk->cache;
	struct kalloc_cache *cache;
	bool done = false;

	if (unlikely(!caches || !is_class(old->state)))
		return false;
	cache = get_cpu_ptr(caches);
	if (cache_enter(cache)) {
		done = cache_takes(cache, old->frame) && put_cached(cache, old->state, old->entry);
		cache_leave(cache);
	}
	put_cpu_ptr(caches);
	return done;
}

/* A slow path gets a copy of a description, so that the fast one can keep it in registers. */
static __always_inline struct kalloc_live *copy_live(struct kalloc_live *to,
						     const struct kalloc_live *from)
{
	to->frame = from->frame;
	to->chunk = from->chunk;
	to->entry = make_entry(from->entry.p, entry_state(from->entry));
	to->state = from->state;
	to->usable = from->usable;
	return to;
}

/* What a block gives back is dealt with first: once it is resized, another CPU may have it. */
struct kalloc_grant kalloc_shrink(struct kalloc_request *req, struct kalloc_grant block)
{
	struct kalloc_grant smaller;

	if (block.size <= req->size)
		return block;
	sanitizer_open(block.p, block.size);
	if (want_init_on_free())
		memset(block.p + req->asked, 0, block.size - req->asked);
	sanitizer_free(block.p, block.size);
	smaller = kalloc_resize(req, block.p);
	announce_room(req->arena);
	return smaller.p ? smaller : block;
}

/* @held is how many of the block's bytes may be the caller's. */
static noinline void *change_size(struct kalloc_arena *arena, struct kalloc_live *old, size_t size,
				  size_t align, size_t held, gfp_t gfp, unsigned long caller)
{
	bool aligned = IS_ALIGNED((unsigned long)old->entry.p, align);
	bool grows = !aligned || size > old->usable - arena->guard_bytes;
	struct kalloc_grant block = { old->entry.p, old->usable }, other = NO_GRANT;
	size_t kept = min(held, size);
	struct kalloc_request req;
	void *p = old->entry.p;

	if (grows && !admit(arena, size, align, gfp, caller))
		return NULL;
	if (unlikely(size > KALLOC_MAX_SIZE))
		return kalloc_virtual_adopt(arena, old, size, held, gfp, caller);
	req = make_request(arena, size, align, gfp, caller);
	/* Checking the old block and freeing it are part of the call too. */
	req.call.effort -= EFFORT_LOOK + EFFORT_BLOCK;
	if (grows) {
		bool maps = may_map(arena, size, align) && req.call.patient &&
			    size > old->usable - arena->guard_bytes;

		req.old = IS_ALIGNED((unsigned long)p, req.align) ? p : NULL;
		other = maps ? kalloc_find_easily(&req) : kalloc_find_block(&req);
		if (!other.p)
			return maps ? kalloc_virtual_adopt(arena, old, size, held, gfp, caller) :
				      NULL;
	} else if (arena->pool.flags & KALLOC_COPY_REALLOC) {
		other = kalloc_take(&req, true);
	}
	untrack_block(&arena->view, p);
	track_block(&arena->view, other.p ?: p, caller);
	if (other.p && !req.resized) {
		copy(other, p, kept);
		hand_over(arena, other, size, kept, gfp, caller);
		trace_kalloc_realloc(arena->pool.name, caller, p, other.p, size);
		req.call.effort += EFFORT_BLOCK - EFFORT_LOCK;
		kalloc_put(old, &req.call);
		return other.p;
	}

	/* The old end of the block is no longer its end, and must not look like one. */
	if (unlikely(arena->guard))
		kalloc_guard_unseal(p, old->usable);
	if (other.p)
		block = other;
	if (block.p != p) {
		sanitizer_open(block.p, block.size);
		memmove(block.p, p, kept);
	}
	/* The event comes before any of the old block can be had by another CPU. */
	trace_kalloc_realloc(arena->pool.name, caller, p, block.p, size);
	if (!grows || block.p != p)
		block = kalloc_shrink(&req, block);
	return hand_over(arena, block, size, kept, gfp, caller);
}

static noinline void *realloc_guarded(struct kalloc_arena *arena, struct kalloc_live *old,
				      size_t size, size_t align, gfp_t gfp, unsigned long caller)
{
	size_t held = kalloc_guard_verify(arena->guard, old->entry.p, old->usable, caller);

	return held ? change_size(arena, old, size, align, held, gfp, caller) : NULL;
}

/*
 * Serve a realloc of the live block @old if that takes no lock. For @plain, see
 * allocate_cached(). A copy to a block that is ready costs less than growing in place.
 */
static __always_inline void *realloc_cached(struct kalloc_arena *arena,
					    const struct kalloc_live *old, size_t size,
					    size_t align, gfp_t gfp, bool plain,
					    unsigned long caller)
{
	struct kalloc_grant block = { old->entry.p, old->usable };
	size_t kept = min_t(size_t, size, old->usable);
	struct kalloc_live in_memory __uninitialized;
	unsigned long class;
	bool ready;

	if (size <= old->usable) {
		if (!keeps_its_tail(arena, old->usable, size) ||
		    !IS_ALIGNED((unsigned long)block.p, align) ||
		    unlikely(arena->pool.flags & KALLOC_COPY_REALLOC))
			return NULL;
	} else {
		if (size > CLASS_MAX ||
		    !tries_cache(arena, size, align, gfp, plain, &class, &block.size))
			return NULL;
		ready = take_cached(arena, get_cpu(), class, block.size, align, plain, 1, &block.p);
		put_cpu();
		if (!ready)
			return NULL;
		copy(block, old->entry.p, kept);
	}
	prepare(block, size, kept, wants_zeroes(arena, gfp));
	trace_kalloc_realloc(arena->pool.name, caller_ip(caller), old->entry.p, block.p, size);
	if (size > old->usable && !cache_old(old))
		kalloc_put(copy_live(&in_memory, old), &KALLOC_CALL(caller_ip(caller)));
	return block.p;
}

/* An @align of 1 stands for the arena's own. */
static noinline void *reallocate(struct kalloc_arena *arena, const void *p, size_t size,
				 size_t align, gfp_t gfp, unsigned long caller)
{
	struct kalloc_live old;

	might_grow(gfp);
	if (unlikely(ZERO_OR_NULL_PTR(p)))
		return allocate(arena, size, align, gfp, caller);
	if (!look_up(p, &old))
		return kalloc_virtual_realloc(arena, p, size, align, gfp, caller);
	if (unlikely(old.chunk->pool != &arena->pool)) {
		kalloc_report_bug(old.chunk->pool, "realloc with the wrong arena", p, caller);
		return NULL;
	}
	if (unlikely(!size)) {
		kalloc_free_slowly(p, caller);
		return ZERO_SIZE_PTR;
	}
	if (unlikely(arena->guard))
		return realloc_guarded(arena, &old, size, align, gfp, caller);
	return realloc_cached(arena, &old, size, align, gfp, false, caller) ?:
	       change_size(arena, &old, size, align, old.usable, gfp, caller);
}

void *kalloc_realloc(struct kalloc_arena *arena, const void *p, size_t size, gfp_t gfp)
{
	struct kalloc_live in_memory __uninitialized;
	struct kalloc_live old;

	might_grow(gfp);
	if (!is_plain(arena, size, gfp) || !look_up_in(arena, p, &old))
		return reallocate(arena, p, size, 1, gfp, _RET_IP_);
	return realloc_cached(arena, &old, size, 1, gfp, true, OWN_CALLER) ?:
	       change_size(arena, copy_live(&in_memory, &old), size, 1, old.usable, gfp, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_realloc);

void *kalloc_realloc_aligned(struct kalloc_arena *arena, const void *p, size_t size, size_t align,
			     gfp_t gfp)
{
	if (unlikely(!align_is_valid(align))) {
		kalloc_admit(arena, size, align, gfp, _RET_IP_);
		return NULL;
	}
	return reallocate(arena, p, size, align, gfp, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_realloc_aligned);
