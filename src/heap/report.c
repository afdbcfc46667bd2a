// SPDX-License-Identifier: GPL-2.0
/*
 * printk() takes thousands of instructions, and deadlocks under the scheduler's
 * locks. So a call only leaves a note in a ring, and a worker prints it.
 */
#include <linux/printk.h>
#include <linux/workqueue.h>

#include "../compat.h"
#include "report.h"

#define RING_NOTES	32

struct note {
	struct kalloc_report report;
	char arena[KALLOC_NAME_MAX];
	bool ready;
};

static struct note ring[RING_NOTES];
static atomic_t ring_head, ring_tail;
static DEFINE_MUTEX(print_mutex);

void kalloc_reports_flush(void)
{
	mutex_lock(&print_mutex);
	for (;;) {
		unsigned int tail = atomic_read(&ring_tail);
		struct note *note = &ring[tail % RING_NOTES];

		/* Pairs with the release in kalloc_report(). */
		if (!smp_load_acquire(&note->ready))
			break;
		note->report.print(&note->report, note->arena);
		WRITE_ONCE(note->ready, false);
		atomic_set_release(&ring_tail, tail + 1);
	}
	mutex_unlock(&print_mutex);
}

static void print_work_fn(struct work_struct *work)
{
	kalloc_reports_flush();
}

static DECLARE_WORK(print_work, print_work_fn);

static void wake_printer_fn(struct irq_work *work)
{
	queue_work(kalloc_unbound_wq, &print_work);
}

static struct irq_work wake_printer = IRQ_WORK_INIT_HARD(wake_printer_fn);

/* A line that finds the ring full is dropped, as one over the rate limit is. */
void kalloc_report(struct kalloc_pool *pool, const struct kalloc_report *report)
{
	int head = atomic_read(&ring_head);
	struct note *note;

	do {
		if (head - atomic_read_acquire(&ring_tail) >= RING_NOTES)
			return;
	} while (!atomic_try_cmpxchg(&ring_head, &head, head + 1));

	note = &ring[(unsigned int)head % RING_NOTES];
	note->report = *report;
	memcpy(note->arena, pool->name, KALLOC_NAME_MAX);
	/* Pairs with the acquire in kalloc_reports_flush(). */
	smp_store_release(&note->ready, true);
	irq_work_queue(&wake_printer);
}

/* Looking up a symbol takes long, and printk() would do it with IRQs off. */
static void print_bug(const struct kalloc_report *report, const char *arena)
{
	char line[REPORT_BYTES];
	int len = scnprintf(line, sizeof(line), "%s", report->what);

	if (report->owner)
		len += scnprintf(line + len, sizeof(line) - len, " from %pS",
				 (void *)report->owner);
	scnprintf(line + len, sizeof(line) - len, " at %p, caller %pS", report->at,
		  (void *)report->caller);
	pr_err("arena %s: %s\n", arena, line);
}

/* Count and log a caller's bug. */
void kalloc_report_bug_of(struct kalloc_pool *pool, const char *what, const void *at,
			  unsigned long owner, unsigned long caller)
{
	atomic64_inc(&pool->bad_frees);
	if (__ratelimit(&pool->bug_limit))
		kalloc_report(pool, &(struct kalloc_report){ print_bug, what, caller, at, owner });
}

/* Without the flag, the limiter itself would print how many lines it has held back. */
void kalloc_ratelimit_init(struct ratelimit_state *limit)
{
	ratelimit_default_init(limit);
	ratelimit_set_flags(limit, RATELIMIT_MSG_ON_RELEASE);
}

void kalloc_reports_exit(void)
{
	irq_work_sync(&wake_printer);
	flush_work(&print_work);
}
