/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the longest stretch in which the one CPU of a guest has IRQs or preemption off. */
#ifndef _KALLOC_BENCH_WATCH_H
#define _KALLOC_BENCH_WATCH_H

#include <linux/hrtimer.h>

/**
 * struct watch - a thread that keeps waking, and notes how late it is
 * @task: the thread, which is parked except from watch_start() to watch_stop()
 * @timer: wakes it
 * @culprit: the task that @timer interrupted
 * @doing: what is being watched
 * @least_ns: the least lateness, which is what waking costs by itself
 * @most_ns: the most lateness
 * @lookup_ns: the most that the kernel's look-up of a symbol has caused; not in @most_ns
 * @most_during: @doing at that time
 * @most_place: where in kalloc that stretch ended, if that is known
 */
struct watch {
	struct task_struct *task;
	struct hrtimer timer;
	struct task_struct *culprit;
	const char *doing;
	u64 least_ns;
	u64 most_ns;
	u64 lookup_ns;
	const char *most_during;
	void *most_place;
};

int watch_create(struct watch *watch);
void watch_start(struct watch *watch, const char *doing);
void watch_stop(struct watch *watch);
void watch_reply(const struct watch *watch);
void watch_destroy(struct watch *watch);

#endif /* _KALLOC_BENCH_WATCH_H */
