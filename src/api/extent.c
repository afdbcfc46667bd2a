// SPDX-License-Identifier: GPL-2.0
/* Taking the pages of a mapping out of the arena's heap, and putting them back. */
#include <linux/sched.h>

#include "../pages/table.h"
#include "alloc.h"
#include "failure.h"
#include "free.h"
#include "grow.h"
#include "savings.h"

/* A request for one page may be served by a block of the largest class. */
#define SURPLUS_PAGES	(CLASS_MAX / PAGE_SIZE)

/* See that the list can grow to @nr_pages. */
bool kalloc_extents_make_room(struct kalloc_extents *extents, size_t nr_pages, gfp_t gfp)
{
	struct page **pages = table_alloc((nr_pages + SURPLUS_PAGES) * sizeof(*pages), gfp);

	if (!pages)
		return false;
	if (extents->pages)
		memcpy(pages, extents->pages, extents->nr_pages * sizeof(*pages));
	kvfree(extents->pages);
	extents->pages = pages;
	return true;
}

static void set_pending(void *p, bool pending)
{
	preempt_disable();
	kalloc_slab_ops.set_pending(pagemap_frame(p)->chunk, p, pending);
	preempt_enable();
}

/* The live block at @p, which starts where a page does, becomes the last extent. */
void kalloc_extents_add(struct kalloc_arena *arena, struct kalloc_extents *extents, void *p,
			size_t size)
{
	size_t i;

	set_pending(p, true);
	atomic_long_inc(&arena->mappings.extra_blocks);
	for (i = 0; i < size >> PAGE_SHIFT; i++)
		extents->pages[extents->nr_pages++] = virt_to_page(p + i * PAGE_SIZE);
}

/* The only extent is a live block again. */
void kalloc_extents_restore(struct kalloc_arena *arena, struct kalloc_extents *extents)
{
	set_pending(page_address(extents->pages[0]), false);
	extents->nr_pages = 0;
	atomic_long_dec(&arena->mappings.extra_blocks);
}

/* The largest block of up to @most bytes that the heaps have, give or take a half. */
static struct kalloc_grant take_largest(struct kalloc_request *req, size_t most)
{
	size_t largest = max_t(size_t, kalloc_largest_free(req->arena, MAX_HEAPS), PAGE_SIZE);
	struct kalloc_grant grant;

	req->size = min_t(size_t, most, roundup_pow_of_two(largest));
	for (;; req->size = rounddown_pow_of_two(req->size - 1)) {
		grant = kalloc_take_afresh(req);
		if (grant.p || req->size == PAGE_SIZE)
			return grant;
	}
}

/**
 * kalloc_extents_gather() - add extents to a request's mapping
 * @whole: the request
 * @nr_pages: how many the mapping should have in the end. It has room for them.
 * @needed: if not, only pages that are easy to get are taken
 *
 * Return: 0, -ENOSPC or -ENOMEM. What was gathered stays in the mapping either way.
 */
int kalloc_extents_gather(const struct kalloc_request *whole, size_t nr_pages, bool needed)
{
	struct kalloc_extents *extents = &whole->mapping->extents;
	struct kalloc_arena *arena = whole->arena;
	struct kalloc_request req = make_request(arena, PAGE_SIZE, PAGE_SIZE, whole->gfp,
						 whole->call.caller);
	gfp_t gfp = needed ? req.gfp : kalloc_gfp_without_effort(req.gfp);

	req.part_of = whole;
	while (extents->nr_pages < nr_pages && !savings_bar(&req)) {
		size_t left = (nr_pages - extents->nr_pages) << PAGE_SHIFT;
		struct kalloc_grant grant = take_largest(&req, left);
		int err;

		cond_resched();
		if (!grant.p) {
			if (kalloc_unpark_excess(arena, whole->asked))
				continue;
			err = kalloc_grow_by(arena, left, PAGE_SIZE, gfp, NUMA_NO_NODE);
			if (!err)
				continue;
			grant = needed ? kalloc_search(&req, &err) : NO_GRANT;
			if (!grant.p)
				return err ?: -ENOSPC;
		}
		atomic_long_inc(&arena->mappings.extra_allocs);
		kalloc_extents_add(arena, extents, grant.p, grant.size);
	}
	return extents->nr_pages < nr_pages ? -ENOSPC : 0;
}

/* Cut the extent @live down to @nr_pages. Returns how many it has then. */
static size_t cut_extent(struct kalloc_arena *arena, const struct kalloc_live *live,
			 size_t nr_pages)
{
	struct kalloc_request req = make_request(arena, nr_pages << PAGE_SHIFT, PAGE_SIZE,
						 GFP_KERNEL, _RET_IP_);

	/* An extent has no guard of its own. */
	req.size = req.asked;
	return kalloc_shrink(&req, (struct kalloc_grant){ live->entry.p, live->usable }).size >>
	       PAGE_SHIFT;
}

/* Give all but the first @keep pages back to the heap. Nothing maps them any more. */
void kalloc_extents_drop(struct kalloc_arena *arena, struct kalloc_extents *extents, size_t keep)
{
	size_t i, next, end = extents->nr_pages;
	struct kalloc_live live;

	extents->nr_pages = min(keep, end);
	for (i = 0; i < end; i = next) {
		void *p = page_address(extents->pages[i]);

		set_pending(p, false);
		/* The state and the tag of such a block are where no caller can write. */
		WARN_ON_ONCE(!look_up(p, &live));
		if (!live.usable)
			return;
		next = i + (live.usable >> PAGE_SHIFT);
		if (i >= keep) {
			kalloc_put_bare(&live, &KALLOC_CALL(_RET_IP_));
			atomic_long_dec(&arena->mappings.extra_blocks);
		} else {
			if (next > keep)
				extents->nr_pages = i + cut_extent(arena, &live, keep - i);
			set_pending(p, true);
		}
		cond_resched();
	}
}
