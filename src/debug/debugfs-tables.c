// SPDX-License-Identifier: GPL-2.0
/* The files that are tables: "classes" and "histogram", each from one walk, and "locks". */
#include <linux/log2.h>
#include <linux/seq_file.h>

#include "../heap/walk.h"
#include "../slab/class.h"
#include "debugfs.h"

#define NR_ORDERS	(ilog2(CHUNK_MAX) + 1)

struct row {
	size_t live, cached, free, runs, bytes;
};

/* A row for each class, then one for each power of two above them. */
static unsigned int row_of(u32 usable)
{
	return usable <= CLASS_MAX ? class_of(max(usable, 1U)) : NR_CLASSES + order_base_2(usable);
}

static void count_class(struct kalloc_block block, const struct kalloc_info *info, void *rows)
{
	struct row *row = (struct row *)rows + row_of(info->usable);

	if (!info->slots)
		return;
	row->runs += info->kind == KALLOC_RUN;
	row->live += info->taken - info->cached;
	row->cached += info->cached;
	row->free += info->slots - info->taken;
	row->bytes += block_size(block);
}

int kalloc_classes_show(struct seq_file *m, void *unused)
{
	struct row *rows = kcalloc(NR_CLASSES + NR_ORDERS, sizeof(*rows), GFP_KERNEL);
	struct kalloc_view *view = m->private;
	unsigned int i;
	int err;

	if (!rows)
		return -ENOMEM;
	err = kalloc_survey(view->pool, count_class, rows);
	seq_printf(m, "%8s %9s %9s %9s %7s %12s\n", "size", "live", "cached", "free", "runs",
		   "bytes");
	for (i = 1; i < NR_CLASSES + NR_ORDERS; i++)
		if (rows[i].bytes)
			seq_printf(m, "%8u %9zu %9zu %9zu %7zu %12zu\n",
				   i < NR_CLASSES ? class_size(i) : 1U << (i - NR_CLASSES),
				   rows[i].live, rows[i].cached, rows[i].free, rows[i].runs,
				   rows[i].bytes);
	kfree(rows);
	return err;
}

struct bar {
	size_t blocks, bytes;
};

static void count_free(struct kalloc_block block, const struct kalloc_info *info, void *bars)
{
	struct bar *bar = (struct bar *)bars + ilog2(block_size(block));

	if (info->kind == KALLOC_FREE) {
		bar->blocks++;
		bar->bytes += info->free_bytes;
	}
}

int kalloc_histogram_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view = m->private;
	struct bar bars[NR_ORDERS] = {};
	int err = kalloc_survey(view->pool, count_free, bars);
	unsigned int i;

	seq_printf(m, "%8s %8s %9s %12s\n", "from", "below", "blocks", "bytes");
	for (i = 0; i < NR_ORDERS; i++)
		if (bars[i].blocks)
			seq_printf(m, "%8u %8u %9zu %12zu\n", 1U << i, 2U << i, bars[i].blocks,
				   bars[i].bytes);
	return err;
}

int kalloc_locks_show(struct seq_file *m, void *unused)
{
	struct kalloc_pool *pool = ((struct kalloc_view *)m->private)->pool;
	struct kalloc_heap *heap;
	unsigned int i;

	seq_printf(m, "%4s %5s %20s\n", "heap", "kind", "acquisitions");
	for_each_heap(heap, i, pool)
		seq_printf(m, "%4u %5s %20llu\n", heap->id,
			   i < pool->nr_nodes ? "main" : i == pool->nr_nodes ? "spare" : "cpu",
			   data_race(heap->locks)); /* A count that is a little old will do. */
	return 0;
}
