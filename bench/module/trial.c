// SPDX-License-Identifier: GPL-2.0
/*
 * The calling task plays a trial at real-time priority, so that the arena's worker
 * runs only when the task rests, where the watch can see it. For several CPUs the
 * one task goes round them, because an emulator's clock counts the instructions of
 * every CPU that is busy.
 */
#include <linux/cpumask.h>
#include <linux/delay.h>
#include <linux/irqflags.h>
#include <linux/jiffies.h>
#include <linux/ktime.h>
#include <linux/sched.h>
#include <linux/sched/stat.h>

#include <trace/events/power.h>

#include "trial.h"

#define TURN_CALLS	509	/* on one CPU; a prime, so that no loop falls into step with it */
#define REST_US		50
#define MAX_RESTS	20000
#define TICK_MARGIN_US	100

/* How often a CPU has gone idle or woken, and those that are awake. */
static atomic_t idle_changes;
static struct cpumask awake;

static void on_idle(void *unused, unsigned int state, unsigned int cpu)
{
	if (state == (unsigned int)PWR_EVENT_EXIT)
		cpumask_set_cpu(cpu, &awake);
	else
		cpumask_clear_cpu(cpu, &awake);
	atomic_inc(&idle_changes);
}

/*
 * The emulator turns to the other CPUs at each tick, even in the middle of a call. So
 * sleep through a tick that is near. Ticks fall on multiples of their period.
 */
static void avoid_tick(struct trial *t)
{
	u64 tick = div_u64(ktime_get_ns() + TICK_MARGIN_US * NSEC_PER_USEC, TICK_NSEC);

	if (tick != t->tick)
		usleep_range(4 * TICK_MARGIN_US, 5 * TICK_MARGIN_US);
	t->tick = tick;
}

/* Once the other CPUs are idle, none can have a turn without on_idle() seeing it. */
static u64 start_clock(struct trial *t)
{
	if (num_online_cpus() > 1)
		avoid_tick(t);
	for (;;) {
		local_irq_disable();
		t->idle_changes = atomic_read(&idle_changes);
		if (cpumask_any_but(&awake, smp_processor_id()) >= nr_cpu_ids)
			return ktime_get_ns();
		local_irq_enable();
		cpu_relax();
	}
}

/* Returns 0 if another CPU has had a turn, whose instructions the clock has counted too. */
static u64 stop_clock(struct trial *t, u64 start)
{
	u64 ns = ktime_get_ns() - start;

	if (t->idle_changes != atomic_read(&idle_changes)) {
		t->untimed++;
		ns = 0;
	}
	local_irq_enable();
	return ns;
}

static void move_to_cpu(unsigned int index)
{
	set_cpus_allowed_ptr(current, cpumask_of(cpumask_nth(index, cpu_online_mask)));
}

/* Sleeps until this CPU has nothing else to run. */
void trial_rest(void)
{
	unsigned int i;

	for (i = 0; i < MAX_RESTS && !single_task_running(); i++)
		fsleep(REST_US);
}

static void end_turn(struct trial *t)
{
	if (!single_task_running()) {
		watch_start(&t->watch, "the worker");
		trial_rest();
		watch_stop(&t->watch);
	}
	move_to_cpu(div_u64(t->calls, TURN_CALLS) % t->args->threads);
	/* The emulator runs the other CPUs while this one sleeps, and so finds them idle later. */
	if (num_online_cpus() > 1)
		fsleep(REST_US);
}

static void count_call(struct trial *t, const char *call, size_t size, u64 ns)
{
	ns -= min(ns, t->clock_ns);
	if (ns > t->worst.ns) {
		t->worst.ns = ns;
		t->worst.call = call;
		t->worst.size = size;
		t->worst.step = t->step;
	}
	if (!(++t->calls % TURN_CALLS))
		end_turn(t);
}

/* An @align of 0 asks for none. */
void *trial_alloc(struct trial *t, size_t size, size_t align)
{
	struct kalloc_arena *arena = t->peer.arena;
	u64 start = start_clock(t);
	void *p = align ? kalloc_aligned(arena, size, align, t->gfp) : kalloc(arena, size, t->gfp);
	u64 ns = stop_clock(t, start);

	t->refused += !p;
	count_call(t, !p ? "refused alloc" : align ? "aligned alloc" : "alloc", size, ns);
	return p;
}

/* Copying is left out of the time, as it is left out of the bound. */
void *trial_realloc(struct trial *t, const struct block *block, size_t size)
{
	size_t kept = min(kalloc_usable_size(block->p), size);
	u64 start = start_clock(t);
	void *p = kalloc_realloc(t->peer.arena, block->p, size, t->gfp);
	u64 ns = stop_clock(t, start);

	if (p && p != block->p) {
		start = start_clock(t);
		memcpy(t->scratch, p, kept);
		ns -= min(ns, stop_clock(t, start) - t->clock_ns);
	}
	t->refused += !p;
	count_call(t, p ? "realloc" : "refused realloc", size, ns);
	return p;
}

void trial_free(struct trial *t, const struct block *block)
{
	u64 start = start_clock(t);

	kalloc_free(block->p);
	count_call(t, "free", block->size, stop_clock(t, start));
}

/* Takes a random block off the list of live ones, which must not be empty. */
struct block trial_take(struct trial *t)
{
	struct block *chosen = &t->blocks[prandom_u32_state(&t->rnd) % t->nr_blocks];
	struct block block = *chosen;

	*chosen = t->blocks[--t->nr_blocks];
	return block;
}

/* Makes the arena, with room to list @args->blocks. Needs trial_end() even on failure. */
int trial_begin(struct trial *t, const struct args *args)
{
	*t = (struct trial){
		.args = args,
		.peer.kind = PEER_KALLOC,
		.peer.config = { .reserve = args->reserve, .limit = args->limit },
		.gfp = GFP_ATOMIC | __GFP_NOWARN,
		.blocks = kvmalloc_array(args->blocks, sizeof(*t->blocks), GFP_KERNEL),
		.scratch = kvmalloc(TRIAL_REALLOC_MAX, GFP_KERNEL),
	};
	cpumask_clear(&awake);
	t->sees_idle = num_online_cpus() > 1 && !register_trace_cpu_idle(on_idle, NULL);
	t->clock_ns = stop_clock(t, start_clock(t));
	prandom_seed_state(&t->rnd, 1);
	sched_set_fifo_low(current);
	move_to_cpu(0);
	if (!t->blocks || !t->scratch)
		return -ENOMEM;
	return watch_create(&t->watch) ?: peer_create(&t->peer);
}

void trial_end(struct trial *t)
{
	if (t->sees_idle) {
		unregister_trace_cpu_idle(on_idle, NULL);
		tracepoint_synchronize_unregister();
	}
	peer_destroy(&t->peer);
	watch_destroy(&t->watch);
	kvfree(t->blocks);
	kvfree(t->scratch);
	set_cpus_allowed_ptr(current, cpu_possible_mask);
	sched_set_normal(current, 0);
}
