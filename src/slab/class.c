// SPDX-License-Identifier: GPL-2.0
/* Working out the size classes and the shapes of their runs. */
#include <linux/cache.h>
#include <linux/init.h>
#include <linux/log2.h>
#include <linux/math64.h>

#include "run.h"

struct kalloc_classes kalloc_classes __ro_after_init;

static_assert(NR_CLASSES <= STATE_CACHED);

static void __init shape_run(struct kalloc_class *info)
{
	u32 stride = info->size + SLOT_GAP, slots = FRAME_BYTES / stride;

	while (slots > FRAME_STATES && slots * stride > bitmap_offset(slots))
		slots--;
	if (slots < 2 || slots * (stride + BLOCK_ALIGN) + RUN_WASTE < FRAME_BYTES)
		return;
	info->stride = stride;
	info->slots = slots;
	info->states_at = slots > FRAME_STATES ? FRAME_BYTES - slots : 0;
	info->magic = div_u64(1ULL << 32, stride) + 1;
	info->magic_bound = slots * (info->magic * stride);
}

void __init kalloc_classes_init(void)
{
	u32 class, size = CLASS_MIN, request = 0;

	for (class = 1; class < NR_CLASSES; class++) {
		kalloc_classes.class[class].size = size;
		shape_run(&kalloc_classes.class[class]);
		while (request < size / BLOCK_ALIGN)
			kalloc_classes.of_request[request++] = class;
		size += max_t(u32, rounddown_pow_of_two(size) / CLASS_STEPS, BLOCK_ALIGN);
	}
}
