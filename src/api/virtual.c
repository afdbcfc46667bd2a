// SPDX-License-Identifier: GPL-2.0
/*
 * A block of the heap is quicker to get and to use than a mapping, so a virtual arena
 * maps only what it cannot serve in one piece without effort.
 */
#include "../heap/report.h"
#include "failure.h"
#include "grow.h"
#include "savings.h"
#include "sums.h"
#include "trim.h"
#include "virtual.h"
#include "wait.h"

/* A mapping grows by at least this part of itself, so that it is mapped anew only so often. */
#define HEADROOM_SHARE	4

/* The flags for descriptors, which no cgroup pays for. */
static gfp_t own_gfp(gfp_t gfp)
{
	return kalloc_gfp_for_growth(gfp & ~__GFP_ACCOUNT);
}

/* The bytes of a mapping that a caller's @size takes. A guard follows right after those. */
static size_t guarded_size(const struct kalloc_arena *arena, size_t size)
{
	return ALIGN(size, BLOCK_ALIGN) + arena->guard_bytes;
}

static size_t pages_for(const struct kalloc_arena *arena, size_t size)
{
	return DIV_ROUND_UP(guarded_size(arena, size), PAGE_SIZE);
}

/* The free pages that the arena has or may take, with what its freed mappings would add. */
static size_t pages_left(struct kalloc_arena *arena)
{
	size_t free = heap_sums(arena).free_bytes + mappings_freed_bytes(&arena->mappings);

	return (chunks_headroom(&arena->pool.chunks) >> PAGE_SHIFT) + (free >> PAGE_SHIFT);
}

static bool has_pages_left(struct kalloc_arena *arena, size_t pages)
{
	if (pages > pages_left(arena)) {
		mutex_lock(&arena->pool.mutex);
		kalloc_reclaim(arena, ALL_CPUS);
		mutex_unlock(&arena->pool.mutex);
	}
	return pages <= pages_left(arena);
}

/* The pages that a mapping which @had so many gets beyond the @missing. Others keep as many. */
static size_t headroom(struct kalloc_arena *arena, size_t had, size_t missing)
{
	size_t wanted = had / HEADROOM_SHARE, left = pages_left(arena);

	return min(wanted - min(wanted, missing), (left - min(left, missing)) / 2);
}

/*
 * What kalloc_search() does for a request with a mapping: give that the pages it lacks, and a
 * new address. The old one is left for kalloc_unmap(). On failure all is as it was.
 */
struct kalloc_grant kalloc_virtual_search(struct kalloc_request *req, int *err)
{
	struct kalloc_extents *extents = &req->mapping->extents;
	struct kalloc_arena *arena = req->arena;
	size_t had = extents->nr_pages, needed = max(pages_for(arena, req->asked), had);
	size_t held = READ_ONCE(arena->pool.chunks.held), most;

	*err = -ENOSPC;
	if (savings_bar(req) || !has_pages_left(arena, needed - had))
		return NO_GRANT;
	*err = -ENOMEM;
	most = needed + headroom(arena, had, needed - had);
	if (!kalloc_extents_make_room(extents, most, own_gfp(req->gfp)))
		return NO_GRANT;
	*err = kalloc_extents_gather(req, needed, true);
	if (!*err) {
		kalloc_extents_gather(req, most, false);
		*err = kalloc_mapping_map(req->mapping, extents->nr_pages, own_gfp(req->gfp));
	}
	if (!*err)
		return (struct kalloc_grant){ req->mapping->p };

	kalloc_extents_drop(arena, extents, had);
	/* The call may have taken all that the machine had. */
	mutex_lock(&arena->pool.mutex);
	kalloc_caches_drain(&arena->caches, UNISOLATED_CPUS);
	kalloc_shrink_to(arena, held);
	mutex_unlock(&arena->pool.mutex);
	return NO_GRANT;
}

