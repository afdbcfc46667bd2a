// SPDX-License-Identifier: GPL-2.0
/* Working out the size classes and the shapes of their runs. */
#include <linux/cache.h>
#include <linux/init.h>
#include <linux/log2.h>
#include <linux/math64.h>

#include "run.h"

struct kalloc_classes kalloc_classes __ro_after_init;

static_assert(NR_CLASSES <= STATE_CACHED);

static void __init shape_run(unsigned int class)
{
	struct kalloc_run_shape *shape = &kalloc_classes.shape[class];
	u32 stride = class_stride(class), slots = FRAME_BYTES / stride;

	while (slots > FRAME_STATES && slots * stride > bitmap_offset(slots))
		slots--;
	if (slots < 2 || slots * (stride + BLOCK_ALIGN) + RUN_WASTE < FRAME_BYTES)
		return;
	kalloc_classes.slots[class] = slots;
	shape->states_at = slots > FRAME_STATES ? FRAME_BYTES - slots : 0;
	shape->magic = div_u64(1ULL << 32, stride) + 1;
	shape->magic_bound = slots * (shape->magic * stride);
}

void __init kalloc_classes_init(void)
{
	u32 class, size = CLASS_MIN, request = 0;

	for (class = 1; class < NR_CLASSES; class++) {
		kalloc_classes.size[class] = size;
		shape_run(class);
		while (request < size / BLOCK_ALIGN)
			kalloc_classes.of_request[request++] = class;
		size += max_t(u32, rounddown_pow_of_two(size) / CLASS_STEPS, BLOCK_ALIGN);
	}
}
