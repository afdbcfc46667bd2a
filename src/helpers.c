// SPDX-License-Identifier: GPL-2.0
/* The kernel's habits, built on the rest of the interface. */
#include <linux/device.h>
#include <linux/export.h>

#include "alloc.h"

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

static void free_after_rcu(struct rcu_head *rcu)
{
	struct kalloc_rcu_head *head = container_of(rcu, struct kalloc_rcu_head, rcu);

	kalloc_free(head->block);
}

void __kalloc_free_rcu(const void *p, size_t offset)
{
	struct kalloc_rcu_head *head = container_of((void *)p + offset, typeof(*head), rcu);
	struct kalloc_live live = find_live((void *)p);
	struct kalloc_arena *arena;

	if (!live.usable) {
		kalloc_refuse(p, _RET_IP_);
		return;
	}
	arena = arena_of(live.chunk->pool);
	if (!READ_ONCE(arena->used_rcu))
		WRITE_ONCE(arena->used_rcu, true);
	head->block = p;
	call_rcu(&head->rcu, free_after_rcu);
}
EXPORT_SYMBOL_GPL(__kalloc_free_rcu);
