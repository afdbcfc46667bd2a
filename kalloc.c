// SPDX-License-Identifier: GPL-2.0
/* The module: its parameters, which set up the default arena, and its entry and exit. */
#include <linux/module.h>

#include "src/api/arena.h"
#include "src/api/events.h"
#include "src/debug/size.h"
#include "src/heap/report.h"

#define CREATE_TRACE_POINTS
#include "src/debug/trace.h"

#define DEFAULT_RESERVE	SZ_4M
#define DEFAULT_LIMIT	SZ_64M

static size_t reserve = DEFAULT_RESERVE, limit = DEFAULT_LIMIT;
static bool limit_given;
static char *policy = "slab", *flags = "";

static int set_size(const char *text, const struct kernel_param *param)
{
	int err = kalloc_parse_size(text, param->arg);

	if (!err && param->arg == &limit)
		limit_given = true;
	return err;
}

static int get_size(char *buffer, const struct kernel_param *param)
{
	return scnprintf(buffer, PAGE_SIZE, "%zu\n", *(size_t *)param->arg);
}

static const struct kernel_param_ops size_ops = { .set = set_size, .get = get_size };

module_param_cb(reserve, &size_ops, &reserve, 0444);
MODULE_PARM_DESC(reserve, "bytes that the default arena always holds; takes K, M, G (4M)");
module_param_cb(limit, &size_ops, &limit, 0444);
MODULE_PARM_DESC(limit, "bytes that it may grow to; takes K, M, G (64M, or a larger reserve)");
module_param(policy, charp, 0444);
MODULE_PARM_DESC(policy, "its allocation policy (slab)");
module_param(flags, charp, 0444);
MODULE_PARM_DESC(flags, "its flags, such as track,debug (none)");

static int __init create_default_arena(void)
{
	struct kalloc_config config = {
		.reserve = reserve,
		.limit = limit_given ? limit : max(limit, reserve),
		.policy = policy,
	};
	int err = kalloc_parse_flags(flags, &config.flags);

	if (!err && config.flags & KALLOC_BIND_NODE) {
		pr_err("flags: the default arena cannot be bound to a node\n");
		err = -EINVAL;
	}
	err = err ?: kalloc_arenas_init(&config);
	if (!err || __is_defined(MODULE))
		return err;

	/* Built in, there is no load that could fail, and clients would come all the same. */
	pr_warn("the parameters cannot be used, so the default arena has its default settings\n");
	return kalloc_arenas_init(&(struct kalloc_config){ DEFAULT_RESERVE, DEFAULT_LIMIT });
}

static int __init kalloc_init(void)
{
	int err;

	kalloc_keys_init();
	kalloc_classes_init();
	err = kalloc_pagemap_init();
	if (err)
		return err;
	err = kalloc_events_init();
	if (err)
		goto out_pagemap;
	kalloc_debugfs_init();
	err = create_default_arena();
	if (!err)
		return 0;

	kalloc_debugfs_exit();
	kalloc_events_exit();
out_pagemap:
	kalloc_pagemap_exit();
	return err;
}

static void __exit kalloc_exit(void)
{
	kalloc_events_exit();
	kalloc_arenas_exit();
	kalloc_debugfs_exit();
	kalloc_reports_exit();
	kalloc_pagemap_exit();
}

/* Built in, this is after debugfs and before any subsystem or driver. */
postcore_initcall(kalloc_init);
module_exit(kalloc_exit);

MODULE_DESCRIPTION("Private, capped heaps that work in any context");
MODULE_LICENSE("GPL");
