/* SPDX-License-Identifier: GPL-2.0 */
/* There is one task, so while it sleeps only deferred work and the clock can move. */
#ifndef _HOST_SLEEP_H
#define _HOST_SLEEP_H

#include "cpu.h"

struct task_struct;

bool host_run_irq_work(void);
bool host_run_work(void);

static inline void schedule_timeout(long timeout)
{
	might_sleep();
	if (!host_run_irq_work() && !host_run_work())
		jiffies += timeout;
}

#define current				((struct task_struct *)&host_cpu)
#define set_current_state(state)	barrier()
#define __set_current_state(state)	barrier()
#define wake_up_process(task)		host_rule(!in_nmi())
#define wake_up_var(var)		barrier()
#define wait_var_event(var, done)	host_rule(done)
#define wait_var_event_timeout(var, done, timeout) \
	((done) ? (timeout) : (schedule_timeout(timeout), 0))
#define time_before(a, b)		time_after(b, a)
#define irqs_disabled()			(host_cpu.irqs_off)

#define INIT_LIST_HEAD(head)		(*(head) = (struct list_head){ head, head })
#define list_add(item, head)		list_add_tail(item, (head)->next)
#define list_first_entry(head, type, member) container_of((head)->next, type, member)

#endif /* _HOST_SLEEP_H */
