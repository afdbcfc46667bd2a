// SPDX-License-Identifier: GPL-2.0
/*
 * Callers that do not queue can take each freed block before enough have come together
 * for a large waiter. A first waiter that sees this happen starts to save: frees are
 * put off, so nobody can have their blocks. When there is enough, it has the frees
 * carried out, and keeps the heaps to itself until it has looked for its block.
 *
 * What was free before stays free for all. If that runs out, a call that cannot block
 * is refused, and one that may block sleeps until the saving is over. That caller may
 * hold the very block that the waiter needs, so saving also ends as soon as the arena
 * stops emptying. The waiter then leaves the others alone for a while.
 */
#include <linux/jiffies.h>
#include <linux/sched.h>
#include <linux/wait_bit.h>

#include "evict.h"
#include "grow.h"
#include "pending.h"
#include "savings.h"
#include "sums.h"

/* Most waits are over sooner than this, and then disturb nobody. */
#define SAVE_AFTER	DIV_ROUND_UP(HZ, 50)

/* The longer a waiter has waited, the longer it waits for a free, and the longer it rests. */
#define PATIENCE_SHARE	4
#define PATIENCE_MAX	HZ
#define REST_MAX	(16 * HZ)

/* Room that shrinks by less than this part of the request has as good as stood still. */
#define DROP_SHARE	16

static size_t room_in(struct kalloc_arena *arena)
{
	return atomic_long_read(&arena->waiters.savings.bytes) + arena_headroom(arena) +
	       heap_sums(arena).free_bytes;
}

static unsigned long patience(const struct kalloc_saver *saver)
{
	return clamp_t(unsigned long, (jiffies - saver->since) / PATIENCE_SHARE, SAVE_AFTER,
		       PATIENCE_MAX);
}

static void next_round(struct kalloc_savings *savings)
{
	/* Pairs with the acquire in savings_round(). */
	smp_store_release(&savings->round, savings->round + 1);
	smp_mb(); /* Pairs with the barrier of a sleeper in kalloc_savings_await(). */
	wake_up_var(&savings->round);
}

void kalloc_saver_init(struct kalloc_saver *saver, struct kalloc_arena *arena)
{
	*saver = (struct kalloc_saver){
		.since = jiffies,
		.not_before = jiffies + SAVE_AFTER,
		.allocs = heap_sums(arena).allocs,
		.failures = atomic64_read(&arena->failures),
	};
}

/* The first waiter has found no block. Start to save if others have found theirs. */
void kalloc_savings_consider(struct kalloc_saver *saver, const struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_savings *savings = &arena->waiters.savings;
	u64 allocs;

	if (time_before(jiffies, saver->not_before))
		return;
	allocs = heap_sums(arena).allocs;
	if (allocs == saver->allocs)
		return;
	saver->allocs = allocs;
	saver->room = room_in(arena);
	saver->check_at = jiffies + patience(saver);

	/* Room that has not been enough was in pieces. */
	saver->goal = max_t(size_t, req->size, 2 * saver->goal);
	while (saver->goal <= saver->room)
		saver->goal *= 2;

	/* Callers that fill the arena until they are refused free nothing while they sleep. */
	WRITE_ONCE(savings->refuses,
		   !arena->reclaim && atomic64_read(&arena->failures) != saver->failures);
	next_round(savings);
	WRITE_ONCE(savings->on, true);
}

/* Whether the goal is reached, or there is no more hope of that. */
bool kalloc_savings_are_due(struct kalloc_saver *saver, const struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	size_t room = room_in(arena), before;

	do {
		if (room >= saver->goal)
			return true;
		before = room;
		if (kalloc_evict(arena, saver->goal - room))
			room = room_in(arena);
	} while (room > before);

	if (time_before(jiffies, saver->check_at))
		return false;
	/* Others may take what was free, and only then begin to give way. */
	if (room > saver->room || saver->room - room > req->size / DROP_SHARE) {
		saver->room = room;
		saver->check_at = jiffies + patience(saver);
		return false;
	}
	saver->not_before = jiffies + min_t(unsigned long, jiffies - saver->since, REST_MAX);
	saver->failures = atomic64_read(&arena->failures);
	saver->goal = 0;
	return true;
}

/* Let the frees be carried out, for @req alone until kalloc_savings_end(). */
void kalloc_savings_spend(const struct kalloc_request *req)
{
	struct kalloc_savings *savings = &req->arena->waiters.savings;

	WRITE_ONCE(savings->only, req);
	/* Whoever sees a free carried out also sees the bar. */
	smp_store_release(&savings->on, false);
}

void kalloc_savings_end(struct kalloc_arena *arena)
{
	struct kalloc_savings *savings = &arena->waiters.savings;

	WRITE_ONCE(savings->on, false);
	WRITE_ONCE(savings->only, NULL);
	atomic_long_set(&savings->bytes, 0);
	next_round(savings);
	if (frees_are_put_off(arena))
		irq_work_queue(&arena->pool.kick);
}

/* Any context. Putting the free off leads to the kick, and that wakes the waiter. */
void kalloc_savings_add(struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_pool *pool = chunk->pool;

	preempt_disable();
	atomic_long_add(pool->ops->usable(pool, chunk, p), &arena_of(pool)->waiters.savings.bytes);
	preempt_enable();
	kalloc_put_off(chunk, p);
}

/*
 * A call that may block has found no block, in a search that began in @round. Returns
 * whether it should search again, which may be after sleeping for part of *@timeout.
 */
bool kalloc_savings_await(struct kalloc_arena *arena, unsigned int round, long *timeout)
{
	struct kalloc_savings *savings = &arena->waiters.savings;
	unsigned int now = savings_round(arena);

	if (READ_ONCE(arena->waiters.first) == current || --*timeout <= 0)
		return false;
	if (!savings_are_in_the_way(arena))
		return savings_round(arena) != round;
	if (READ_ONCE(savings->refuses))
		return false;
	*timeout = wait_var_event_timeout(&savings->round, savings_round(arena) != now, *timeout);
	return true;
}