/* A request to make @mapping hold @size. Its own size only tells how much a waiter waits for. */
static struct kalloc_request request_for(struct kalloc_arena *arena, struct kalloc_mapping *mapping,
					 size_t size, gfp_t gfp, unsigned long caller)
{
	struct kalloc_request req = make_request(arena, PAGE_SIZE, PAGE_SIZE, gfp, caller);

	req.asked = size;
	req.size = min_t(size_t, size, INT_MAX);
	req.maps = true;
	req.mapping = mapping;
	return req;
}

/* Give the request an empty mapping. If there can be none, the call fails. */
static bool start_mapping(struct kalloc_request *req)
{
	if (req->call.patient)
		req->mapping = kalloc_mapping_create(req->arena, own_gfp(req->gfp));
	if (!req->mapping)
		kalloc_give_up(req, -ENOMEM);
	return req->mapping;
}

/* As hand_over(). A mapping knows how much is the caller's, so only that is zeroed. */
static void *fit_to(struct kalloc_mapping *mapping, size_t size, size_t kept, gfp_t gfp,
		    unsigned long caller)
{
	struct kalloc_arena *arena = mapping->arena;

	if (size > kept && wants_zeroes(arena, gfp)) {
		sanitizer_open(mapping->p, size);
		memset(mapping->p + kept, 0, size - kept);
	}
	sanitizer_alloc(mapping->p, size, mapping->size);
	if (unlikely(arena->guard))
		kalloc_guard_stamp(arena->guard, mapping->p, guarded_size(arena, size), size,
				   caller);
	WRITE_ONCE(mapping->asked, size);
	WRITE_ONCE(mapping->caller, caller);
	return mapping->p;
}

static void *make_live(struct kalloc_mapping *mapping, size_t size, size_t kept, gfp_t gfp,
		       unsigned long caller)
{
	atomic_long_dec(&mapping->arena->mappings.extra_blocks);
	atomic_set(&mapping->state, MAPPING_LIVE);
	return fit_to(mapping, size, kept, gfp, caller);
}

static void *hand_out(struct kalloc_mapping *mapping, size_t size, gfp_t gfp, unsigned long caller)
{
	atomic_long_dec(&mapping->arena->mappings.extra_allocs);
	return make_live(mapping, size, 0, gfp, caller);
}

/* False, after a report, if the guard says that the live mapping must be refused. */
static bool is_intact(struct kalloc_mapping *mapping, unsigned long caller)
{
	struct kalloc_arena *arena = mapping->arena;

	return likely(!arena->guard) ||
	       kalloc_guard_verify(arena->guard, mapping->p, guarded_size(arena, mapping->asked),
				   caller);
}

static bool is_debugged(const struct kalloc_arena *arena)
{
	return arena->pool.flags & KALLOC_DEBUG;
}

/* The mapping's state is MAPPING_FREE already. */
static void retire(struct kalloc_mapping *mapping)
{
	struct kalloc_arena *arena = mapping->arena;

	if (want_init_on_free()) {
		sanitizer_open(mapping->p, mapping->size);
		memset(mapping->p, 0, mapping->size);
	}
	sanitizer_free(mapping->p, mapping->size);
	atomic_long_inc(&arena->mappings.extra_blocks);
	kalloc_park(mapping);
	/*
	 * A waiter wants the pages; one that comes after this look unmaps for itself. Under
	 * KALLOC_DEBUG, a use after the free is to fault.
	 */
	if (READ_ONCE(arena->waiters.first) || is_debugged(arena))
		kalloc_unpark_soon(arena);
}

static void *announce(struct kalloc_arena *arena, void *p, size_t size, unsigned long caller)
{
	if (p) {
		track_block(&arena->view, p, caller);
		trace_kalloc_alloc(arena->pool.name, caller, p, size);
	}
	return p;
}

/* The event comes before any of the old block can be had by another CPU. */
static void announce_move(struct kalloc_arena *arena, const void *old, const void *p, size_t size,
			  unsigned long caller)
{
	untrack_block(&arena->view, old);
	track_block(&arena->view, p, caller);
	trace_kalloc_realloc(arena->pool.name, caller, old, p, size);
}

