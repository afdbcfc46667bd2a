// SPDX-License-Identifier: GPL-2.0
/* The calls that allocate, and one attempt to find a block in the arena as it is. */
#include <linux/export.h>
#include <linux/topology.h>

#include "../cache/budget.h"
#include "../cache/loan.h"
#include "alloc.h"
#include "failure.h"
#include "free.h"
#include "grow.h"
#include "savings.h"
#include "virtual.h"
#include "worker.h"

static noinline void *allocate_other(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				     unsigned long caller)
{
	return allocate(arena, size, 1, gfp, caller);
}

void *kalloc(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	void *p;

	if (likely(allocate_cached(arena, size, 1, gfp, true, &p)))
		return p;
	return allocate_other(arena, size, gfp, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc);

void *kalloc_aligned(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	if (unlikely(!align_is_valid(align))) {
		kalloc_admit(arena, size, align, gfp, _RET_IP_);
		return NULL;
	}
	return allocate(arena, size, align, gfp, OWN_CALLER);
}
EXPORT_SYMBOL_GPL(kalloc_aligned);

size_t kalloc_bulk(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t n, void **blocks)
{
	size_t done = 0, end;
	unsigned long bin;
	u32 usable;

	might_grow(gfp);
	while (done < n) {
		if (tries_cache(arena, size, 1, gfp, false, &bin, &usable) &&
		    !trace_kalloc_alloc_enabled()) {
			end = done + take_cached(arena, get_cpu(), bin, usable, 1, false, n - done,
						 blocks + done);
			put_cpu();
			for (; done < end && (wants_zeroes(arena, gfp) || SLOT_GAP); done++)
				prepare((struct kalloc_grant){ blocks[done], usable }, size, 0,
					wants_zeroes(arena, gfp));
			done = end;
			if (done == n)
				break;
		}
		blocks[done] = kalloc_alloc_slowly(arena, size, 1, gfp, _RET_IP_);
		if (unlikely(!blocks[done])) {
			while (done)
				kalloc_free_slowly(blocks[--done], _RET_IP_);
			return 0;
		}
		done++;
	}
	return n;
}
EXPORT_SYMBOL_GPL(kalloc_bulk);

size_t kalloc_size_roundup(struct kalloc_arena *arena, size_t size)
{
	if (!size || size > largest_block(arena, 1))
		return size;
	if (size > KALLOC_MAX_SIZE)
		return PAGE_ALIGN(size + arena->guard_bytes) - arena->guard_bytes;
	return min_t(size_t, arena_round(arena, size) - arena->guard_bytes, KALLOC_MAX_SIZE);
}
EXPORT_SYMBOL_GPL(kalloc_size_roundup);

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

/* The first attempt of a call, which also tells the caches what is asked of the arena. */
struct kalloc_grant kalloc_take_first(struct kalloc_request *req)
{
	struct kalloc_caches *caches = &req->arena->caches;
	struct kalloc_call *call = &req->call;
	struct kalloc_heap *near;
	bool is_out;

	if (!is_slab(&req->arena->pool))
		return kalloc_take(req, false);
	near = near_heap(&req->arena->pool);
	if (caches->cpu)
		kalloc_enforce_budget(caches, req->size, call->patient);
	/* A call that cannot block has no time to search twice, so it makes room first, one way. */
	is_out = !call->patient && is_out_of_blocks(&req->arena->pool, req->size, call);
	if (!is_out || !caches->cpu || !kalloc_cache_spill(caches, req->size, call))
		kalloc_spare_balance(near, req->size, req->align,
				     call->patient ? !leaves_spare(req) : is_out, call);
	if (call->patient || call->effort > CALL_EFFORT / 2)
		return kalloc_take(req, true);
	/* That has left the time for one look at one heap, and a realloc's is at its neighbours. */
	call->searched = req->old ? near->id : 0;
	return kalloc_take(req, false);
}

/* A block for a call that may block, if it takes no reclaim. Nothing is no failure yet. */
struct kalloc_grant kalloc_find_easily(struct kalloc_request *req)
{
	struct kalloc_grant grant = kalloc_take_first(req);
	struct kalloc_arena *arena = req->arena;

	if (!grant.p && !kalloc_grow(arena, kalloc_chunk_need(arena, req->size, req->align),
				     kalloc_gfp_without_effort(req->gfp), NUMA_NO_NODE))
		grant = kalloc_take_afresh(req);
	if (grant.p)
		kalloc_plan_ahead(req, grant.p);
	return grant;
}

/* Returns a block, or nothing once the failure has been counted and reported. */
struct kalloc_grant kalloc_find_block(struct kalloc_request *req)
{
	struct kalloc_grant grant = kalloc_take_first(req);

	if (unlikely(!grant.p)) {
		grant = kalloc_try_harder(req);
		if (!grant.p)
			kalloc_unpark_soon(req->arena);
	}
	kalloc_plan_ahead(req, grant.p);
	return grant;
}

static __always_inline void *deliver(const struct kalloc_request *req, struct kalloc_grant block)
{
	struct kalloc_arena *arena = req->arena;

	hand_over(arena, block, req->asked, 0, req->gfp, req->call.caller);
	track_block(&arena->view, block.p, req->call.caller);
	trace_kalloc_alloc(arena->pool.name, req->call.caller, block.p, req->asked);
	return block.p;
}

/* Make a new block the caller's. */
void *kalloc_deliver(const struct kalloc_request *req, struct kalloc_grant block)
{
	return req->maps ? kalloc_virtual_deliver(req) : deliver(req, block);
}

noinline void *kalloc_alloc_slowly(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
				   unsigned long caller)
{
	struct kalloc_request req;
	struct kalloc_grant block;

	if (unlikely(!size))
		return ZERO_SIZE_PTR;
	if (!admit(arena, size, align, gfp, caller))
		return NULL;
	if (may_map(arena, size, align))
		return kalloc_virtual_alloc(arena, size, align, gfp, caller);
	req = make_request(arena, size, align, gfp, caller);
	block = kalloc_find_block(&req);
	return likely(block.p) ? deliver(&req, block) : NULL;
}
