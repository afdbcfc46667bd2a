/* SPDX-License-Identifier: GPL-2.0 */
/* /sys/kernel/debug/kalloc. Each file's private data is its arena. */
#ifndef _KALLOC_DEBUGFS_H
#define _KALLOC_DEBUGFS_H

#include "arena.h"

struct seq_file;

void kalloc_debugfs_init(void);
void kalloc_debugfs_exit(void);
void kalloc_debugfs_add(struct kalloc_arena *arena);
void kalloc_debugfs_remove(struct kalloc_arena *arena);

/* debugfs-tables.c */
int kalloc_classes_show(struct seq_file *m, void *unused);
int kalloc_histogram_show(struct seq_file *m, void *unused);

/* debugfs-map.c */
extern const struct file_operations kalloc_map_fops;

#endif /* _KALLOC_DEBUGFS_H */
