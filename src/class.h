/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The default policy's size classes: every multiple of 8 from 16 to 512 bytes, then
 * 16 steps up to 1 KiB and 8 to each power of two up to 8 KiB. Each step has two
 * classes: one of a round size, and one 8 bytes less, which is round with its tag.
 * Class 0 stands for any other size.
 *
 * Blocks up to 512 bytes can be slots of runs; slab.h and slab.c say when they are.
 */
#ifndef _KALLOC_CLASS_H
#define _KALLOC_CLASS_H

#include "sanitizer.h"
#include "tag.h"

#define CLASS_MIN	16
#define CLASS_MAX	SZ_8K
#define NR_CLASSES	144
#define CLASS_TABLE	256	/* a class is a u8, so ENTRY_OF() needs no instruction for it */
#define RUN_MAX		128
#define NR_RUN_CLASSES	(RUN_MAX / BLOCK_ALIGN)
#define SLOT_MAX	512
#define NR_SLOT_CLASSES	(SLOT_MAX / BLOCK_ALIGN)
#define RUN_BYTES	(FRAME_BYTES - BLOCK_ALIGN)	/* the part of a run that is slots */

/*
 * An entry of a table whose length is a power of two. The fast paths' indexes are
 * in range by construction. Where the kernel has bounds checked all the same, a
 * mask keeps the access inside the table without a branch and a stack frame.
 */
#ifdef CONFIG_UBSAN_BOUNDS
#define ENTRY_OF(table, i)	(table)[(i) & (ARRAY_SIZE(table) - 1)]
#else
#define ENTRY_OF(table, i)	(table)[i]
#endif

/* Above the tag of every heap block whose usable size is at most @size. */
#define CLASS_TAG_BOUND(size)	((size) + 2 * BLOCK_ALIGN)

/*
 * What a block takes from a cache's room, in one subtraction: its size from the
 * high half, while the low half counts it.
 */
#define WEIGHT_SHIFT	32
#define WEIGHT(size)	(((s64)(size) << WEIGHT_SHIFT) - 1)

struct kalloc_classes {
	u8 of_request[2 * CLASS_MAX];	/* by size */
	u8 of_tag[2 * CLASS_MAX];	/* of a used heap block of just that size */
	s64 weight[CLASS_TABLE];
	u16 size[CLASS_TABLE];
	u32 slot_magic[CLASS_TABLE], slot_bound[CLASS_TABLE];
	u8 slots[NR_SLOT_CLASSES];
};

extern struct kalloc_classes kalloc_classes;

void kalloc_classes_init(void);

/* @size is at most CLASS_MAX. */
static __always_inline unsigned long class_of(size_t size)
{
	return ENTRY_OF(kalloc_classes.of_request, size);
}

static __always_inline u32 class_size(unsigned long class)
{
	return ENTRY_OF(kalloc_classes.size, class);
}

/* @size is 1 to CLASS_MAX. */
static __always_inline bool is_class_size(u32 size)
{
	return class_size(class_of(size)) == size;
}

static __always_inline s64 class_weight(unsigned long class)
{
	return ENTRY_OF(kalloc_classes.weight, class);
}

static inline u32 class_stride(unsigned long class)
{
	return class_size(class) + KALLOC_SLOT_GAP;
}

/*
 * Whether @p, in a run of @class, is the start of a slot. The magic is just over
 * 2^32 / stride, so the product wraps to the slot's number times that small
 * excess if the offset is a multiple of the stride, and is huge if not.
 */
static __always_inline bool class_has_slot(unsigned long class, const void *p)
{
	u32 offset = (unsigned long)p % FRAME_BYTES;

	return offset * ENTRY_OF(kalloc_classes.slot_magic, class) <
	       ENTRY_OF(kalloc_classes.slot_bound, class);
}

#endif /* _KALLOC_CLASS_H */
