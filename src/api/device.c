// SPDX-License-Identifier: GPL-2.0
/* Arenas that go with a device, in ordinary memory or in the device's coherent DMA memory. */
#include <linux/device.h>
#include <linux/dma-mapping.h>
#include <linux/export.h>

#include "arena.h"

static void destroy_action(void *arena)
{
	kalloc_arena_destroy(arena);
}

static struct kalloc_arena *manage(struct device *dev, struct kalloc_arena *arena)
{
	int err;

	if (IS_ERR(arena))
		return arena;
	err = devm_add_action_or_reset(dev, destroy_action, arena);
	return err ? ERR_PTR(err) : arena;
}

struct kalloc_arena *devm_kalloc_arena_create(struct device *dev, const char *name,
					      const struct kalloc_config *config)
{
	return manage(dev, kalloc_arena_create(name, config));
}
EXPORT_SYMBOL_GPL(devm_kalloc_arena_create);

struct kalloc_arena *dmam_kalloc_arena_create(struct device *dev, const char *name,
					      const struct kalloc_config *config)
{
	struct kalloc_supply supply = { &kalloc_dma_source, .dev = dev };

	if (!IS_ENABLED(CONFIG_HAS_DMA) || !dev || !dev->coherent_dma_mask)
		return kalloc_refuse_arena(name, "the device cannot do coherent DMA", -EINVAL);
	return manage(dev, kalloc_arena_create_from(name, config, &supply));
}
EXPORT_SYMBOL_GPL(dmam_kalloc_arena_create);

dma_addr_t kalloc_dma_addr(const void *p)
{
	dma_addr_t bus = DMA_MAPPING_ERROR;
	struct kalloc_chunk *chunk;

	preempt_disable();
	chunk = READ_ONCE(pagemap_frame(p)->chunk);
	if (likely(chunk && chunk->is_dma))
		bus = chunk->bus + (p - chunk->base);
	preempt_enable();
	return bus;
}
EXPORT_SYMBOL_GPL(kalloc_dma_addr);
