// SPDX-License-Identifier: GPL-2.0
/*
 * Reading /sys/kernel/debug/kalloc_stress makes one run, as the parameters
 * describe it, and gives its counts as "name value" lines.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>

#include "stress.h"

#define POLL_MS	20

static char *arenas = "slab";
module_param(arenas, charp, 0444);
MODULE_PARM_DESC(arenas, "POLICY[:FLAG,...] of each arena, joined by '+'");

static unsigned long reserve = SZ_64K;
module_param(reserve, ulong, 0444);
MODULE_PARM_DESC(reserve, "of each arena, in bytes");

static unsigned long limit = SZ_4M;
module_param(limit, ulong, 0444);
MODULE_PARM_DESC(limit, "of each arena, in bytes");

static unsigned long long operations = 100000;
module_param(operations, ullong, 0444);
MODULE_PARM_DESC(operations, "go on until this many blocks were allocated, resized or freed");

static bool nest;
module_param(nest, bool, 0444);
MODULE_PARM_DESC(nest, "and until each context has interrupted a call in each one that it can");

static bool recycle;
module_param(recycle, bool, 0444);
MODULE_PARM_DESC(recycle, "audit, reset and replace the arenas during the run");

static unsigned long long seed = 1;
module_param(seed, ullong, 0444);
MODULE_PARM_DESC(seed, "of the random choices");

static const char *const context_names[NR_CONTEXTS] = {
	"task", "raw_lock", "softirq", "timer", "ipi", "nmi",
};

static DEFINE_MUTEX(run_mutex);
static struct dentry *file;

struct run stress;

/* The lanes' configs point into @list. */
static int open_lanes(char *list)
{
	char *flags;
	int err = 0;

	while (!err && (flags = strsep(&list, "+"))) {
		struct lane *lane = &stress.lanes[stress.nr_lanes];

		if (stress.nr_lanes == MAX_LANES)
			return -E2BIG;
		snprintf(lane->name, sizeof(lane->name), "stress-%u", stress.nr_lanes++);
		lane->config.reserve = reserve;
		lane->config.limit = limit;
		lane->config.policy = strsep(&flags, ":");
		err = kalloc_parse_flags(flags ?: "", &lane->config.flags) ?:
		      stress_lane_open(lane);
	}
	return err;
}

static u64 all_operations(void)
{
	enum context context;
	u64 sum = 0;

	for (context = TASK; context < NR_CONTEXTS; context++)
		sum += atomic64_read(&stress.operations[context]);
	return sum;
}

static int get_progress(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%llu\n", all_operations());
}

static int set_progress(const char *text, const struct kernel_param *param)
{
	return -EPERM;
}

static const struct kernel_param_ops progress_ops = { .set = set_progress, .get = get_progress };
module_param_cb(progress, &progress_ops, NULL, 0444);
MODULE_PARM_DESC(progress, "read-only: the operations so far");

static bool all_nested(void)
{
	enum context inner, outer;

	for (inner = TASK; inner < NR_CONTEXTS; inner++)
		for (outer = TASK; outer < inner; outer++)
			if (stress_can_interrupt(inner, outer) &&
			    !atomic64_read(&stress.interruptions[inner][outer]))
				return false;
	return atomic64_read(&stress.nmi_frees_after_refusal);
}

static bool finished(void)
{
	if (atomic_read(&stress.errors) || signal_pending(current))
		return true;
	return all_operations() >= operations && (!nest || all_nested());
}

static int exercise(void)
{
	int err = stress_contexts_start(seed);
	struct rnd_state random;

	if (err)
		return err;
	prandom_seed_state(&random, seed);
	while (!finished()) {
		struct lane *lane = &stress.lanes[prandom_u32_state(&random) % stress.nr_lanes];

		msleep_interruptible(POLL_MS);
		if (recycle)
			stress_lane_recycle(lane, prandom_u32_state(&random));
	}
	stress_contexts_stop();
	return 0;
}

static void show_counts(struct seq_file *m)
{
	enum context inner, outer;

	seq_printf(m, "operations %llu\n", all_operations());
	for (inner = TASK; inner < NR_CONTEXTS; inner++)
		if (stress_context_exists(inner))
			seq_printf(m, "operations_in_%s %lld\n", context_names[inner],
				   atomic64_read(&stress.operations[inner]));
	for (inner = TASK; inner < NR_CONTEXTS; inner++)
		for (outer = TASK; outer < inner; outer++)
			if (stress_can_interrupt(inner, outer))
				seq_printf(m, "%s_interrupts_%s %lld\n", context_names[inner],
					   context_names[outer],
					   atomic64_read(&stress.interruptions[inner][outer]));
	seq_printf(m, "refusals %lld\nbusy_failures %llu\nnmi_frees_after_refusal %lld\n",
		   atomic64_read(&stress.refusals), stress.busy_failures,
		   atomic64_read(&stress.nmi_frees_after_refusal));
	seq_printf(m, "audits %llu\narenas %llu\nresets %llu\nerrors %d\n", stress.audits,
		   stress.arenas, stress.resets, atomic_read(&stress.errors));
}

static int run_show(struct seq_file *m, void *unused)
{
	struct lane *lanes = kvcalloc(MAX_LANES, sizeof(*lanes), GFP_KERNEL);
	char *list = kstrdup(arenas, GFP_KERNEL);
	int err = -ENOMEM;
	unsigned int i;

	if (lanes && list) {
		mutex_lock(&run_mutex);
		stress = (struct run){ .lanes = lanes };
		err = open_lanes(list) ?: exercise();
		for (i = 0; i < stress.nr_lanes; i++)
			stress_lane_close(&lanes[i]);
		show_counts(m);
		mutex_unlock(&run_mutex);
	}
	kfree(list);
	kvfree(lanes);
	return err;
}
DEFINE_SHOW_ATTRIBUTE(run);

static int __init stress_init(void)
{
	file = debugfs_create_file(KBUILD_MODNAME, 0400, NULL, NULL, &run_fops);
	return PTR_ERR_OR_ZERO(file);
}

static void __exit stress_exit(void)
{
	debugfs_remove(file);
}

module_init(stress_init);
module_exit(stress_exit);

MODULE_DESCRIPTION("Calls kalloc from every context at once");
MODULE_LICENSE("GPL");
