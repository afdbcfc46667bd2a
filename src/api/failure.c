// SPDX-License-Identifier: GPL-2.0
/* Everything that is tried before an allocation fails, and the explanation when it does. */
#include <linux/printk.h>

#include "../cache/drain.h"
#include "../heap/report.h"
#include "evict.h"
#include "failure.h"
#include "free.h"
#include "grow.h"
#include "pending.h"
#include "savings.h"
#include "sums.h"
#include "trim.h"
#include "virtual.h"
#include "worker.h"

/* A log line looks at this many heaps, so that it too takes bounded time. */
#define HEAPS_DESCRIBED	3

/* With less than this part free, an arena is full rather than fragmented. */
#define FULL_SHARE	64

/* The reclaim function is given up after so many calls that bring no new low in what is used. */
#define FRUITLESS_CALLS	32

/* The longest that a call other than kalloc_wait() sleeps while frees are saved for a waiter. */
#define SAVINGS_TIMEOUT	(5 * HZ)

enum cause {
	LIMIT, FRAGMENTATION, RESERVE, MAPPING, PAGES, WAITER, BUSY, SIZE, ALIGNMENT, GFP, INJECTED
};

static const struct {
	const char *word, *text;
} causes[] = {
	[LIMIT] = { "limit", "the arena is at its limit" },
	[FRAGMENTATION] = { "fragmentation", "fragmentation, and the limit allows no new chunk" },
	[RESERVE] = { "reserve", "the reserve is empty and the call cannot sleep" },
	[MAPPING] = { "mapping", "the block has to be mapped and the call cannot sleep" },
	[PAGES] = { "pages", "the page allocator has no chunk to give" },
	[WAITER] = { "waiter", "a caller of kalloc_wait() comes first" },
	[BUSY] = { "busy", "the arena's lock is busy in NMI" },
	[SIZE] = { "size", "no block can be that large" },
	[ALIGNMENT] = { "alignment", "the alignment is no power of two below 4 MiB" },
	[GFP] = { "gfp", "__GFP_NOFAIL and zone flags cannot be honoured" },
	[INJECTED] = { "injected", "an injected fault" },
};

static void print_failure(const struct kalloc_report *report, const char *arena)
{
	char line[REPORT_BYTES];

	/* printk() would format all this twice, with IRQs off. */
	if (report->what == causes[GFP].text)
		scnprintf(line, sizeof(line), "%s, caller %pS", report->what,
			  (void *)report->caller);
	else
		scnprintf(line, sizeof(line),
			  "arena %s: %zu bytes for %pS failed: %s (largest free block %zu, free %zu, held %zu, limit %zu)",
			  arena, report->size, (void *)report->caller, report->what,
			  report->largest, report->free, report->held, report->limit);
	pr_warn("%s\n", line);
}

static size_t free_bytes(struct kalloc_pool *pool)
{
	long bytes = atomic_long_read(&pool->free_bytes);
	unsigned int i;

	for (i = 0; i < min_t(unsigned int, pool->nr_heaps, HEAPS_DESCRIBED); i++) {
		/* The lock is not held, so this is an estimate. */
		bytes += data_race(pool->heaps[i]->free_bytes - pool->heaps[i]->told_free);
	}
	return max(bytes, 0L);
}

static bool is_logged(struct kalloc_arena *arena, gfp_t gfp, enum cause cause)
{
	static atomic_t gfp_logged;

	if (cause == GFP)
		return !atomic_xchg(&gfp_logged, 1);
	return !(gfp & __GFP_NOWARN) && __ratelimit(&arena->failure_limit);
}

static void report(struct kalloc_arena *arena, size_t size, const char *why, unsigned long caller)
{
	struct kalloc_pool *pool = &arena->pool;

	kalloc_report(pool, &(struct kalloc_report){
		.print = print_failure,
		.what = why,
		.caller = caller,
		.size = size,
		.largest = kalloc_largest_free(arena, HEAPS_DESCRIBED),
		.free = free_bytes(pool),
		.held = READ_ONCE(pool->chunks.held),
		.limit = READ_ONCE(pool->chunks.limit),
	});
}

