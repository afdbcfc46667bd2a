// SPDX-License-Identifier: GPL-2.0
/*
 * A timer queues records of varying size from hard IRQ, where PREEMPT_RT forbids
 * kmalloc(), and /dev/kalloc_ticker hands them to user space. The arena is the
 * queue's only bound: when it is full, records are dropped and counted.
 *
 *	modprobe kalloc_ticker
 *	head /dev/kalloc_ticker
 *
 * Record N is the line "N LENGTH TEXT", so a gap in N shows what was dropped.
 */
#include <kalloc.h>
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/llist.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/wait.h>

#include "../src/compat.h"	/* hrtimer_setup(), for kernels before 6.13 */

#define PERIOD		ms_to_ktime(1)
#define MAX_TEXT	1000

static unsigned int cap_kb = 64;
module_param(cap_kb, uint, 0444);
MODULE_PARM_DESC(cap_kb, "KiB that the queue may take (64)");

struct record {
	struct llist_node node;
	size_t size;
	char line[];
};

static struct kalloc_arena *arena;
static struct hrtimer timer;
static LLIST_HEAD(incoming);		/* newest first */
static DECLARE_WAIT_QUEUE_HEAD(readers);

static DEFINE_MUTEX(read_mutex);	/* for the next two */
static struct llist_node *outgoing;	/* oldest first */
static loff_t sent;			/* bytes of the oldest that have been read */

static void wake_readers(struct irq_work *work)
{
	wake_up_interruptible(&readers);
}

/* On PREEMPT_RT a wait queue's lock sleeps, and this runs in a thread. */
static DEFINE_IRQ_WORK(wake_work, wake_readers);

static struct record *make_record(u64 number)
{
	u32 length = 1 + (u32)number * 37 % MAX_TEXT;
	struct record *record;
	char head[32];
	size_t start = scnprintf(head, sizeof(head), "%llu %u ", number, length);
	size_t size = start + length + 1;

	/* A failure is counted in the arena's stats, so it needs no log line. */
	record = kalloc(arena, struct_size(record, line, size), GFP_ATOMIC | __GFP_NOWARN);
	if (!record)
		return NULL;
	record->size = size;
	memcpy(record->line, head, start);
	memset(record->line + start, 'a' + length % 26, length);
	record->line[size - 1] = '\n';
	return record;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	static u64 number;
	struct record *record = make_record(number++);

	if (record && llist_add(&record->node, &incoming))
		irq_work_queue(&wake_work);
	hrtimer_forward_now(timer, PERIOD);
	return HRTIMER_RESTART;
}

static bool has_records(void)
{
	return READ_ONCE(outgoing) || !llist_empty(&incoming);
}

/* Copy what is left of the oldest record, or as much as fits. 0 if there is none. */
static ssize_t read_oldest(char __user *buffer, size_t count)
{
	struct record *record;
	ssize_t copied;

	guard(mutex)(&read_mutex);
	if (!outgoing)
		WRITE_ONCE(outgoing, llist_reverse_order(llist_del_all(&incoming)));
	if (!outgoing)
		return 0;
	record = llist_entry(outgoing, struct record, node);
	copied = simple_read_from_buffer(buffer, count, &sent, record->line, record->size);
	if (sent == record->size) {
		WRITE_ONCE(outgoing, outgoing->next);
		sent = 0;
		kalloc_free(record);
	}
	return copied;
}

static ssize_t ticker_read(struct file *file, char __user *buffer, size_t count, loff_t *pos)
{
	for (;;) {
		ssize_t copied = read_oldest(buffer, count);

		if (copied || !count)
			return copied;
		if (file->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_event_interruptible(readers, has_records()))
			return -ERESTARTSYS;
	}
}

static const struct file_operations ticker_fops = {
	.owner = THIS_MODULE,
	.open = stream_open,
	.read = ticker_read,
};

static struct miscdevice ticker = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &ticker_fops,
};

static int __init ticker_init(void)
{
	/* All of it is reserve: an interrupt cannot wait for the arena to grow. */
	struct kalloc_config config = { .reserve = size_mul(cap_kb, SZ_1K) };
	int err;

	arena = kalloc_arena_create("ticker", &config);
	if (IS_ERR(arena))
		return PTR_ERR(arena);
	err = misc_register(&ticker);
	if (err) {
		kalloc_arena_destroy(arena);
		return err;
	}
	hrtimer_setup(&timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	hrtimer_start(&timer, PERIOD, HRTIMER_MODE_REL_HARD);
	return 0;
}
module_init(ticker_init);

static void __exit ticker_exit(void)
{
	hrtimer_cancel(&timer);
	irq_work_sync(&wake_work);
	misc_deregister(&ticker);
	/* This frees the records that are still queued. */
	kalloc_arena_destroy(arena);
}
module_exit(ticker_exit);

MODULE_DESCRIPTION("Records from a hard-IRQ timer, queued in a kalloc arena");
MODULE_LICENSE("GPL");
