// SPDX-License-Identifier: GPL-2.0
/* The calls that allocate. */
#include <linux/export.h>

#include "alloc.h"
#include "failure.h"
#include "free.h"
#include "grow.h"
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