/* A bounded call has no time to describe the arena, so the kick does. One such line can wait. */
static void report_later(struct kalloc_arena *arena, size_t size, const char *why,
			 unsigned long caller)
{
	struct kalloc_late_failure *late = &arena->late_failure;

	if (cmpxchg(&late->size, 0, size))
		return;
	late->caller = caller;
	smp_store_release(&late->why, why); /* Pairs with the xchg() below. */
	irq_work_queue(&arena->pool.kick);
}

void kalloc_report_late_failure(struct kalloc_arena *arena)
{
	struct kalloc_late_failure *late = &arena->late_failure;
	const char *why = xchg(&late->why, NULL);

	if (why) {
		report(arena, late->size, why, late->caller);
		smp_store_release(&late->size, 0); /* Pairs with the cmpxchg() above. */
	}
}

static void fail(struct kalloc_arena *arena, size_t size, gfp_t gfp, enum cause cause,
		 unsigned long caller)
{
	atomic64_inc(&arena->failures);
	if (cause == BUSY)
		atomic64_inc(&arena->busy_failures);
	trace_kalloc_fail(arena->pool.name, caller, size, causes[cause].word);
	if (!is_logged(arena, gfp, cause))
		return;
	/* The causes from SIZE on are found before any search. */
	if (gfpflags_allow_blocking(gfp) || cause >= SIZE)
		report(arena, size, causes[cause].text, caller);
	else
		report_later(arena, size, causes[cause].text, caller);
	if (gfpflags_allow_blocking(gfp))
		kalloc_reports_flush();
}

bool kalloc_admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
		  unsigned long caller)
{
	enum cause cause;

	if (gfp & GFP_REFUSED)
		cause = GFP;
	else if (size > largest_block(arena, align))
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

/* Without sleeping: carry out the frees that were put off, and look once more. */
static struct kalloc_grant try_without_sleeping(struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_call *call = &req->call;
	struct kalloc_grant grant = NO_GRANT;
	bool intact, changed = call->busy || arena->guard || arena->pool.ops->tidy ||
			       frees_are_put_off(arena);

	/* Only a plain arena of the default policy has a bound, which covers the report too. */
	if (!is_slab(&arena->pool) || arena->guard)
		call->effort = PATIENT_EFFORT;
	if (!has_time(call))
		return kalloc_take_larger(req);
	kalloc_empty_quarantine(arena, call->caller, &intact);
	kalloc_finish_frees(arena, call);
	kalloc_tidy(&arena->pool, call);

	call->busy = false;
	if (changed) {
		call->searched = 0;
		grant = kalloc_take(req, false);
	}
	return grant.p ? grant : kalloc_take_larger(req);
}

struct kalloc_grant kalloc_take_afresh(struct kalloc_request *req)
{
	req->call.effort = PATIENT_EFFORT;
	return req->maps ? NO_GRANT : kalloc_take(req, true);
}

static size_t need_of(const struct kalloc_request *req)
{
	return kalloc_chunk_need(req->arena, req->size, req->align);
}

bool kalloc_may_grow_for(const struct kalloc_request *req)
{
	return need_of(req) <= arena_headroom(req->arena);
}

/* A block lies in one chunk, which is either part of the reserve or fits beside it. */
bool kalloc_could_serve(const struct kalloc_request *req)
{
	const struct kalloc_arena *arena = req->arena;
	size_t most = max(READ_ONCE(arena->pool.chunks.limit), READ_ONCE(arena->pool.chunks.held));

	if (req->maps)
		return req->asked + arena->guard_bytes <= most;
	return need_of(req) <= min_t(size_t, max(arena->reserve, most - arena->reserve), CHUNK_MAX);
}

/* Grow until there is a block or growing fails. Others may take what we add, or add for us. */
static struct kalloc_grant grow_and_take(struct kalloc_request *req, int *err)
{
	struct kalloc_grant grant = NO_GRANT;
	size_t need = need_of(req);

	for (*err = 0; !grant.p && !*err && !savings_bar(req);) {
		*err = kalloc_grow(req->arena, need, req->gfp, NUMA_NO_NODE);
		if (*err == -ENOSPC)
			*err = kalloc_trade_reserve(req->arena, need, req->gfp);
		grant = kalloc_take_afresh(req);
	}
	return grant;
}

/* Try everything that kalloc can do by itself. *@err is set to why the arena did not grow. */
struct kalloc_grant kalloc_search(struct kalloc_request *req, int *err)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_grant grant = NO_GRANT;

	if (req->maps)
		return kalloc_virtual_search(req, err);
	/* Growing is cheaper than draining, unless free blocks are waiting to be filed again. */
	if (!test_bit(JOB_REPAIR, &pool->jobs) && kalloc_may_grow_for(req))
		grant = grow_and_take(req, err);
	if (grant.p)
		return grant;

	/* A cache that opened again before the last look could hide the last free blocks. */
	kalloc_caches_pause(&arena->caches);
	mutex_lock(&pool->mutex);
	do {
		kalloc_reclaim(arena, ALL_CPUS);
		grant = kalloc_take_afresh(req);
	} while (!grant.p && test_bit(JOB_REPAIR, &pool->jobs));
	if (!grant.p && !savings_bar(req))
		kalloc_make_room(arena, need_of(req));
	mutex_unlock(&pool->mutex);

	if (!grant.p)
		grant = grow_and_take(req, err);
	if (!grant.p)
		grant = kalloc_take_larger(req);
	kalloc_caches_resume(&arena->caches);
	return grant;
}

