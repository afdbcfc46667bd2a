/* SPDX-License-Identifier: GPL-2.0 */
/* Threads on every CPU that allocate, resize and free each other's blocks, checking contents. */
#ifndef _KALLOC_TEST_CROWD_H
#define _KALLOC_TEST_CROWD_H

#include "harness.h"

/* Called again and again while the crowd works. Must not abort the case. */
typedef void (*kt_meddle_t)(struct kunit *test, struct kalloc_arena *arena, unsigned int round);

/*
 * Runs until each thread has handed over @blocks blocks and @meddle has been
 * called @rounds times. Then frees what is left; the counts must come out even.
 */
void kt_run_crowd(struct kunit *test, struct kalloc_arena *arena, unsigned int blocks,
		  kt_meddle_t meddle, unsigned int rounds);

#endif /* _KALLOC_TEST_CROWD_H */
