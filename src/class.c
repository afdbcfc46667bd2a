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

/* See class.h. */
static u32 __init next_size(u32 size)
{
	u32 step = rounddown_pow_of_two(size) / (size < SZ_1K ? 16 : 8);

	if (step <= BLOCK_ALIGN || size % step)
		return size + BLOCK_ALIGN;
	return size + step - BLOCK_ALIGN;
}

void __init kalloc_classes_init(void)
{
	struct kalloc_classes *classes = &kalloc_classes;
	unsigned int class, size = CLASS_MIN, request = 1;

	classes->weight[0] = WEIGHT(S32_MAX);
	for (class = 1; class < NR_CLASSES; class++, size = next_size(size)) {
		classes->size[class] = size;
		classes->weight[class] = WEIGHT(size);
		while (request <= size)
			classes->of_request[request++] = class;
		if (size <= SLOT_MAX)
			init_run_class(classes, class);
		classes->of_tag[size + BLOCK_ALIGN] = class;
		classes->of_tag[size + BLOCK_ALIGN + TAG_PREV_FREE] = class;
	}
}
