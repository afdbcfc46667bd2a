/* SPDX-License-Identifier: GPL-2.0 */
/* One function on several CPUs at once. */
#ifndef _KALLOC_BENCH_CREW_H
#define _KALLOC_BENCH_CREW_H

#include <linux/atomic.h>

/**
 * struct crew - threads that work in step, one on each of the first CPUs
 * @size: how many
 * @work: what each runs; @index counts from 0
 * @arrivals: calls of crew_meet() so far
 */
struct crew {
	unsigned int size;
	void (*work)(struct crew *crew, unsigned int index);
	atomic_t arrivals;
};

int crew_run(struct crew *crew);
void crew_meet(struct crew *crew);

#endif /* _KALLOC_BENCH_CREW_H */
