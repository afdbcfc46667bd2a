/* SPDX-License-Identifier: GPL-2.0 */
/* The live blocks of an arena with KALLOC_TRACK, by call site. */
#ifndef _KALLOC_OWNERS_H
#define _KALLOC_OWNERS_H

#include "../heap/pool.h"

struct seq_file;

int kalloc_owners_show(struct seq_file *m, void *unused);
void kalloc_owners_report(struct kalloc_pool *pool);

#endif /* _KALLOC_OWNERS_H */
