// SPDX-License-Identifier: GPL-2.0
/*
 * Waiters sleep in a queue, and only the first one looks for a block. The caches stay
 * closed while there is one, so every free goes to a heap and then wakes it. No fast
 * path knows of any of this.
 *
 * A waiter further back may hold a block that one ahead of it needs. So once a waiter
 * is overdue, those who ask for less may pass it. savings.c keeps them, and callers who
 * do not queue at all, from starving it.
 */
#include <linux/export.h>
#include <linux/hardirq.h>
#include <linux/jiffies.h>
#include <linux/sched.h>
#include <linux/wait_bit.h>

#include "../cache/drain.h"
#include "evict.h"
#include "failure.h"
#include "grow.h"
#include "savings.h"
#include "sums.h"
#include "virtual.h"
#include "wait.h"
#include "worker.h"

#define OVERDUE		HZ

/* Nothing announces that the page allocator has pages again, or the owner something to drop. */
#define RETRY_SOON	DIV_ROUND_UP(HZ, 10)

/* Nor that the cache of a CPU that has gone offline is back. */
#define RETRY_ANYWAY	(5 * HZ)

/**
 * struct waiter - one call of kalloc_wait() in the queue; times are in jiffies
 * @link: in the queue
 * @task: the caller
 * @req: what it wants
 * @since: when it came
 * @retry_at: when it looks again as the first, even with no news
 * @leads: it knows that it is the first, and has set up @saver
 * @invited: it may pass those ahead of it, and should look
 * @err: why the arena did not grow when it last looked; -EAGAIN until its first turn
 * @hopeless: no free can help it
 * @saver: see savings.c
 */
struct waiter {
	struct list_head link;
	struct task_struct *task;
	struct kalloc_request *req;
	unsigned long since, retry_at;
	bool leads;
	atomic_t invited;
	int err;
	bool hopeless;
	struct kalloc_saver saver;
};

void kalloc_waiters_init(struct kalloc_waiters *waiters)
{
	mutex_init(&waiters->mutex);
	INIT_LIST_HEAD(&waiters->queue);
	INIT_LIST_HEAD(&waiters->evictors);
}

/* Not for under the scheduler's locks. RCU keeps a task that has stopped waiting from going. */
void kalloc_waiters_kick(struct kalloc_waiters *waiters)
{
	struct task_struct *first;

	rcu_read_lock();
	first = READ_ONCE(waiters->first);
	if (first) {
		atomic_xchg(&waiters->news, 1);
		wake_up_process(first);
	}
	rcu_read_unlock();
}

/* The scheduler's locks are held with IRQs off, so with IRQs on this needs no irq_work. */
void kalloc_wake_first(struct kalloc_arena *arena)
{
	/* Pairs with the exchange in has_turn(): the waiter sees the room, or is woken again. */
	if (atomic_xchg(&arena->waiters.news, 1))
		return;
	if (irqs_disabled() || in_nmi())
		irq_work_queue(&arena->pool.kick);
	else
		kalloc_waiters_kick(&arena->waiters);
}

static void stop_looking(struct kalloc_waiters *waiters)
{
	if (!atomic_dec_return(&waiters->looking) && atomic_read(&waiters->halts))
		wake_up_var(&waiters->looking);
}

static bool start_looking(struct kalloc_waiters *waiters)
{
	/* Pairs with the increment in kalloc_waiters_halt(): one of the two sees the other. */
	atomic_inc_return(&waiters->looking);
	if (likely(!atomic_read_acquire(&waiters->halts)))
		return true;
	stop_looking(waiters);
	return false;
}

void kalloc_waiters_halt(struct kalloc_arena *arena)
{
	struct kalloc_waiters *waiters = &arena->waiters;

	atomic_inc_return(&waiters->halts);
	wait_var_event(&waiters->looking, !atomic_read_acquire(&waiters->looking));
}

void kalloc_waiters_go_on(struct kalloc_arena *arena)
{
	atomic_dec_return(&arena->waiters.halts);
	kalloc_waiters_kick(&arena->waiters);
}

/* Wake each waiter that asks for less than all who are ahead of it, if those are all overdue. */
static void invite(struct kalloc_waiters *waiters)
{
	struct waiter *waiter;
	size_t least = 0;

	lockdep_assert_held(&waiters->mutex);
	list_for_each_entry(waiter, &waiters->queue, link) {
		if (waiter->req->size < least) {
			atomic_set(&waiter->invited, 1);
			wake_up_process(waiter->task);
		}
		if (time_before(jiffies, waiter->since + OVERDUE))
			break;
		least = min_not_zero(least, (size_t)waiter->req->size);
	}
}

