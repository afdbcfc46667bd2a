// SPDX-License-Identifier: GPL-2.0
/*
 * Reading /sys/kernel/debug/kalloc_stress makes one run, as the parameters
 * describe it, and gives its counts as "name value" lines.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/vmalloc.h>

#include "stress.h"

#define POLL_MS	20

static char *arenas = "slab";
module_param(arenas, charp, 0444);
MODULE_PARM_DESC(arenas, "POLICY[:FLAG,...[:reclaim|small|in|device]] of each arena, joined by '+'");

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

static bool refused;
module_param(refused, bool, 0444);
MODULE_PARM_DESC(refused, "and until an NMI has been refused a block and has then freed one");

static bool recycle;
module_param(recycle, bool, 0444);
MODULE_PARM_DESC(recycle, "audit, reset and replace the arenas during the run");

static unsigned long long seed = 1;
module_param(seed, ullong, 0444);
MODULE_PARM_DESC(seed, "of the random choices");

static const char *const context_names[NR_CONTEXTS] = {
	"task", "raw_lock", "softirq", "timer", "ipi", "switch", "nmi", "kprobe",
};

static DEFINE_MUTEX(run_mutex);
static struct dentry *file;

struct run stress;

/* Give the lane's arena a reclaim callback or a low limit, or our own memory or a device's. */
static int set_extra(struct lane *lane, const char *extra)
{
	if (!strcmp(extra, "reclaim")) {
		lane->config.reclaim = stress_reclaim;
		lane->config.data = lane;
		lane->config.reserve = SZ_16K;
		lane->config.limit = 0;
	} else if (!strcmp(extra, "small")) {
		lane->config.limit = SZ_512K;
	} else if (!strcmp(extra, "in")) {
		lane->config.reserve = 0;
		lane->config.limit = 0;
		lane->memory = vmalloc(OWN_BYTES);
		return lane->memory ? 0 : -ENOMEM;
	} else if (!strcmp(extra, "device")) {
		struct platform_device *device = platform_device_register_simple(lane->name, 0,
										 NULL, 0);

		if (IS_ERR(device))
			return PTR_ERR(device);
		lane->device = device;
		return dma_coerce_mask_and_coherent(&device->dev, DMA_BIT_MASK(32));
	} else if (*extra) {
		return -EINVAL;
	}
	return 0;
}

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
		err = kalloc_parse_flags(strsep(&flags, ":") ?: "", &lane->config.flags) ?:
		      set_extra(lane, flags ?: "") ?: stress_lane_open(lane);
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
	return !refused || atomic64_read(&stress.nmi_frees_after_refusal);
}

static bool finished(void)
{
	if (atomic_read(&stress.errors) || signal_pending(current))
		return true;
	return all_operations() >= operations && (!nest || all_nested());
}

static int exercise(void)
{
	/* Patching the kernel's text is slow once all CPUs are busy, so the probes come first. */
	int err = stress_probes_start(seed);
	struct rnd_state random;

	if (err)
		return err;
	err = stress_contexts_start(seed);
	prandom_seed_state(&random, seed);
	while (!err && !finished()) {
		struct lane *lane = &stress.lanes[prandom_u32_state(&random) % stress.nr_lanes];

		msleep_interruptible(POLL_MS);
		if (recycle)
			stress_lane_recycle(lane, prandom_u32_state(&random));
	}
	if (!err)
		stress_contexts_stop();
	stress_probes_stop();
	return err;
}

static void show_counts(struct seq_file *m)
{
	enum context inner, outer;
	u64 refusals = 0;

	seq_printf(m, "operations %llu\n", all_operations());
	for (inner = TASK; inner < NR_CONTEXTS; inner++) {
		refusals += atomic64_read(&stress.refusals[inner]);
		if (stress_context_exists(inner))
			seq_printf(m, "operations_in_%s %lld\n", context_names[inner],
				   atomic64_read(&stress.operations[inner]));
	}
	for (inner = TASK; inner < NR_CONTEXTS; inner++)
		for (outer = TASK; outer < inner; outer++)
			if (stress_can_interrupt(inner, outer))
				seq_printf(m, "%s_interrupts_%s %lld\n", context_names[inner],
					   context_names[outer],
					   atomic64_read(&stress.interruptions[inner][outer]));
	seq_printf(m, "refusals %llu\nbusy_failures %llu\nnmi_frees_after_refusal %lld\n",
		   refusals, stress.busy_failures, atomic64_read(&stress.nmi_frees_after_refusal));
	seq_printf(m, "nmi_requests %lld\nnmi_refusals %lld\nkprobe_refusals %lld\n",
		   atomic64_read(&stress.requests[NMI]), atomic64_read(&stress.refusals[NMI]),
		   atomic64_read(&stress.refusals[KPROBE]));
	seq_printf(m, "nmi_refusals_over_kprobe %lld\n",
		   atomic64_read(&stress.nmi_refusals_over_kprobe));
	seq_printf(m, "bad_calls %lld\nearly_lines %lld\nwaits %lld\nreclaims %lld\n",
		   atomic64_read(&stress.bad_calls), atomic64_read(&stress.early_lines),
		   atomic64_read(&stress.waits), atomic64_read(&stress.reclaims));
	seq_printf(m, "mappings %lld\n", atomic64_read(&stress.mappings));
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
		for (i = 0; i < stress.nr_lanes; i++) {
			stress_lane_close(&lanes[i]);
			vfree(lanes[i].memory);
			platform_device_unregister(lanes[i].device);
		}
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