/* What kalloc_deliver() does for a request whose mapping has been filled. */
void *kalloc_virtual_deliver(const struct kalloc_request *req)
{
	return announce(req->arena, hand_out(req->mapping, req->asked, req->gfp, req->call.caller),
			req->asked, req->call.caller);
}

/* A freed block of about the size, or one that the heap has ready. NULL is no failure yet. */
static void *take_ready(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
			unsigned long caller)
{
	size_t bytes = guarded_size(arena, size);
	struct kalloc_mapping *mapping;
	struct kalloc_request req;
	struct kalloc_grant block;

	mapping = is_debugged(arena) ? NULL : kalloc_unpark(arena, bytes);
	if (mapping)
		return hand_out(mapping, size, gfp, caller);
	if (size > KALLOC_MAX_SIZE || !gfpflags_allow_blocking(gfp))
		return NULL;
	req = make_request(arena, size, align, gfp, caller);
	block = kalloc_find_easily(&req);
	return block.p ? hand_over(arena, block, size, 0, gfp, caller) : NULL;
}

/* A new block of either kind, for a request that has been admitted. */
static void *obtain(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
		    unsigned long caller)
{
	bool maps = may_map(arena, size, align);
	void *p = maps ? take_ready(arena, size, align, gfp, caller) : NULL;
	struct kalloc_request req;
	struct kalloc_grant block;

	if (p)
		return p;
	if (size <= KALLOC_MAX_SIZE && !(maps && gfpflags_allow_blocking(gfp))) {
		req = make_request(arena, size, align, gfp, caller);
		block = kalloc_find_block(&req);
		return block.p ? hand_over(arena, block, size, 0, gfp, caller) : NULL;
	}
	req = request_for(arena, NULL, size, gfp, caller);
	if (!start_mapping(&req))
		return NULL;
	if (kalloc_try_harder(&req).p)
		return hand_out(req.mapping, size, gfp, caller);
	kalloc_mapping_destroy(req.mapping);
	return NULL;
}

void *kalloc_virtual_alloc(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
			   unsigned long caller)
{
	return announce(arena, obtain(arena, size, align, gfp, caller), size, caller);
}

void *kalloc_virtual_wait(struct kalloc_arena *arena, size_t size, gfp_t gfp, long timeout,
			  unsigned long caller)
{
	struct kalloc_request req = request_for(arena, NULL, size, gfp, caller);
	bool queues = READ_ONCE(arena->waiters.first);
	void *p = queues ? NULL : take_ready(arena, size, 1, gfp, caller);
	int err;

	if (p || !start_mapping(&req))
		return announce(arena, p, size, caller);
	if (!queues && kalloc_search(&req, &err).p)
		return kalloc_virtual_deliver(&req);
	p = kalloc_wait_in_queue(&req, timeout);
	if (!p)
		kalloc_mapping_destroy(req.mapping);
	return p;
}

/* The block @old of the heap grows into a mapping: with its pages if it can, or else as a copy. */
void *kalloc_virtual_adopt(struct kalloc_arena *arena, const struct kalloc_live *old, size_t size,
			   size_t held, gfp_t gfp, unsigned long caller)
{
	struct kalloc_request req = request_for(arena, NULL, size, gfp, caller);
	struct kalloc_grant block = { old->entry.p, old->usable };
	struct kalloc_mapping *mapping;
	bool adopts;

	if (!start_mapping(&req))
		return NULL;
	mapping = req.mapping;
	adopts = is_whole_pages(old) &&
		 kalloc_extents_make_room(&mapping->extents, block.size >> PAGE_SHIFT,
					  own_gfp(gfp));
	if (adopts)
		kalloc_extents_add(arena, &mapping->extents, block.p, block.size);
	if (!kalloc_try_harder(&req).p) {
		if (adopts)
			kalloc_extents_restore(arena, &mapping->extents);
		kalloc_mapping_destroy(mapping);
		return NULL;
	}
	if (adopts && arena->guard)
		kalloc_guard_unseal(block.p, block.size);
	make_live(mapping, size, held, gfp, caller);
	announce_move(arena, block.p, mapping->p, size, caller);
	if (adopts) {
		sanitizer_free(block.p, block.size);
	} else {
		sanitizer_open(block.p, block.size);
		memcpy(mapping->p, block.p, held);
		kalloc_put(old, &KALLOC_CALL(caller));
		atomic_long_dec(&arena->mappings.extra_allocs);
	}
	return mapping->p;
}