/* A free that this does not wait for finds that there is a waiter, with no barrier of its own. */
static void await_calls_under_way(struct kalloc_pool *pool)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap;
	unsigned int i;

	for_each_heap(heap, i, pool) {
		kalloc_heap_enter(heap, &call);
		kalloc_heap_unlock(heap);
	}
}

static void join(struct kalloc_arena *arena, struct waiter *self)
{
	struct kalloc_waiters *waiters = &arena->waiters;

	mutex_lock(&waiters->mutex);
	list_add_tail(&self->link, &waiters->queue);
	if (waiters->first) {
		invite(waiters);
	} else {
		WRITE_ONCE(waiters->first, current);
		kalloc_caches_pause(&arena->caches);
		await_calls_under_way(&arena->pool);
	}
	mutex_unlock(&waiters->mutex);
}

static void leave(struct kalloc_arena *arena, struct waiter *self)
{
	struct kalloc_waiters *waiters = &arena->waiters;

	if (self->leads && is_saving(arena))
		kalloc_savings_end(arena);
	mutex_lock(&waiters->mutex);
	list_del(&self->link);
	if (list_empty(&waiters->queue)) {
		WRITE_ONCE(waiters->first, NULL);
		kalloc_caches_resume(&arena->caches);
	} else {
		WRITE_ONCE(waiters->first,
			   list_first_entry(&waiters->queue, typeof(*self), link)->task);
		kalloc_waiters_kick(waiters);
	}
	mutex_unlock(&waiters->mutex);
}

static bool is_first(const struct waiter *self)
{
	return READ_ONCE(self->req->arena->waiters.first) == self->task;
}

/* What a waiter sleeps on. */
static bool is_called(struct waiter *self)
{
	if (!is_first(self))
		return atomic_read(&self->invited);
	return !self->leads || atomic_read(&self->req->arena->waiters.news);
}

/* Answer the call. Returns whether to look for a block. */
static bool has_turn(struct waiter *self)
{
	struct kalloc_arena *arena = self->req->arena;
	bool news;

	if (!is_first(self))
		return atomic_xchg(&self->invited, 0);
	news = atomic_xchg(&arena->waiters.news, 0) || !self->leads;
	if (!self->leads)
		kalloc_saver_init(&self->saver, arena);
	self->leads = true;
	return news || is_saving(arena) || !time_before(jiffies, self->retry_at);
}

/* If not even an empty arena has served the request, then no free can make it. */
static struct kalloc_grant search_if_empty(struct waiter *self)
{
	struct kalloc_arena *arena = self->req->arena;
	struct kalloc_heap_sums before = heap_sums(arena), after;
	struct kalloc_grant grant;

	if (before.used_bytes)
		return NO_GRANT;
	/* The counters are read without the locks, and change before or after the lists do. */
	await_calls_under_way(&arena->pool);
	grant = kalloc_search(self->req, &self->err);
	await_calls_under_way(&arena->pool);
	after = heap_sums(arena);
	self->hopeless = self->err != -ENOMEM && after.allocs == before.allocs && !after.used_bytes;
	return grant;
}

static struct kalloc_grant look_as_first(struct waiter *self)
{
	struct kalloc_request *req = self->req;
	struct kalloc_arena *arena = req->arena;
	struct kalloc_grant grant;

	if (is_saving(arena)) {
		if (!kalloc_savings_are_due(&self->saver, req))
			return NO_GRANT;
		kalloc_savings_spend(req);
		grant = kalloc_search(req, &self->err);
		kalloc_savings_end(arena);
	} else {
		grant = kalloc_take_afresh(req);
		if (!grant.p)
			grant = kalloc_search_and_evict(req, &self->err);
	}
	if (!grant.p)
		grant = search_if_empty(self);
	if (grant.p)
		return grant;
	self->hopeless |= !kalloc_could_serve(req);
	self->retry_at = jiffies + (self->err == -ENOMEM || arena->reclaim || req->maps ?
				    RETRY_SOON : RETRY_ANYWAY);
	/* A mapping that falls short frees what it has gathered, which must not pass for news. */
	if (req->maps)
		atomic_set(&arena->waiters.news, 0);
	kalloc_savings_consider(&self->saver, req);
	return NO_GRANT;
}

