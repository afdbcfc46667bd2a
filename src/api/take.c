// SPDX-License-Identifier: GPL-2.0
/* One attempt to find a block in the arena as it is: in place, in the cache, or in a heap. */
#include "../cache/budget.h"
#include "../cache/loan.h"
#include "alloc.h"
#include "free.h"
#include "grow.h"
#include "savings.h"

static struct kalloc_grant take_from(struct kalloc_request *req, struct kalloc_heap *heap,
				     bool larger)
{
	struct kalloc_grant grant;

	if (req->call.patient)
		req->call.effort = PATIENT_EFFORT;
	req->call.effort -= EFFORT_LOOK;
	if (unlikely(savings_bar(req) || !kalloc_heap_lock(heap, &req->call)))
		return NO_GRANT;
	req->call.searched = heap->id;
	if (larger)
		grant = kalloc_slab_alloc_larger(heap, req->size, req->align);
	else if (is_slab(heap->pool))
		grant = kalloc_slab_alloc(heap, req->size, req->align);
	else
		grant = heap->pool->ops->alloc(heap, req->size, req->align);
	heap->allocs += !!grant.p;
	kalloc_heap_unlock(heap);
	return grant;
}

/* A call that can grow the arena leaves the spare's stock to those that cannot. */
static bool leaves_spare(const struct kalloc_request *req)
{
	return req->call.patient && req->size <= LOAN_MAX &&
	       arena_headroom(req->arena) >= 2 * LOAN_MAX;
}

/* Try each heap but @tried that looks as if it could serve, while the call's effort lasts. */
static __always_inline struct kalloc_grant take_from_any(struct kalloc_request *req,
							 struct kalloc_heap *tried, bool larger)
{
	struct kalloc_pool *pool = &req->arena->pool;
	struct kalloc_grant grant = NO_GRANT;
	struct kalloc_call *call = &req->call;
	struct kalloc_heap *heap;
	u32 size = req->size;
	unsigned int i;

	for_each_heap(heap, i, pool) {
		if (grant.p || !has_time_to_finish(call))
			break;
		call->effort -= larger ? 2 * EFFORT_SLOT : EFFORT_SLOT;
		if (heap == tried || (heap == spare_heap(pool) && leaves_spare(req)))
			continue;
		if (larger ? slab_may_serve_larger(heap, size) :
			     slab_is_worth_a_search(heap, size, req->align, call))
			grant = take_from(req, heap, larger);
	}
	return grant;
}

/* Change the live block @p to the request's size in place. */
struct kalloc_grant kalloc_resize(struct kalloc_request *req, void *p)
{
	struct kalloc_pool *pool = &req->arena->pool;
	struct kalloc_grant grant = NO_GRANT;
	struct kalloc_frame *frame;
	struct kalloc_heap *heap;

	if (!pool->ops->resize || pool->flags & KALLOC_COPY_REALLOC)
		return NO_GRANT;
	frame = frame_of_live(p);
	heap = heap_of(frame->chunk, p);
	req->call.effort -= 2 * EFFORT_LOOK;
	if (!frame->class && kalloc_heap_lock(heap, &req->call)) {
		grant = pool->ops->resize(heap, frame->chunk, p, req->size, req->align);
		kalloc_heap_unlock(heap);
	}
	return grant;
}

static struct kalloc_grant take_from_heaps(struct kalloc_request *req)
{
	struct kalloc_pool *pool = &req->arena->pool;
	struct kalloc_heap *near = near_heap(pool);
	struct kalloc_grant grant = NO_GRANT;

	if (!is_slab(pool))
		return take_from(req, near, false);
	if (slab_is_worth_a_search(near, req->size, req->align, &req->call))
		grant = take_from(req, near, false);
	return grant.p ? grant : take_from_any(req, near, false);
}

/* One attempt. A block that can be resized needs no copy, so that comes first. */
struct kalloc_grant kalloc_take(struct kalloc_request *req, bool from_cache)
{
	struct kalloc_grant grant = req->old ? kalloc_resize(req, req->old) : NO_GRANT;
	struct kalloc_caches *caches = &req->arena->caches;

	req->resized = grant.p;
	if (!grant.p && from_cache && caches->cpu)
		grant = (struct kalloc_grant){
			kalloc_cache_alloc(caches, req->size, req->align, &req->call), req->size
		};
	return grant.p ? grant : take_from_heaps(req);
}

/* Nothing of the request's own size is left, but a block of a larger class may be. */
struct kalloc_grant kalloc_take_larger(struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_grant grant = NO_GRANT;

	if (!is_slab(&arena->pool) || req->size > CLASS_MAX)
		return NO_GRANT;
	if (arena->caches.cpu && has_time(&req->call)) {
		req->call.effort -= 3 * EFFORT_LOOK;
		grant = kalloc_cache_alloc_larger(&arena->caches, req->size, req->align);
	}
	return grant.p ? grant : take_from_any(req, NULL, true);
}

/* Whether no heap looks as if it could serve. False too if there is no time to do much about it. */
static bool is_out_of_blocks(struct kalloc_pool *pool, u32 size, struct kalloc_call *call)
{
	struct kalloc_heap *heap;
	unsigned int i;

	for_each_heap(heap, i, pool) {
		if (slab_may_serve(heap, size) || call->effort <= CALL_EFFORT / 2 + EFFORT_SLOT)
			return false;
		call->effort -= EFFORT_SLOT;
	}
	return true;
}

/* A request that was refused may have the time for just the heap that the worker has found. */
static struct kalloc_grant take_pointed_out(struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_heap *heap = READ_ONCE(arena->pointed_out);

	if (likely(!heap) || req->old || atomic64_read(&arena->missed) != request_code(req))
		return NO_GRANT;
	WRITE_ONCE(arena->pointed_out, NULL);
	return take_from(req, heap, false);
}

/* The first attempt of a call, which also tells the caches what is asked of the arena. */
struct kalloc_grant kalloc_take_first(struct kalloc_request *req)
{
	struct kalloc_caches *caches = &req->arena->caches;
	struct kalloc_call *call = &req->call;
	struct kalloc_grant grant;
	struct kalloc_heap *near;
	bool is_out;

	if (!is_slab(&req->arena->pool))
		return kalloc_take(req, false);
	grant = take_pointed_out(req);
	if (unlikely(grant.p))
		return grant;
	near = near_heap(&req->arena->pool);
	if (caches->cpu)
		kalloc_enforce_budget(caches, req->size, call->patient);
	/* A call that cannot block searches once. First it merges a block or takes the spare's. */
	is_out = !call->patient && is_out_of_blocks(&req->arena->pool, req->size, call);
	if (!is_out || !cache_holds_blocks(caches) || !kalloc_cache_spill(caches, req->size, call))
		kalloc_spare_balance(near, req->size, req->align,
				     call->patient ? !leaves_spare(req) : is_out && !req->old,
				     call);
	if (call->patient || call->effort > CALL_EFFORT / 2)
		return kalloc_take(req, true);
	/* The time that is left does for one search, which a realloc spends on its neighbours. */
	call->searched = req->old ? near->id : 0;
	return kalloc_take(req, false);
}
