/* SPDX-License-Identifier: GPL-2.0 */
/* /sys/kernel/debug/kalloc. Each file's private data is the view of its arena. */
#ifndef _KALLOC_DEBUGFS_H
#define _KALLOC_DEBUGFS_H

#include "../heap/pool.h"
#include "faults.h"

struct kalloc_caches;
struct kalloc_stacks;
struct seq_file;

typedef void (*kalloc_owner_visit_t)(unsigned long caller, size_t size, void *arg);

/**
 * struct kalloc_view - what an arena's files show and change
 * @arena: for the calls of kalloc.h
 * @pool: its memory
 * @caches: its per-CPU caches
 * @faults: its injected failures
 * @min_free: its setting of that name
 * @stock_up: makes a new @min_free take effect
 * @survey_mappings: visits the live blocks that no walk of the heaps finds
 * @stacks: NULL unless call stacks are being tracked; changes under the pool's mutex
 * @dir: its folder
 * @link: in the list of all views, the default arena's first
 */
struct kalloc_view {
	struct kalloc_arena *arena;
	struct kalloc_pool *pool;
	struct kalloc_caches *caches;
	struct kalloc_faults *faults;
	size_t *min_free;
	void (*stock_up)(struct kalloc_arena *arena);
	void (*survey_mappings)(struct kalloc_arena *arena, kalloc_owner_visit_t visit, void *arg);
	struct kalloc_stacks __rcu *stacks;
	struct dentry *dir;
	struct list_head link;
};

void kalloc_debugfs_init(void);
void kalloc_debugfs_exit(void);
void kalloc_debugfs_add(struct kalloc_view *view);
void kalloc_debugfs_remove(struct kalloc_view *view);

/* debugfs-tables.c */
int kalloc_classes_show(struct seq_file *m, void *unused);
int kalloc_histogram_show(struct seq_file *m, void *unused);
int kalloc_locks_show(struct seq_file *m, void *unused);

/* debugfs-map.c */
extern const struct file_operations kalloc_map_fops;

#endif /* _KALLOC_DEBUGFS_H */
