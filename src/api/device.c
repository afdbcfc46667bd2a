// SPDX-License-Identifier: GPL-2.0
/* An arena that goes with a device. */
#include <linux/device.h>
#include <linux/export.h>

#include "../../kalloc.h"

static void destroy_action(void *arena)
{
	kalloc_arena_destroy(arena);
}

struct kalloc_arena *devm_kalloc_arena_create(struct device *dev, const char *name,
					      const struct kalloc_config *config)
{
	struct kalloc_arena *arena = kalloc_arena_create(name, config);
	int err;

	if (IS_ERR(arena))
		return arena;
	err = devm_add_action_or_reset(dev, destroy_action, arena);
	return err ? ERR_PTR(err) : arena;
}
EXPORT_SYMBOL_GPL(devm_kalloc_arena_create);
