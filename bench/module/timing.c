// SPDX-License-Identifier: GPL-2.0
/*
 * The "time" command: plays a workload on one or more CPUs, once to warm up and
 * then several times against the clock, and does the same with no allocator.
 */
#include <linux/cpumask.h>
#include <linux/delay.h>
#include <linux/ktime.h>
#include <linux/workqueue.h>

#include "loop.h"

#define SETTLE_MS	50	/* for work that the last command left to other threads */

struct thread {
	struct work_struct work;
	struct player player;
	u32 end;
	int err;
};

struct timing {
	const struct args *args;
	const struct trace *trace;
	struct peer peer;
	struct thread *threads, *threads_end;
	u64 best_ns;			/* of a pass, summed over the threads */
	u64 worst_ns;			/* of any one slice */
	u64 locks;			/* over all the timed passes */
	struct kalloc_stats stats;	/* as the last pass left the arena */
};

static void thread_work(struct work_struct *work)
{
	struct thread *th = container_of(work, struct thread, work);

	th->err = player_run(&th->player, th->end);
}

/* Plays up to @end on all threads, thread i on CPU i + @shift. */
static int run_threads(struct timing *t, u32 end, unsigned int shift)
{
	struct thread *th;

	for (th = t->threads; th < t->threads_end; th++) {
		th->end = end;
		schedule_work_on(cpumask_nth((th - t->threads + shift) % num_online_cpus(),
					     cpu_online_mask), &th->work);
		if (t->args->turn)
			flush_work(&th->work);
	}
	for (th = t->threads; th < t->threads_end; th++)
		flush_work(&th->work);
	for (th = t->threads; th < t->threads_end; th++) {
		const struct trace_op *op = &t->trace->ops[th->player.pos];

		if (th->err == -ETIME)
			return reply_error(th->err, "out of time");
		if (th->err)
			return reply_error(th->err, "line %u: no memory for %u bytes",
					   op->line, op->size);
	}
	return 0;
}

/*
 * With turn=, the threads play that many calls each, one after another. An emulator's
 * clock then counts no other CPU's instructions against a call.
 */
static int run_phase(struct timing *t, u32 end, unsigned int shift)
{
	u32 pos = t->threads->player.pos;
	int err = 0;

	while (pos < end && !err) {
		pos += min_not_zero(t->args->turn, (size_t)(end - pos));
		err = run_threads(t, pos, shift);
	}
	return err;
}

/* With remote=1, each run of frees moves to the next CPU. */
static int run_trace(struct timing *t)
{
	const struct trace_op *ops = t->trace->ops;
	u32 pos = 0, end = t->trace->nr_ops;
	int err = 0;

	if (!t->args->remote)
		return run_phase(t, end, 0);
	while (pos < end && !err) {
		bool frees = ops[pos].type == TRACE_FREE;

		while (pos < end && (ops[pos].type == TRACE_FREE) == frees)
			pos++;
		err = run_phase(t, pos, frees);
	}
	return err;
}

static u64 lock_count(struct timing *t)
{
	if (t->peer.arena)
		kalloc_arena_stats(t->peer.arena, &t->stats);
	return t->stats.lock_acquisitions;
}

static int run_pass(struct timing *t, bool timed)
{
	u64 locks = lock_count(t), ns = 0;
	struct thread *th;
	int err;

	for (th = t->threads; th < t->threads_end; th++)
		th->player.ns = 0;
	err = run_trace(t);
	for (th = t->threads; th < t->threads_end; th++) {
		ns += th->player.ns;
		t->worst_ns = max(t->worst_ns, th->player.worst_ns);
	}
	if (timed) {
		t->best_ns = min(t->best_ns, ns);
		t->locks += lock_count(t) - locks;
	}
	for (th = t->threads; th < t->threads_end; th++)
		player_rewind(&th->player);
	return err;
}

/* One life of the allocator, with @passes timed passes in it. */
static int run_life(struct timing *t, bool warm_up, size_t passes)
{
	int err = peer_create(&t->peer);

	if (!err && warm_up)
		err = run_pass(t, false);
	while (!err && passes--)
		err = run_pass(t, true);
	peer_destroy(&t->peer);
	return err;
}

static int measure(struct timing *t)
{
	const struct args *args = t->args;
	size_t lives = args->cold ? args->passes : 1;
	struct thread *th;
	int err = 0;

	t->best_ns = U64_MAX;
	t->threads = kcalloc(args->threads, sizeof(*t->threads), GFP_KERNEL);
	if (!t->threads)
		return -ENOMEM;
	t->threads_end = t->threads + args->threads;
	for (th = t->threads; th < t->threads_end; th++) {
		INIT_WORK(&th->work, thread_work);
		err = err ?: player_init(&th->player, &t->peer, t->trace);
		th->player.singly = args->worst;
		if (args->budget_ms)
			th->player.deadline = ktime_get_ns() + (u64)args->budget_ms * NSEC_PER_MSEC;
	}
	while (!err && lives--)
		err = run_life(t, !args->cold, args->cold ? 1 : args->passes);
	for (th = t->threads; th < t->threads_end; th++)
		player_release(&th->player);
	kfree(t->threads);
	return err;
}

static int time_workload(const struct args *args, const struct trace *trace)
{
	struct timing real = { .args = args, .trace = trace }, idle = real;
	int err = peer_choose(&real.peer, args, trace);

	if (err)
		return err;
	if (is_handoff(args))
		return reply_error(-EINVAL, "pattern=handoff is for the race command");
	if (args->worst && real.peer.call != CALL_ATOMIC)
		return reply_error(-EINVAL, "worst=1 turns IRQs off, so it needs call=atomic");
	idle.peer = (struct peer){ .kind = PEER_NONE, .call = real.peer.call };
	msleep(SETTLE_MS);
	err = measure(&real) ?: measure(&idle);
	if (err)
		return err;

	reply_field("ops", (u64)trace->nr_ops * blocks_per_op(real.peer.call) * args->threads);
	reply_field("passes", args->passes);
	reply_field("ns", real.best_ns);
	reply_field("loop_ns", idle.best_ns);
	if (args->worst)
		reply_field("worst_ns", real.worst_ns);
	if (real.peer.kind == PEER_KALLOC) {
		reply_field("lock_acquisitions", real.locks);
		reply_field("reserved_bytes", real.stats.reserved_bytes);
		reply_field("metadata_bytes", real.stats.metadata_bytes);
	}
	return 0;
}

int time_command(const struct args *args)
{
	return with_workload(args, time_workload);
}
