// SPDX-License-Identifier: GPL-2.0
/* Everything that is tried before an allocation fails, and the explanation when it does. */
#include <linux/printk.h>

#include "../cache/drain.h"
#include "../heap/report.h"
#include "failure.h"
#include "free.h"
#include "grow.h"
#include "pending.h"
#include "trim.h"
#include "worker.h"

/* A log line looks at this many heaps, so that it too takes bounded time. */
#define HEAPS_DESCRIBED	3

/* With less than this part free, an arena is full rather than fragmented. */
#define FULL_SHARE	64

enum cause { LIMIT, FRAGMENTATION, RESERVE, PAGES, BUSY, SIZE, ALIGNMENT, GFP, INJECTED };

static const struct {
	const char *word, *text;
} causes[] = {
	[LIMIT] = { "limit", "the arena is at its limit" },
	[FRAGMENTATION] = { "fragmentation", "fragmentation, and the limit allows no new chunk" },
	[RESERVE] = { "reserve", "the reserve is empty and the call cannot sleep" },
	[PAGES] = { "pages", "the page allocator has no chunk to give" },
	[BUSY] = { "busy", "the arena's lock is busy in NMI" },
	[SIZE] = { "size", "no block can be that large" },
	[ALIGNMENT] = { "alignment", "the alignment is no power of two below 4 MiB" },
	[GFP] = { "gfp", "__GFP_NOFAIL and zone flags cannot be honoured" },
	[INJECTED] = { "injected", "an injected fault" },
};

static void print_failure(const struct kalloc_report *report, const char *arena)
{
	char caller[REPORT_BYTES];

	/* Looking up a symbol takes long, and printk() would do it with IRQs off. */
	scnprintf(caller, sizeof(caller), "%pS", (void *)report->caller);
	if (report->what == causes[GFP].text)
		pr_warn("%s, caller %s\n", report->what, caller);
	else
		pr_warn("arena %s: %zu bytes for %s failed: %s (largest free block %zu, free %zu, held %zu, limit %zu)\n",
			arena, report->size, caller, report->what, report->largest, report->free,
			report->held, report->limit);
}

static size_t free_bytes(struct kalloc_pool *pool)
{
	long bytes = atomic_long_read(&pool->free_bytes);
	unsigned int i;

	for (i = 0; i < min_t(unsigned int, pool->nr_heaps, HEAPS_DESCRIBED); i++)
		bytes += data_race(pool->heaps[i]->free_bytes - pool->heaps[i]->told_free); /* roughly */
	return max(bytes, 0L);
}

static bool is_logged(struct kalloc_arena *arena, gfp_t gfp, enum cause cause)
{
	static atomic_t gfp_logged;

	if (cause == GFP)
		return !atomic_xchg(&gfp_logged, 1);
	return !(gfp & __GFP_NOWARN) && __ratelimit(&arena->failure_limit);
}

static void fail(struct kalloc_arena *arena, size_t size, gfp_t gfp, enum cause cause,
		 unsigned long caller)
{
	struct kalloc_pool *pool = &arena->pool;

	atomic64_inc(&arena->failures);
	if (cause == BUSY)
		atomic64_inc(&arena->busy_failures);
	trace_kalloc_fail(pool->name, caller, size, causes[cause].word);
	if (!is_logged(arena, gfp, cause))
		return;
	kalloc_report(pool, &(struct kalloc_report){
		.print = print_failure,
		.what = causes[cause].text,
		.caller = caller,
		.size = size,
		.largest = kalloc_largest_free(arena, HEAPS_DESCRIBED),
		.free = free_bytes(pool),
		.held = READ_ONCE(pool->chunks.held),
		.limit = READ_ONCE(pool->chunks.limit),
	});
	if (gfpflags_allow_blocking(gfp))
		kalloc_reports_flush();
}

bool kalloc_admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
		  unsigned long caller)
{
	enum cause cause;

	if (gfp & GFP_REFUSED)
		cause = GFP;
	else if (size > KALLOC_MAX_SIZE)
		cause = SIZE;
	else if (!align_is_valid(align))
		cause = ALIGNMENT;
	else if (faults_pick_call(&arena->faults))
		cause = INJECTED;
	else
		return true;
	fail(arena, size, gfp, cause, caller);
	return false;
}

/* Without sleeping: bring back what this CPU can in a bounded time, and look once more. */
static struct kalloc_grant try_without_sleeping(struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_call *call = &req->call;
	struct kalloc_grant grant;
	bool intact;

	call->effort = max(call->effort, 0) / 2 + 1;
	kalloc_empty_quarantine(arena, call->caller, &intact);
	kalloc_finish_frees(arena, call);
	if (arena->caches.cpu)
		kalloc_cache_spill(&arena->caches, call);
	kalloc_tidy(&arena->pool, call);

	call->effort = 2 * EFFORT_BLOCK;
	call->busy = false;
	grant = kalloc_take(req);
	return grant.p ? grant : kalloc_take_larger(req);
}

static struct kalloc_grant take_afresh(struct kalloc_request *req)
{
	req->call.effort = CALL_EFFORT;
	return kalloc_take(req);
}

/* Grow until there is a block or growing fails. Others may take what we add, or add for us. */
static struct kalloc_grant grow_and_take(struct kalloc_request *req, size_t need, int *err)
{
	struct kalloc_grant grant;

	do {
		*err = kalloc_grow(req->arena, need, req->gfp, NUMA_NO_NODE);
		if (*err == -ENOSPC)
			*err = kalloc_trade_reserve(req->arena, need, req->gfp);
		grant = take_afresh(req);
	} while (!grant.p && !*err);
	return grant;
}

static struct kalloc_grant try_everything(struct kalloc_request *req, size_t need, int *err)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_grant grant = NO_GRANT;

	/* Growing is cheaper than draining, unless free blocks are waiting to be filed again. */
	if (!test_bit(JOB_REPAIR, &pool->jobs) && need <= arena_headroom(arena))
		grant = grow_and_take(req, need, err);
	if (grant.p)
		return grant;

	mutex_lock(&pool->mutex);
	do {
		kalloc_reclaim(arena, ALL_CPUS);
		grant = take_afresh(req);
	} while (!grant.p && test_bit(JOB_REPAIR, &pool->jobs));
	if (!grant.p)
		kalloc_make_room(arena, need);
	mutex_unlock(&pool->mutex);

	if (!grant.p)
		grant = grow_and_take(req, need, err);
	return grant.p ? grant : kalloc_take_larger(req);
}

/* The first attempt found nothing. Find a block, or fail the call. */
struct kalloc_grant kalloc_try_harder(struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	size_t need = kalloc_chunk_need(arena, req->size, req->align), free;
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_grant grant;
	enum cause cause;
	int err = 0;

	if (req->call.patient) {
		grant = try_everything(req, need, &err);
	} else {
		grant = try_without_sleeping(req);
		if (!req->call.busy)
			kalloc_ask_for_room(arena, need);
	}
	if (grant.p)
		return grant;

	free = free_bytes(pool);
	if (req->call.busy)
		cause = BUSY;
	else if (need > CHUNK_MAX)
		cause = SIZE;
	else if (err == -ENOMEM)
		cause = PAGES;
	else if (!err && need <= arena_headroom(arena))
		cause = RESERVE;
	else if (free >= req->size + pool->overhead && free > READ_ONCE(pool->chunks.held) / FULL_SHARE)
		cause = FRAGMENTATION;
	else
		cause = LIMIT;
	fail(arena, req->asked, req->gfp, cause, req->call.caller);
	return NO_GRANT;
}
