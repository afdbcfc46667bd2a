/* SPDX-License-Identifier: GPL-2.0 */
/* An address space with the kernel's upper half, and a lower half of its own. */
#ifndef _KALLOC_BENCH_SPACE_H
#define _KALLOC_BENCH_SPACE_H

#include <linux/list.h>

/**
 * struct space - private pages at low addresses, for kernel mode
 * @top: the top page table; NULL if the space does not exist
 * @pages: all that it has mapped, and its other page tables
 * @outer_cr3: what to go back to; 0 unless the CPU is in the space
 */
struct space {
	unsigned long *top;
	struct list_head pages;
	unsigned long outer_cr3;
};

int space_create(struct space *space);
int space_map(struct space *space, unsigned long start, unsigned long end);
void space_enter(struct space *space);
void space_leave(struct space *space);
void space_destroy(struct space *space);

#endif /* _KALLOC_BENCH_SPACE_H */
