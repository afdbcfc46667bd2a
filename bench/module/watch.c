// SPDX-License-Identifier: GPL-2.0
/*
 * A real-time thread sleeps on a hard hrtimer, over and over. It is late if IRQs
 * are off when the timer is due, and also if preemption is, which the timer's
 * handler alone would not notice.
 */
#include <linux/cpumask.h>
#include <linux/delay.h>
#include <linux/jiffies.h>
#include <linux/kallsyms.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/sched/task.h>
#include <linux/stacktrace.h>

#include "../../src/compat.h"	/* hrtimer_setup(), for kernels before 6.13 */
#include "command.h"
#include "watch.h"

/* In instructions. Going to sleep takes half of this, and the watched work gets the rest. */
#define SLEEP_NS	4000
/* The kernel's tick delays a wake-up too, but by less than this. */
#define TICK_NS_AT_MOST	100000
#define MAX_FRAMES	32
#define FLOOR_ROUNDS	1000
#define FLOOR_STEP_US	15

/* An emulator runs CPUs in turn, so another CPU's work would look like a delay. */
static bool watch_is_possible(void)
{
	return num_online_cpus() == 1 && preempt_model_preemptible();
}

/* Linux 6.1 does not export the function, and then no stack is seen. */
static unsigned int stack_of(struct task_struct *task, unsigned long *frames)
{
	unsigned int depth = 0;
#ifdef CONFIG_STACKTRACE
	typeof(stack_trace_save_tsk) *save = symbol_get(stack_trace_save_tsk);

	if (save) {
		depth = save(task, frames, MAX_FRAMES, 0);
		symbol_put(stack_trace_save_tsk);
	}
#endif
	return depth;
}

enum cause { KALLOC, SYMBOL_LOOKUP, KERNEL };

/*
 * The task was preempted just where its stretch ended. Two kinds do not count: softirqs,
 * which the "threadirqs" parameter moves to tasks of their own, and the page allocator's
 * batches under its own locks, which are as long whoever calls it. A third is shown apart:
 * to print a "%pS", Linux before 6.15 reads all of a module's symbols with preemption off.
 * For any other stretch, @place becomes the innermost function of kalloc's, or NULL.
 */
static enum cause cause_of(struct task_struct *task, void **place)
{
	unsigned long frames[MAX_FRAMES];
	unsigned int depth = stack_of(task, frames), i;
	char name[KSYM_SYMBOL_LEN];

	if (strstarts(task->comm, "ksoftirqd") || strstarts(task->comm, "ktimers"))
		return KERNEL;
	*place = NULL;
	for (i = 0; i < depth && !*place; i++) {
		sprint_symbol(name, frames[i]);
		if (strstr(name, "[kalloc]"))
			*place = (void *)frames[i];
		else if (strstarts(name, "module_address_lookup"))
			return SYMBOL_LOOKUP;
		else if (strstr(name, "_page") || strstr(name, "pcp"))
			return KERNEL;
	}
	return KALLOC;
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct watch *watch = container_of(timer, struct watch, timer);

	WRITE_ONCE(watch->culprit, get_task_struct(current));
	wake_up_process(watch->task);
	return HRTIMER_NORESTART;
}

/* Returns how late the thread woke, and leaves a reference to @watch->culprit. */
static u64 nap(struct watch *watch)
{
	ktime_t due = ktime_add_ns(ktime_get(), SLEEP_NS);

	watch->culprit = NULL;
	hrtimer_start(&watch->timer, due, HRTIMER_MODE_ABS_HARD);
	for (;;) {
		set_current_state(TASK_UNINTERRUPTIBLE);
		if (READ_ONCE(watch->culprit))
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
	return ktime_sub(ktime_get(), due);
}

static void sample(struct watch *watch)
{
	unsigned long tick = jiffies;
	u64 late = nap(watch);
	enum cause cause;
	void *place;

	if (!time_after(jiffies, tick) || late > TICK_NS_AT_MOST) {
		watch->least_ns = min_not_zero(watch->least_ns, late);
		cause = late > watch->most_ns ? cause_of(watch->culprit, &place) : KERNEL;
		if (cause == SYMBOL_LOOKUP) {
			watch->lookup_ns = max(watch->lookup_ns, late);
		} else if (cause == KALLOC) {
			watch->most_ns = late;
			watch->most_during = watch->doing;
			watch->most_place = place;
		}
	}
	put_task_struct(watch->culprit);
}

static int watch_main(void *watch)
{
	while (!kthread_should_stop()) {
		sample(watch);
		kthread_parkme();
	}
	return 0;
}

/*
 * The thread is made ahead of time because that sleeps, and work that is waiting
 * would run unseen. Where no watch is possible, there is none and nothing is seen.
 */
int watch_create(struct watch *watch)
{
	struct task_struct *task;

	*watch = (struct watch){};
	if (!watch_is_possible())
		return 0;
	task = kthread_create(watch_main, watch, KBUILD_MODNAME "/watch");
	if (IS_ERR(task))
		return PTR_ERR(task);
	watch->task = task;
	hrtimer_setup(&watch->timer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
	sched_set_fifo(task);
	return kthread_park(task);
}

void watch_start(struct watch *watch, const char *doing)
{
	watch->doing = doing;
	if (watch->task)
		kthread_unpark(watch->task);
}

void watch_stop(struct watch *watch)
{
	if (watch->task)
		kthread_park(watch->task);
}

void watch_reply(const struct watch *watch)
{
	if (!watch->most_during)
		return;
	reply_field("stretch_ns", watch->most_ns - watch->least_ns);
	if (watch->lookup_ns)
		reply_field("lookup_ns", watch->lookup_ns - watch->least_ns);
	reply("stretch=%s", watch->most_during);
	if (watch->most_place)
		reply(", in %ps", watch->most_place);
	reply("\t");
}

void watch_destroy(struct watch *watch)
{
	if (watch->task)
		kthread_stop(watch->task);
}

/* The "watch" command: what the watch sees of a task that only spins and sleeps. */
int watch_command(const struct args *args)
{
	struct watch watch;
	int err = watch_create(&watch), i;

	if (!err) {
		watch_start(&watch, "the kernel's own work");
		for (i = 0; i < FLOOR_ROUNDS; i++) {
			ndelay(FLOOR_STEP_US * NSEC_PER_USEC);
			fsleep(FLOOR_STEP_US);
		}
		watch_stop(&watch);
		watch_reply(&watch);
	}
	watch_destroy(&watch);
	return err;
}