/* A reset may follow at once, so the block is made ready before this lets one begin. */
static void *look(struct waiter *self)
{
	struct kalloc_request *req = self->req;
	struct kalloc_waiters *waiters = &req->arena->waiters;
	struct kalloc_grant grant;

	if (!start_looking(waiters)) {
		self->retry_at = jiffies + RETRY_ANYWAY;
		self->saver.check_at = jiffies + RETRY_SOON;
		return NULL;
	}
	grant = self->leads ? look_as_first(self) : kalloc_search(req, &self->err);
	if (grant.p)
		kalloc_deliver(req, grant);
	stop_looking(waiters);
	return grant.p;
}

static long nap_for(const struct waiter *self)
{
	if (!self->leads)
		return RETRY_ANYWAY;
	return clamp_t(long, (is_saving(self->req->arena) ? self->saver.check_at : self->retry_at) -
			     jiffies, 1, OVERDUE);
}

void *kalloc_wait_in_queue(struct kalloc_request *req, long timeout)
{
	struct waiter self = { .task = current, .req = req, .since = jiffies, .err = -EAGAIN };
	struct kalloc_arena *arena = req->arena;
	void *p;

	if (!kalloc_could_serve(req)) {
		kalloc_give_up(req, 0);
		return NULL;
	}
	timeout = max(timeout, 0L);
	/* Those behind may be the ones that write pages back, so growth must not wait for that. */
	req->gfp &= ~(__GFP_IO | __GFP_FS);
	join(arena, &self);
	for (;;) {
		unsigned long waited;

		p = has_turn(&self) ? look(&self) : NULL;
		waited = jiffies - self.since;
		if (p || self.hopeless || waited >= timeout)
			break;
		if (self.leads && waited >= OVERDUE) {
			mutex_lock(&arena->waiters.mutex);
			invite(&arena->waiters);
			mutex_unlock(&arena->waiters.mutex);
		}
		set_current_state(TASK_UNINTERRUPTIBLE);
		if (!is_called(&self))
			schedule_timeout(min_t(long, nap_for(&self), timeout - waited));
		__set_current_state(TASK_RUNNING);
		cond_resched();
	}
	leave(arena, &self);
	if (!p)
		kalloc_give_up(req, self.err);
	return p;
}

/* Only the first waiter runs the reclaim function, but any may enter the kernel's reclaim. */
static bool would_wait_for_itself(struct kalloc_arena *arena)
{
	return READ_ONCE(arena->waiters.first) == current || kalloc_is_evicting(arena);
}

/* A look would open this CPU's cache, only for the wait to have to close it again. */
static bool looks_full(const struct kalloc_request *req)
{
	struct kalloc_arena *arena = req->arena;
	struct kalloc_heap *heap;
	unsigned int i;

	if (!arena->caches.cpu || req->size > CLASS_MAX || kalloc_caches_may_hold(&arena->caches))
		return false;
	for_each_heap(heap, i, &arena->pool)
		if (slab_may_serve(heap, req->size))
			return false;
	return true;
}

static noinline void *wait_slowly(struct kalloc_arena *arena, size_t size, gfp_t gfp, long timeout,
				  unsigned long caller)
{
	struct kalloc_grant grant = NO_GRANT;
	struct kalloc_request req;
	int err = 0;

	if (unlikely(!size || !gfpflags_allow_blocking(gfp) || would_wait_for_itself(arena)))
		return kalloc_alloc_slowly(arena, size, 1, gfp, caller);
	if (!admit(arena, size, 1, gfp, caller))
		return NULL;
	if (may_map(arena, size, 1))
		return kalloc_virtual_wait(arena, size, gfp, timeout, caller);
	req = make_request(arena, size, 1, gfp, caller);

	/* An arena that has the block, or may grow, is no reason to close the caches. */
	if (!READ_ONCE(arena->waiters.first)) {
		if (!looks_full(&req))
			grant = kalloc_take_first(&req);
		if (!grant.p && kalloc_may_grow_for(&req))
			grant = kalloc_search(&req, &err);
	}
	if (grant.p) {
		kalloc_plan_ahead(&req, grant.p);
		return kalloc_deliver(&req, grant);
	}
	return kalloc_wait_in_queue(&req, timeout);
}

static noinline void *wait_other(struct kalloc_arena *arena, size_t size, gfp_t gfp, long timeout,
				 unsigned long caller)
{
	void *p;

	if (allocate_cached(arena, size, 1, gfp, false, &p))
		return p;
	return wait_slowly(arena, size, gfp, timeout, caller);
}

void *kalloc_wait(struct kalloc_arena *arena, size_t size, gfp_t gfp, long timeout)
{
	void *p;

	if (likely(allocate_cached(arena, size, 1, gfp, true, &p)))
		return p;
	return wait_other(arena, size, gfp, timeout, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_wait);
