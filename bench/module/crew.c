// SPDX-License-Identifier: GPL-2.0
/*
 * The members are kernel threads. As work items they would hold up the work that
 * an allocator queues on their CPUs.
 */
#include <linux/completion.h>
#include <linux/cpumask.h>
#include <linux/kthread.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "crew.h"

struct member {
	struct crew *crew;
	unsigned int index;
	struct task_struct *task;
	struct completion done;
};

static int member_main(void *data)
{
	struct member *member = data;

	member->crew->work(member->crew, member->index);
	kthread_complete_and_exit(&member->done, 0);
}

/* Returns 0 once every member has done its work, or an error if none has begun. */
int crew_run(struct crew *crew)
{
	struct member *members = kcalloc(crew->size, sizeof(*members), GFP_KERNEL), *m;
	unsigned int made;
	int err = 0;

	if (!members)
		return -ENOMEM;
	atomic_set(&crew->arrivals, 0);
	for (made = 0; made < crew->size; made++) {
		m = &members[made];
		m->crew = crew;
		m->index = made;
		init_completion(&m->done);
		m->task = kthread_create(member_main, m, KBUILD_MODNAME "/%u", made);
		err = PTR_ERR_OR_ZERO(m->task);
		if (err)
			break;
		kthread_bind(m->task, cpumask_nth(made, cpu_online_mask));
	}
	for (m = members; m < members + made; m++) {
		if (err)
			kthread_stop(m->task);
		else
			wake_up_process(m->task);
	}
	for (m = members; !err && m < members + made; m++)
		wait_for_completion(&m->done);
	kfree(members);
	return err;
}

/* Waits for all members. It spins, because a CPU that sleeps would start late. */
void crew_meet(struct crew *crew)
{
	unsigned int all = roundup(atomic_inc_return(&crew->arrivals), crew->size);

	while (atomic_read_acquire(&crew->arrivals) < all) {
		cond_resched();
		cpu_relax();
	}
}
