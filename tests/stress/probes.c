// SPDX-License-Identifier: GPL-2.0
/* Calls from inside tracers: under the scheduler's locks, and from within kalloc's own locking. */
#include <linux/kprobes.h>
#include <linux/percpu.h>
#include <linux/tracepoint.h>

#include <asm/ibt.h>
#include <asm/insn.h>
#include <asm/text-patching.h>

#include "stress.h"

/* One hit in so many makes calls, or the probes would leave no time for anything else. */
#define HITS_PER_SWITCH		4
#define HITS_PER_KPROBE		256

struct tracer {
	struct caller on_switch, on_lock;
	bool in_lock, in_bad_call;
};

static DEFINE_PER_CPU(struct tracer, tracers);

static void on_locking(void)
{
	struct tracer *tracer;
	enum context outer;
	bool inside = false;

	guard(preempt)();
	tracer = this_cpu_ptr(&tracers);
	for (outer = TASK; outer < KPROBE; outer++)
		inside |= stress_in_call(outer, false);
	if (!inside || this_cpu_xchg(tracers.in_lock, true))
		return;
	if (prandom_u32_state(&tracer->on_lock.random) % HITS_PER_KPROBE == 0) {
		for (outer = TASK; outer < KPROBE; outer++)
			if (stress_in_call(outer, false))
				atomic64_inc(&stress.interruptions[KPROBE][outer]);
		stress_burst(&tracer->on_lock);
	}
	this_cpu_write(tracers.in_lock, false);
}

static int on_kprobe(struct kprobe *probe, struct pt_regs *regs)
{
	on_locking();
	return 0;
}

static void on_contention_end(void *unused, void *lock, int ret)
{
	on_locking();
}

static void on_switch(void *unused, bool preempt, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	struct tracer *tracer = this_cpu_ptr(&tracers);
	size_t too_large = KALLOC_MAX_SIZE + 1;

	if (prandom_u32_state(&tracer->on_switch.random) % HITS_PER_SWITCH)
		return;
	stress_burst(&tracer->on_switch);

	/* Both calls are to be logged, but not from here. */
	OPTIMIZER_HIDE_VAR(too_large);
	WRITE_ONCE(tracer->in_bad_call, true);
	kalloc_free(kalloc(kalloc_default_arena(), too_large, GFP_ATOMIC) ?: next);
	WRITE_ONCE(tracer->in_bad_call, false);
	atomic64_inc(&stress.bad_calls);
}

/* printk() deadlocks there only if the console is contended, so any line at all is counted. */
static void on_console(void *unused, const char *text, size_t len)
{
	if (this_cpu_read(tracers.in_bad_call) && str_has_prefix(text, "kalloc: "))
		atomic64_inc(&stress.early_lines);
}

/* These tracepoints are not exported, so they are found by name. */
static struct hook {
	const char *name;
	void *probe;
	struct tracepoint *attached;
} hooks[] = {
	{ "console", on_console },
	{ "sched_switch", on_switch },
	{ "contention_end", on_contention_end },
};

/*
 * A kprobe on a function's ftrace call has no instruction to step. If QEMU then runs a stale
 * int3 there (see tests/guest/stale-int3.c), the kernel jumps to address 0.
 */
#define PAST_FTRACE	(ENDBR_INSN_SIZE + IS_ENABLED(CONFIG_FUNCTION_TRACER) * CALL_INSN_SIZE)

/* Before a heap's lock is taken, with the cache entered; while it is held; and as it is dropped. */
static const struct {
	const char *function;
	unsigned int offset;
} sites[] = {
	{ "kalloc_heap_lock" },
	{ "kalloc_heap_unlock" },
	{ "_raw_spin_unlock", PAST_FTRACE },
};

static struct kprobe kprobes[ARRAY_SIZE(sites)];
static unsigned int nr_kprobes;

static void attach(struct tracepoint *tracepoint, void *arg)
{
	struct hook *hook = arg;

	if (!strcmp(tracepoint->name, hook->name) &&
	    !tracepoint_probe_register(tracepoint, hook->probe, NULL))
		hook->attached = tracepoint;
}

/* On the first instruction from @offset that takes one. A static call or branch does not. */
static int plant(struct kprobe *probe, const char *function, unsigned int offset)
{
	unsigned int last = offset + 2 * MAX_INSN_SIZE;
	int err;

	do {
		*probe = (struct kprobe){
			.symbol_name = function,
			.offset = offset,
			.pre_handler = on_kprobe,
		};
		err = register_kprobe(probe);
	} while (err && offset++ < last);
	return err;
}

int stress_probes_start(u64 seed)
{
	unsigned int cpu, i;
	int err = 0;

	for_each_possible_cpu(cpu) {
		struct tracer *tracer = per_cpu_ptr(&tracers, cpu);

		stress_caller_init(&tracer->on_switch, SWITCH, seed * nr_cpu_ids + cpu);
		stress_caller_init(&tracer->on_lock, KPROBE, seed * nr_cpu_ids + cpu);
	}
	for (i = 0; !err && i < ARRAY_SIZE(hooks); i++) {
		for_each_kernel_tracepoint(attach, &hooks[i]);
		err = hooks[i].attached ? 0 : -ENOENT;
	}
	while (!err && stress_context_exists(KPROBE) && nr_kprobes < ARRAY_SIZE(kprobes)) {
		err = plant(&kprobes[nr_kprobes], sites[nr_kprobes].function,
			    sites[nr_kprobes].offset);
		nr_kprobes += !err;
	}
	if (err)
		stress_probes_stop();
	return err;
}

void stress_probes_stop(void)
{
	struct hook *hook;

	while (nr_kprobes)
		unregister_kprobe(&kprobes[--nr_kprobes]);
	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		if (hook->attached)
			tracepoint_probe_unregister(hook->attached, hook->probe, NULL);
		hook->attached = NULL;
	}
	tracepoint_synchronize_unregister();
}
