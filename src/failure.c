// SPDX-License-Identifier: GPL-2.0
/* Everything that is tried before an allocation fails, and the explanation when it does. */
#include <linux/printk.h>

#include "deferred.h"
#include "failure.h"
#include "grow.h"
#include "guard.h"
#include "trace.h"

/* Batches of deferred frees that a call which cannot sleep will finish. */
#define MAX_FINISHES	8
/* Enough to empty a cache, unless interrupts refill it or it is all tiny, scattered blocks. */
#define MAX_SPILLS	(MAX_SHARE / RUN_MAX)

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

static void fail(struct kalloc_arena *arena, size_t size, gfp_t gfp, enum cause cause,
		 unsigned long caller)
{
	struct kalloc_pool *pool = &arena->pool;
	u32 largest = 0;

	atomic64_inc(&arena->failures);
	if (cause == BUSY)
		atomic64_inc(&arena->busy_failures);
	trace_kalloc_fail(pool->name, caller, size, causes[cause].word);
	if (gfp & __GFP_NOWARN || !__ratelimit(&arena->failure_limit))
		return;

	if (cause != BUSY && pool_trylock(pool)) {
		largest = arena_largest_free(arena);
		pool_unlock(pool, caller);
	}
	pr_warn("arena %s: %zu bytes for %pS failed: %s (largest free block %u, free %zu, held %zu, limit %zu)\n",
		pool->name, size, (void *)caller, causes[cause].text, largest,
		pool_free_estimate(pool), READ_ONCE(pool->reserved), READ_ONCE(arena->pool.limit));
}

static bool inject(struct kalloc_arena *arena)
{
	u32 call = atomic_inc_return(&arena->calls), every = atomic_read(&arena->fail_every);

	return call == atomic_read(&arena->fail_nth) || (every && call % every == 0);
}

bool kalloc_admit(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
		  unsigned long caller)
{
	enum cause cause;

	if (gfp & GFP_REFUSED) {
		pr_warn_once("%s, caller %pS\n", causes[GFP].text, (void *)caller);
		gfp |= __GFP_NOWARN;
		cause = GFP;
	} else if (size > KALLOC_MAX_SIZE) {
		cause = SIZE;
	} else if (!align_is_valid(align)) {
		cause = ALIGNMENT;
	} else if (READ_ONCE(arena->injecting) && inject(arena)) {
		cause = INJECTED;
	} else {
		return true;
	}
	fail(arena, size, gfp, cause, caller);
	return false;
}

static noinline struct kalloc_grant take(struct kalloc_arena *arena, u32 size, u32 align,
					 unsigned long caller)
{
	return arena_take(arena, size, align, caller);
}

/* Without sleeping: whatever this CPU can bring back by itself, a bounded amount. */
static struct kalloc_grant scrape(struct kalloc_arena *arena, u32 size, u32 align,
				  unsigned long caller, bool *busy)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_grant grant = NO_GRANT;
	unsigned int n = 0;

	if (arena->guard)
		kalloc_guard_flush(arena, caller);
	while (n < MAX_FINISHES && kalloc_finish_frees(arena, caller))
		n++;
	for (n = 0; !grant.p && n < MAX_SPILLS && kalloc_cache_spill(&arena->caches, caller); n++)
		grant = take(arena, size, align, caller);
	if (grant.p)
		return grant;

	if (!pool_trylock(pool)) {
		*busy = true;
		return NO_GRANT;
	}
	if (pool->ops->tidy)
		pool->ops->tidy(pool);
	grant = pool_alloc(pool, size, align);
	pool_unlock(pool, caller);
	return grant;
}

/* Grow until there is a block or growing fails. Others may take what we add, or add for us. */
static struct kalloc_grant grow_and_take(struct kalloc_arena *arena, u32 size, u32 align, gfp_t gfp,
					 unsigned long caller, int *err)
{
	struct kalloc_grant grant;

	do {
		*err = kalloc_grow(arena, kalloc_chunk_need(arena, size, align), gfp);
		grant = take(arena, size, align, caller);
	} while (!grant.p && !*err);
	return grant;
}

static struct kalloc_grant wait_for_block(struct kalloc_arena *arena, u32 size, u32 align,
					  gfp_t gfp, unsigned long caller, int *err)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_grant grant = NO_GRANT;

	/* Growing is cheaper than draining, unless lists are waiting to be rebuilt. */
	if (READ_ONCE(pool->listed) == ALL_LISTED)
		grant = grow_and_take(arena, size, align, gfp, caller, err);
	if (grant.p)
		return grant;

	mutex_lock(&pool->mutex);
	kalloc_reclaim(arena);
	grant = take(arena, size, align, caller);
	if (!grant.p)
		kalloc_make_room(arena, kalloc_chunk_need(arena, size, align));
	mutex_unlock(&pool->mutex);
	return grant.p ? grant : grow_and_take(arena, size, align, gfp, caller, err);
}

/* The pool had no block of @size, which is @asked rounded up. Find one, or fail the call. */
struct kalloc_grant kalloc_try_harder(struct kalloc_arena *arena, size_t asked, u32 size, u32 align,
				      gfp_t gfp, unsigned long caller)
{
	size_t need = kalloc_chunk_need(arena, size, align);
	struct kalloc_grant grant;
	bool busy = false;
	enum cause cause;
	int err = 0;

	if (gfpflags_allow_blocking(gfp)) {
		grant = wait_for_block(arena, size, align, gfp, caller, &err);
	} else {
		grant = scrape(arena, size, align, caller, &busy);
		if (!busy)
			kalloc_top_up(arena, need);
	}
	if (grant.p)
		return grant;

	if (busy)
		cause = BUSY;
	else if (need > CHUNK_MAX)
		cause = SIZE;
	else if (err == -ENOMEM)
		cause = PAGES;
	else if (!err && need <= arena_headroom(arena))
		cause = RESERVE;
	else if (pool_free_estimate(&arena->pool) >= size + arena->pool.overhead)
		cause = FRAGMENTATION;
	else
		cause = LIMIT;
	fail(arena, asked, gfp, cause, caller);
	return NO_GRANT;
}