/* For a call that cannot map: because it cannot block, or asks for more than a page's alignment. */
static void *copy_out(struct kalloc_mapping *mapping, size_t size, size_t align, gfp_t gfp,
		      unsigned long caller)
{
	void *p = obtain(mapping->arena, size, align, gfp, caller);

	if (!p)
		return NULL;
	memcpy(p, mapping->p, min(size, mapping->asked));
	announce_move(mapping->arena, mapping->p, p, size, caller);
	atomic_set(&mapping->state, MAPPING_FREE);
	retire(mapping);
	return p;
}

static void *resize(struct kalloc_mapping *mapping, size_t size, size_t align, gfp_t gfp,
		    unsigned long caller)
{
	bool remaps = gfpflags_allow_blocking(gfp) && align <= PAGE_SIZE;
	struct kalloc_arena *arena = mapping->arena;
	const void *p = mapping->p;

	if (size > mapping->size - arena->guard_bytes || !IS_ALIGNED((unsigned long)p, align)) {
		struct kalloc_request req = request_for(arena, mapping, size, gfp, caller);

		if (!admit(arena, size, align, gfp, caller))
			return NULL;
		if (!remaps)
			return copy_out(mapping, size, align, gfp, caller);
		if (!kalloc_try_harder(&req).p)
			return NULL;
	} else if (remaps && 2 * pages_for(arena, size) <= mapping->size >> PAGE_SHIFT) {
		/* Shrinking never fails: if this does, the block keeps what it has. */
		kalloc_mapping_map(mapping, pages_for(arena, size), own_gfp(gfp));
	}
	announce_move(arena, p, mapping->p, size, caller);
	if (mapping->p != p) {
		kalloc_unmap(p);
		if (mapping->extents.nr_pages > mapping->size >> PAGE_SHIFT)
			kalloc_extents_drop(arena, &mapping->extents, mapping->size >> PAGE_SHIFT);
	}
	return fit_to(mapping, size, mapping->asked, gfp, caller);
}

void *kalloc_virtual_realloc(struct kalloc_arena *arena, const void *p, size_t size, size_t align,
			     gfp_t gfp, unsigned long caller)
{
	struct kalloc_mapping *mapping = live_mapping_at(p);

	if (!mapping) {
		kalloc_refuse(p, caller);
		return NULL;
	}
	if (unlikely(mapping->arena != arena)) {
		kalloc_report_bug(&mapping->arena->pool, "realloc with the wrong arena", p, caller);
		return NULL;
	}
	if (!size) {
		kalloc_virtual_free(p, caller);
		return ZERO_SIZE_PTR;
	}
	return is_intact(mapping, caller) ? resize(mapping, size, align, gfp, caller) : NULL;
}

void kalloc_virtual_free(const void *p, unsigned long caller)
{
	struct kalloc_mapping *mapping = kalloc_mapping_find(p, MAPPING_LIVE, MAPPING_FREE);

	if (!mapping) {
		kalloc_refuse(p, caller);
		return;
	}
	if (!is_intact(mapping, caller)) {
		atomic_set(&mapping->state, MAPPING_LIVE);
		return;
	}
	untrack_block(&mapping->arena->view, p);
	trace_kalloc_free(mapping->arena->pool.name, caller, p,
			  mapping->size - mapping->arena->guard_bytes);
	retire(mapping);
}
