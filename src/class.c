// SPDX-License-Identifier: GPL-2.0
#include <linux/cache.h>
#include <linux/init.h>
#include <linux/log2.h>
#include <linux/math64.h>

#include "class.h"

struct kalloc_classes kalloc_classes __ro_after_init;

static void __init init_run_class(struct kalloc_classes *classes, unsigned int class)
{
	u32 stride = class_stride(class), magic = div_u64(1ULL << 32, stride) + 1;

	classes->slots[class] = RUN_BYTES / stride;
	classes->slot_magic[class] = magic;
	classes->slot_bound[class] = classes->slots[class] * (magic * stride);
}

void __init kalloc_classes_init(void)
{
	struct kalloc_classes *classes = &kalloc_classes;
	unsigned int class, size = CLASS_MIN, request = 0;

	for (class = 1; class < NR_CLASSES; class++) {
		classes->size[class] = size;
		while (request < size / BLOCK_ALIGN)
			classes->of_request[request++] = class;
		if (class < NR_RUN_CLASSES) {
			init_run_class(classes, class);
		} else {
			classes->of_tag[size + BLOCK_ALIGN] = class;
			classes->of_tag[size + BLOCK_ALIGN + TAG_PREV_FREE] = class;
		}
		size += max_t(u32, rounddown_pow_of_two(size) / CLASS_STEPS, BLOCK_ALIGN);
	}
}
