/* SPDX-License-Identifier: GPL-2.0 */
/* Memory for arenas that take none from the page allocator. All of it goes when the case ends. */
#ifndef _KALLOC_TEST_SOURCE_H
#define _KALLOC_TEST_SOURCE_H

#include "harness.h"

void *kt_memory(struct kunit *test, size_t size);
struct kalloc_arena *kt_arena_in(struct kunit *test, const struct kalloc_config *config,
				 void *base, size_t size);

/* The KUnit action that ends such an arena. */
void kt_destroy(void *arena);

/* The case is skipped on a machine without DMA. */
struct device *kt_dma_device(struct kunit *test);
dma_addr_t kt_bus_address(struct device *dev, void *p);

#endif /* _KALLOC_TEST_SOURCE_H */
