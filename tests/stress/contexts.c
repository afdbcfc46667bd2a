// SPDX-License-Identifier: GPL-2.0
/*
 * Getting into each context. There is a thread for each CPU, and all interrupts
 * are one-shots that go back to a thread, so their rate follows the machine's
 * speed and the slowest kernel is not swamped.
 */
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/io.h>
#include <linux/kthread.h>
#include <linux/smp.h>

#include <asm/apic.h>
/* Quoted, or checkpatch asks for <linux/nmi.h>, which lacks register_nmi_handler(). */
#include "asm/nmi.h"

#include "../../src/compat.h"
#include "stress.h"

#define BURSTS_PER_INTERRUPT	3
#define MAX_DELAY_NS		(200 * NSEC_PER_USEC)

/* QEMU's "-device ib700 -watchdog-action inject-nmi" gives a lone CPU an NMI from outside. */
#define IB700_START_PORT	0x443
#define IB700_NO_DELAY		0xf

struct station {
	struct caller callers[NR_CONTEXTS];
	struct task_struct *thread;
	raw_spinlock_t lock;
	struct hrtimer soft, hard;
	call_single_data_t ipi;
	atomic_t ipi_due, nmi_due;
};

static DEFINE_PER_CPU(struct station, stations);

static bool lone_cpu(void)
{
	return num_possible_cpus() == 1;
}

bool stress_context_exists(enum context context)
{
	if (context == KPROBE)
		return IS_ENABLED(CONFIG_KPROBES);
	return context != IPI || !lone_cpu();
}

bool stress_can_interrupt(enum context inner, enum context outer)
{
	static const u8 level[NR_CONTEXTS] = {
		[SOFTIRQ] = 1, [TIMER] = 2, [IPI] = 2, [NMI] = 3, [KPROBE] = 3,
	};

	/* Whether a probe is hit in these is up to the scheduler and the kprobes code. */
	if (inner == SWITCH || outer == SWITCH)
		return false;
	if (IS_ENABLED(CONFIG_PREEMPT_RT) && inner == SOFTIRQ && outer == RAW_LOCK)
		return false;
	return level[inner] > level[outer] && stress_context_exists(inner) &&
	       stress_context_exists(outer);
}

static void start_timer(struct hrtimer *timer, enum hrtimer_mode mode, u32 random)
{
	if (!hrtimer_active(timer))
		hrtimer_start(timer, reciprocal_scale(random, MAX_DELAY_NS), mode);
}

/* NMIs do not queue, so a CPU is sent the next only when it has taken the last. */
static void signal_cpu(unsigned int cpu, enum context context)
{
	struct station *target = per_cpu_ptr(&stations, cpu);

	/* Keeps the CPU from going offline. */
	guard(preempt)();
	if (!cpu_online(cpu) || cpu == smp_processor_id())
		return;
	if (context == NMI && !atomic_xchg(&target->nmi_due, 1))
		apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
	if (context == IPI && !atomic_xchg(&target->ipi_due, 1))
		smp_call_function_single_async(cpu, &target->ipi);
}

/* Perhaps set off one interrupt that could land on a call made in context @from. */
static void set_off(struct station *station, enum context from)
{
	struct rnd_state *state = &station->callers[from].random;
	enum context context = prandom_u32_state(state) % KPROBE;
	u32 random = prandom_u32_state(state);

	if (!stress_can_interrupt(context, from))
		return;
	if (context == SOFTIRQ)
		start_timer(&station->soft, HRTIMER_MODE_REL_PINNED_SOFT, random);
	else if (context == TIMER)
		start_timer(&station->hard, HRTIMER_MODE_REL_PINNED_HARD, random);
	else if (!lone_cpu())
		signal_cpu(random % nr_cpu_ids, context);
	else if (!atomic_xchg(&station->nmi_due, 1))
		outb(IB700_NO_DELAY, IB700_START_PORT);
}

