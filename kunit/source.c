// SPDX-License-Identifier: GPL-2.0
#include <kunit/device.h>
#include <linux/dma-direct.h>
#include <linux/vmalloc.h>

#include "source.h"

KUNIT_DEFINE_ACTION_WRAPPER(vfree_action, vfree, const void *);

void kt_destroy(void *arena)
{
	kalloc_arena_destroy(arena);
}

void *kt_memory(struct kunit *test, size_t size)
{
	void *base = vmalloc(size);

	KUNIT_ASSERT_NOT_NULL(test, base);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, vfree_action, base), 0);
	return base;
}

struct kalloc_arena *kt_arena_in(struct kunit *test, const struct kalloc_config *config,
				 void *base, size_t size)
{
	struct kalloc_arena *arena = kalloc_arena_create_in(NULL, config, base, size);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, kt_destroy, arena), 0);
	return arena;
}

struct device *kt_dma_device(struct kunit *test)
{
	struct device *dev = kunit_device_register(test, "kalloc-test");

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	if (dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(32)))
		kunit_skip(test, "needs DMA");
	return dev;
}

/* The device has no IOMMU, so its addresses follow from the physical ones. */
dma_addr_t kt_bus_address(struct device *dev, void *p)
{
	struct page *page = is_vmalloc_addr(p) ? vmalloc_to_page(p) : virt_to_page(p);

	return phys_to_dma(dev, page_to_phys(page) + offset_in_page(p));
}
