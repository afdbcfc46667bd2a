/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The default policy rounds requests of up to 8 KiB to a class, so that a freed block
 * can serve the next request as it is. The sizes go from 16 bytes in steps of 8, and
 * the step doubles so that each power of two has CLASS_STEPS of them.
 */
#ifndef _KALLOC_CLASS_H
#define _KALLOC_CLASS_H

#include "../heap/tag.h"
#include "../pages/sanitizer.h"
#include "../tuning.h"

#define CLASS_MIN	16
#define CLASS_MAX	SZ_8K

/* Classes are numbered from 1, so this is one more than the last. */
#define NR_CLASSES	(CLASS_STEPS * (1 + ilog2(CLASS_MAX / (BLOCK_ALIGN * CLASS_STEPS))))

/**
 * struct kalloc_run_shape - what a free needs to know of a class's runs
 * @magic: see class_slot()
 * @magic_bound: likewise
 * @states_at: where in a run the state bytes start; 0 if they are in the page map
 */
struct kalloc_run_shape {
	u32 magic;
	u16 magic_bound, states_at;
};

/**
 * struct kalloc_classes - the classes, by number
 * @shape: of its runs
 * @size: the usable size of its blocks
 * @slots: in one of its runs; 0 if it never has runs
 * @of_request: the class of each request, by its size less 1 in units of 8
 */
struct kalloc_classes {
	struct kalloc_run_shape shape[NR_CLASSES];
	u16 size[NR_CLASSES];
	u8 slots[NR_CLASSES];
	u8 of_request[CLASS_MAX / BLOCK_ALIGN];
};

extern struct kalloc_classes kalloc_classes;

void kalloc_classes_init(void);

/* @size is 1 to CLASS_MAX. */
static __always_inline unsigned long class_of(size_t size)
{
	return *(kalloc_classes.of_request + (size - 1) / BLOCK_ALIGN);
}

/* Every caller has proved @class to be in range, so the bounds sanitizer is not asked to. */
static __always_inline const struct kalloc_run_shape *class_shape(unsigned long class)
{
	return kalloc_classes.shape + class;
}

static __always_inline u32 class_size(unsigned long class)
{
	return *(kalloc_classes.size + class);
}

static __always_inline u32 class_slots(unsigned long class)
{
	return *(kalloc_classes.slots + class);
}

/* From one slot to the next. */
static __always_inline u32 class_stride(unsigned long class)
{
	return class_size(class) + SLOT_GAP;
}

/* Whether its runs have their bitmaps and states in their own frames. */
static __always_inline bool has_many_slots(unsigned long class)
{
	return class_shape(class)->states_at;
}

static __always_inline bool is_class(unsigned long value)
{
	return value - 1 < NR_CLASSES - 1;
}

/*
 * Whether a slot starts at @offset in a run of this class, and if so which. The magic is
 * just over 2^32 / stride. So the high half of the product is the quotient, and the
 * low half is small only if there is no remainder.
 */
static __always_inline bool class_slot(unsigned long class, u32 offset, unsigned long *slot)
{
	u64 product = (u64)offset * class_shape(class)->magic;

	*slot = product >> 32;
	return (u32)product < class_shape(class)->magic_bound;
}

#endif /* _KALLOC_CLASS_H */