static void interrupt(struct station *station, enum context inner)
{
	/* On PREEMPT_RT a softirq is a thread. */
	bool preempts = IS_ENABLED(CONFIG_PREEMPT_RT) && inner == SOFTIRQ;
	enum context outer;
	unsigned int i;

	for (outer = TASK; outer < inner; outer++)
		if (stress_can_interrupt(inner, outer) && stress_in_call(outer, preempts))
			atomic64_inc(&stress.interruptions[inner][outer]);
	for (i = 0; i < BURSTS_PER_INTERRUPT; i++) {
		set_off(station, inner);
		stress_burst(&station->callers[inner]);
	}
}

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	struct station *station = this_cpu_ptr(&stations);

	if (!atomic_read(&station->nmi_due))
		return NMI_DONE;
	interrupt(station, NMI);
	atomic_set_release(&station->nmi_due, 0);
	return NMI_HANDLED;
}

static void on_ipi(void *arg)
{
	struct station *station = arg;

	interrupt(station, IPI);
	atomic_set_release(&station->ipi_due, 0);
}

static enum hrtimer_restart on_soft_timer(struct hrtimer *timer)
{
	interrupt(container_of(timer, struct station, soft), SOFTIRQ);
	return HRTIMER_NORESTART;
}

static enum hrtimer_restart on_hard_timer(struct hrtimer *timer)
{
	interrupt(container_of(timer, struct station, hard), TIMER);
	return HRTIMER_NORESTART;
}

static int work(void *arg)
{
	struct station *station = arg;

	invite_faults(true);
	while (!kthread_should_stop()) {
		set_off(station, TASK);
		stress_burst(&station->callers[TASK]);
		raw_spin_lock(&station->lock);
		stress_burst(&station->callers[RAW_LOCK]);
		raw_spin_unlock(&station->lock);
		cond_resched();
	}
	return 0;
}

void stress_caller_init(struct caller *caller, enum context context, u64 seed)
{
	*caller = (struct caller){ context };
	prandom_seed_state(&caller->random, seed * NR_CONTEXTS + context);
}

static void station_init(struct station *station, u64 seed)
{
	enum context context;

	*station = (struct station){};
	for (context = TASK; context < NR_CONTEXTS; context++)
		stress_caller_init(&station->callers[context], context, seed);
	raw_spin_lock_init(&station->lock);
	hrtimer_setup(&station->soft, on_soft_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	hrtimer_setup(&station->hard, on_hard_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	INIT_CSD(&station->ipi, on_ipi, station);
}

int stress_contexts_start(u64 seed)
{
	unsigned int cpu;
	int err;

	for_each_possible_cpu(cpu)
		station_init(per_cpu_ptr(&stations, cpu), seed * nr_cpu_ids + cpu);
	err = register_nmi_handler(NMI_LOCAL, on_nmi, 0, KBUILD_MODNAME);
	if (err)
		return err;

	/* The threads are not bound, so that they outlive their CPUs. */
	for_each_possible_cpu(cpu) {
		struct station *station = per_cpu_ptr(&stations, cpu);
		struct task_struct *thread = kthread_run(work, station, "kalloc_stress/%u", cpu);

		if (IS_ERR(thread)) {
			stress_contexts_stop();
			return PTR_ERR(thread);
		}
		/* Whatever disturbs the arenas from user space comes first. */
		set_user_nice(thread, 10);
		station->thread = thread;
	}
	return 0;
}

static void wait_until_taken(atomic_t *due)
{
	while (atomic_read_acquire(due))
		fsleep(USEC_PER_MSEC);
}

void stress_contexts_stop(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(stations, cpu).thread)
			kthread_stop(per_cpu(stations, cpu).thread);
	/* Each context sets off only those after it. */
	for_each_possible_cpu(cpu) {
		hrtimer_cancel(&per_cpu(stations, cpu).soft);
		hrtimer_cancel(&per_cpu(stations, cpu).hard);
	}
	for_each_possible_cpu(cpu)
		wait_until_taken(&per_cpu(stations, cpu).ipi_due);
	for_each_possible_cpu(cpu)
		wait_until_taken(&per_cpu(stations, cpu).nmi_due);
	/* Its grace period also sees the last handlers out. */
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
}
