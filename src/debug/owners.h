/* SPDX-License-Identifier: GPL-2.0 */
/* The live blocks of an arena, by call stack or by call site. */
#ifndef _KALLOC_OWNERS_H
#define _KALLOC_OWNERS_H

#include "debugfs.h"

int kalloc_owners_show(struct seq_file *m, void *unused);
void kalloc_owners_report(struct kalloc_view *view);

#endif /* _KALLOC_OWNERS_H */
