// SPDX-License-Identifier: GPL-2.0
/* Changing a block's size: within what it has, in place, or by moving it. */
#include "alloc.h"
#include "trace.h"

struct request {
	struct kalloc_arena *arena;
	struct kalloc_live live;
	void *p;
	size_t size;		/* as asked for */
	u32 rounded;
	u32 held;		/* bytes that may be the caller's */
	gfp_t gfp;
	unsigned long caller;
};

static __always_inline struct kalloc_grant resize(const struct request *req, void *p, u32 usable)
{
	return arena_resize(req->arena, p, usable, req->rounded, RESIZE_FREELY, req->caller);
}

/* What a block gives back is dealt with first: once it is resized, another CPU may have it. */
static struct kalloc_grant shrink(const struct request *req, struct kalloc_grant block)
{
	struct kalloc_grant smaller;

	if (block.size <= req->rounded)
		return block;
	sanitizer_open(block.p, block.size);
	if (want_init_on_free())
		memset(block.p + req->size, 0, block.size - req->size);
	sanitizer_free(block.p, block.size);
	smaller = resize(req, block.p, block.size);
	return smaller.p ? smaller : block;
}

/* The old end of the block is no longer its end, and must not look like one. */
static void unseal(const struct request *req)
{
	if (unlikely(req->arena->guard))
		kalloc_guard_unseal(req->p, req->live.usable);
}

static struct kalloc_grant grow(const struct request *req)
{
	struct kalloc_grant block = resize(req, req->p, req->live.usable);

	if (!block.p)
		return block;
	unseal(req);
	if (block.p == req->p)
		return block;
	sanitizer_open(block.p, block.size);
	memmove(block.p, req->p, req->held);
	trace_kalloc_realloc(req->arena->pool.name, req->caller, req->p, block.p, req->size);
	return shrink(req, block);
}

/* If the limit leaves no room for a second block, a cached neighbour must not be in the way. */
static struct kalloc_grant grow_after_reclaim(const struct request *req)
{
	struct kalloc_arena *arena = req->arena;

	if (!gfpflags_allow_blocking(req->gfp) ||
	    kalloc_chunk_need(arena, req->rounded, arena->pool.align) <= arena_headroom(arena))
		return NO_GRANT;
	mutex_lock(&arena->pool.mutex);
	kalloc_reclaim(arena);
	mutex_unlock(&arena->pool.mutex);
	return grow(req);
}

static void *move(const struct request *req, struct kalloc_grant block)
{
	struct kalloc_arena *arena = req->arena;
	size_t kept = min_t(size_t, req->held, req->size);

	if (!block.p)
		return NULL;
	sanitizer_open(req->p, kept);
	sanitizer_open(block.p, kept);
	memcpy(block.p, req->p, kept);
	hand_over(arena, block, req->size, kept, req->gfp, req->caller);
	trace_kalloc_realloc(arena->pool.name, req->caller, req->p, block.p, req->size);
	put_block(arena, req->live, req->p, req->caller);
	return block.p;
}

static void *change_size(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
			 struct kalloc_live live, unsigned long caller)
{
	struct request req = { arena, live, p, size, 0, live.usable, gfp, caller };
	struct kalloc_grant block = { p, live.usable };
	struct kalloc_pool *pool = &arena->pool;
	bool copies = pool->flags & KALLOC_COPY_REALLOC;
	bool resizes = !copies && pool->ops->resize;

	if (unlikely(arena->guard)) {
		req.held = kalloc_guard_verify(arena, p, live.usable, caller);
		if (!req.held)
			return NULL;
	}
	if (size > live.usable - arena->guard_bytes &&
	    !admit(arena, size, pool->align, gfp, caller))
		return NULL;
	req.rounded = arena_roundup(arena, size);

	if (size + arena->guard_bytes > live.usable) {
		block = resizes ? grow(&req) : NO_GRANT;
		if (!block.p) {
			block = try_block(arena, req.rounded, pool->align, gfp, caller);
			if (block.p)
				return move(&req, block);
			block = resizes ? grow_after_reclaim(&req) : NO_GRANT;
		}
		if (!block.p)
			return move(&req, kalloc_try_harder(arena, size, req.rounded, pool->align,
							    gfp, caller));
	} else {
		if (copies) {
			struct kalloc_grant copy = arena_take(arena, req.rounded, pool->align,
							      caller);

			if (copy.p)
				return move(&req, copy);
		}
		unseal(&req);
		if (resizes)
			block = shrink(&req, block);
	}

	hand_over(arena, block, size, min_t(size_t, req.held, size), gfp, caller);
	if (block.p == p)
		trace_kalloc_realloc(pool->name, caller, p, p, size);
	return block.p;
}

void *kalloc_realloc_general(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
			     unsigned long caller)
{
	struct kalloc_live live;

	if (unlikely(ZERO_OR_NULL_PTR(p)))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	live = find_live(p);
	if (unlikely(!live.usable)) {
		kalloc_refuse(p, caller);
		return NULL;
	}
	if (unlikely(live.chunk->pool != &arena->pool)) {
		kalloc_pool_report(live.chunk->pool, "realloc with the wrong arena", p, caller);
		return NULL;
	}
	if (unlikely(!size)) {
		kalloc_free_general(p, caller);
		return ZERO_SIZE_PTR;
	}
	if (unlikely(size > KALLOC_MAX_SIZE)) {
		kalloc_admit(arena, size, BLOCK_ALIGN, gfp, caller);
		return NULL;
	}
	if (size <= live.usable && keeps_its_tail(arena, live.usable, size) &&
	    likely(!arena->guard && !(arena->pool.flags & KALLOC_COPY_REALLOC))) {
		hand_over(arena, (struct kalloc_grant){ p, live.usable }, size, size, gfp, caller);
		trace_kalloc_realloc(arena->pool.name, caller, p, p, size);
		return p;
	}
	return change_size(arena, p, size, gfp, live, caller);
}
