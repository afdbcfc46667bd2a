// SPDX-License-Identifier: GPL-2.0
/* Work that waits until the program runs it: RCU callbacks, irq_work and work items. */
#include "../host.h"

#define MAX_QUEUED	16
#define MAX_ROUNDS	1000

struct queue {
	void *item[MAX_QUEUED];
	unsigned int n;
};

static struct queue works, irq_works;
static struct rcu_head *callbacks;

unsigned long jiffies;

static bool dequeue(struct queue *queue, void *item)
{
	for (unsigned int i = 0; i < queue->n; i++) {
		if (queue->item[i] == item) {
			queue->item[i] = queue->item[--queue->n];
			return true;
		}
	}
	return false;
}

static void enqueue(struct queue *queue, void *item)
{
	dequeue(queue, item);
	host_rule(queue->n < MAX_QUEUED);
	queue->item[queue->n++] = item;
}

void schedule_work(struct work_struct *work)
{
	host_rule(!in_nmi());
	enqueue(&works, work);
}

void cancel_work_sync(struct work_struct *work)
{
	might_sleep();
	dequeue(&works, work);
}

void flush_work(struct work_struct *work)
{
	might_sleep();
	if (dequeue(&works, work))
		work->func(work);
}

bool host_run_work(void)
{
	if (!works.n)
		return false;
	flush_work(works.item[0]);
	return true;
}

void irq_work_queue(struct irq_work *work)
{
	/* Only the first one raises an interrupt. */
	host_charge(dequeue(&irq_works, work) ? COST_SPINLOCK : COST_IRQ_WORK);
	enqueue(&irq_works, work);
}

static void call_irq_work(void *work)
{
	((struct irq_work *)work)->func(work);
}

void irq_work_sync(struct irq_work *work)
{
	might_sleep();
	if (dequeue(&irq_works, work))
		host_interrupt(smp_processor_id(), HARDIRQ_OFFSET, call_irq_work, work);
}

bool host_run_irq_work(void)
{
	if (!irq_works.n)
		return false;
	irq_work_sync(irq_works.item[0]);
	return true;
}

void host_run_all_work(void)
{
	for (int rounds = 0; host_run_irq_work() || host_run_work(); rounds++)
		if (rounds == MAX_ROUNDS)
			host_fail("the workers never come to rest");
}

void call_rcu(struct rcu_head *head, void (*func)(struct rcu_head *head))
{
	host_rule(!in_nmi());
	host_charge(COST_CALL_RCU);
	*head = (struct rcu_head){ callbacks, func };
	callbacks = head;
}

/* As in the kernel, kfree_rcu() leaves its head's offset in place of a function. */
void rcu_barrier(void)
{
	might_sleep();
	if (host_faults.grace_period)
		host_faults.grace_period();
	while (callbacks) {
		struct rcu_head *head = callbacks;

		callbacks = head->next;
		preempt_disable();
		if ((unsigned long)head->func < PAGE_SIZE)
			kfree((void *)head - (unsigned long)head->func);
		else
			head->func(head);
		preempt_enable();
		host_meter_end_stretch();
	}
}