static struct kalloc_grant search_past_savings(struct kalloc_request *req, int *err)
{
	long timeout = SAVINGS_TIMEOUT;
	struct kalloc_grant grant;
	unsigned int round;

	do {
		round = savings_round(req->arena);
		grant = kalloc_search(req, err);
	} while (!grant.p && kalloc_savings_await(req->arena, round, &timeout));
	return grant;
}

/*
 * The same, and at the limit have the owner free blocks for as long as it says it can. Only
 * a new low in what is used counts as progress, so this ends whatever the owner says.
 */
struct kalloc_grant kalloc_search_and_evict(struct kalloc_request *req, int *err)
{
	struct kalloc_grant grant = search_past_savings(req, err);
	struct kalloc_arena *arena = req->arena;
	unsigned int fruitless = 0;
	size_t low = SIZE_MAX, used;

	if (grant.p || !arena->reclaim || !kalloc_could_serve(req))
		return grant;
	while (!grant.p) {
		used = heap_sums(arena).used_bytes;
		fruitless += used >= low;
		low = min(low, used);
		if (fruitless == FRUITLESS_CALLS || !kalloc_evict(arena, req->asked))
			break;
		grant = kalloc_take_afresh(req);
		if (!grant.p)
			grant = search_past_savings(req, err);
		/* The owner may free by RCU, and should not empty its whole cache meanwhile. */
		if (!grant.p && heap_sums(arena).used_bytes >= used) {
			rcu_barrier();
			grant = search_past_savings(req, err);
		}
	}
	/* Another caller's reclaim may have freed the last blocks, more than it needed. */
	return grant.p ? grant : kalloc_search(req, err);
}

/* Count and report a failure. @err is from the call's last search, or -EAGAIN if it had no turn. */
void kalloc_give_up(const struct kalloc_request *req, int err)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_pool *pool = &arena->pool;
	size_t free = free_bytes(pool), need = need_of(req);
	enum cause cause;

	if (req->call.busy)
		cause = BUSY;
	else if (req->maps && !req->call.patient)
		cause = MAPPING;
	else if (!req->maps && need > CHUNK_MAX)
		cause = SIZE;
	else if (err == -EAGAIN || savings_are_in_the_way(arena))
		cause = WAITER;
	else if (err == -ENOMEM)
		cause = PAGES;
	else if (!req->call.patient && need <= arena_headroom(arena))
		cause = RESERVE;
	else if (!req->maps && free >= req->size + pool->overhead &&
		 free > READ_ONCE(pool->chunks.held) / FULL_SHARE)
		cause = FRAGMENTATION;
	else
		cause = LIMIT;
	fail(arena, req->asked, req->gfp, cause, req->call.caller);
}

/* The first attempt found nothing. Find a block, or fail the call. */
struct kalloc_grant kalloc_try_harder(struct kalloc_request *req)
{
	struct kalloc_grant grant;
	int err = 0;

	if (req->call.patient) {
		grant = kalloc_search_and_evict(req, &err);
	} else {
		grant = try_without_sleeping(req);
		if (!req->call.busy && !savings_bar(req))
			kalloc_ask_for_room(req, need_of(req), !grant.p);
	}
	if (!grant.p)
		kalloc_give_up(req, err);
	return grant;
}
