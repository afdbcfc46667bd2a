// SPDX-License-Identifier: GPL-2.0
/* The debugfs tree, the stats files, and the files that change an arena. */
#include <linux/debugfs.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "../heap/report.h"
#include "debugfs.h"
#include "owners.h"
#include "size.h"
#include "stacks.h"

static struct dentry *top, *arenas_dir;
static LIST_HEAD(views);
static DEFINE_MUTEX(views_mutex);

#define STAT(field) { #field, offsetof(struct kalloc_stats, field) }

static const struct {
	const char *name;
	size_t offset;
} fields[] = {
	STAT(reserved_bytes), STAT(limit_bytes), STAT(used_bytes), STAT(cached_bytes),
	STAT(free_bytes), STAT(overhead_bytes), STAT(metadata_bytes), STAT(peak_used_bytes),
	STAT(peak_extent_bytes), STAT(largest_free), STAT(fragmentation_pct), STAT(live_blocks),
	STAT(chunks), STAT(allocs), STAT(frees), STAT(failures), STAT(busy_failures),
	STAT(bad_frees), STAT(splits), STAT(merges), STAT(searches), STAT(blocks_examined),
	STAT(lock_acquisitions),
};

static_assert(ARRAY_SIZE(fields) * sizeof(u64) == sizeof(struct kalloc_stats));

static void show_stats(struct seq_file *m, const struct kalloc_view *view)
{
	struct kalloc_stats stats;
	unsigned int i;

	/* Whoever has seen a count here finds its lines in the log. */
	kalloc_arena_stats(view->arena, &stats);
	kalloc_reports_flush();
	seq_printf(m, "arena %s\npolicy %s", view->pool->name, READ_ONCE(view->pool->policy)->name);
	for (i = 0; i < ARRAY_SIZE(fields); i++) {
		seq_putc(m, '\n');
		seq_puts(m, fields[i].name);
		seq_put_decimal_ull(m, " ", *(u64 *)((void *)&stats + fields[i].offset));
	}
	seq_puts(m, "\n\n");
}

/* One record, so that no arena is skipped or repeated when the list changes between reads. */
static int all_stats_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view;

	mutex_lock(&views_mutex);
	list_for_each_entry(view, &views, link) {
		if (seq_has_overflowed(m))
			break;
		show_stats(m, view);
	}
	mutex_unlock(&views_mutex);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(all_stats);

static int stats_show(struct seq_file *m, void *unused)
{
	show_stats(m, m->private);
	return 0;
}

static int check_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view = m->private;

	seq_puts(m, kalloc_arena_check(view->arena) ? "damaged: see the kernel log\n" : "ok\n");
	return 0;
}

static int policy_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view = m->private;

	seq_printf(m, "%s\n", READ_ONCE(view->pool->policy)->name);
	return 0;
}

static int limit_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view = m->private;

	seq_printf(m, "%zu\n", READ_ONCE(view->pool->chunks.limit));
	return 0;
}

static int min_free_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view = m->private;

	seq_printf(m, "%zu\n", READ_ONCE(*view->min_free));
	return 0;
}

static int track_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view = m->private;

	seq_printf(m, "%d\n", !!rcu_access_pointer(view->stacks));
	return 0;
}

static int fail_show(struct seq_file *m, void *unused)
{
	struct kalloc_view *view = m->private;

	seq_printf(m, "%u %u\n", atomic_read(&view->faults->nth),
		   atomic_read(&view->faults->every));
	return 0;
}

static int policy_store(struct kalloc_view *view, char *text)
{
	return kalloc_arena_set_policy(view->arena, text);
}

static int limit_store(struct kalloc_view *view, char *text)
{
	size_t limit;

	return kalloc_parse_size(text, &limit) ?: kalloc_arena_set_limit(view->arena, limit);
}

static int min_free_store(struct kalloc_view *view, char *text)
{
	size_t min_free;
	int err = kalloc_parse_size(text, &min_free);

	if (err)
		return err;
	if (min_free > READ_ONCE(view->pool->chunks.limit) || PFN_DOWN(min_free) > totalram_pages())
		return -ERANGE;
	WRITE_ONCE(*view->min_free, min_free);
	view->stock_up(view->arena);
	return 0;
}

/* 0 is off, 1 is on, and more is on with room for so many blocks. */
static int track_store(struct kalloc_view *view, char *text)
{
	size_t blocks;
	int err = kalloc_parse_size(text, &blocks);

	if (err)
		return err;
	if (blocks)
		return kalloc_stacks_start(view, blocks == 1 ? 0 : blocks);
	kalloc_stacks_stop(view);
	return 0;
}

static int fail_store(struct kalloc_view *view, char *text)
{
	unsigned int nth, every = 0;
	char *second = strpbrk(text, " \t");

	if (second)
		*second++ = '\0';
	if (kstrtouint(text, 0, &nth) || (second && kstrtouint(skip_spaces(second), 0, &every)))
		return -EINVAL;
	kalloc_arena_inject_faults(view->arena, nth, every);
	return 0;
}

static int trim_store(struct kalloc_view *view, char *text)
{
	kalloc_arena_trim(view->arena);
	return 0;
}

static int reset_peak_store(struct kalloc_view *view, char *text)
{
	kalloc_arena_reset_peak(view->arena);
	return 0;
}

static ssize_t write_text(struct file *file, const char __user *user, size_t len,
			  int (*store)(struct kalloc_view *, char *))
{
	struct kalloc_view *view = file_inode(file)->i_private;
	char text[KALLOC_NAME_MAX] = "";

	if (len >= sizeof(text))
		return -EINVAL;
	if (copy_from_user(text, user, len))
		return -EFAULT;
	return store(view, strim(text)) ?: len;
}

#define DEFINE_WRITE(name)								\
static ssize_t name##_write(struct file *file, const char __user *user, size_t len,	\
			    loff_t *pos)						\
{											\
	return write_text(file, user, len, name##_store);				\
}

#define DEFINE_SETTING(name)								\
DEFINE_WRITE(name)									\
static int name##_open(struct inode *inode, struct file *file)				\
{											\
	return single_open(file, name##_show, inode->i_private);			\
}											\
static const struct file_operations name##_fops = {					\
	.owner = THIS_MODULE, .open = name##_open, .read = seq_read, .write = name##_write, \
	.llseek = seq_lseek, .release = single_release,					\
}

#define DEFINE_ACTION(name)								\
DEFINE_WRITE(name)									\
static const struct file_operations name##_fops = { .owner = THIS_MODULE, .write = name##_write }

DEFINE_SHOW_ATTRIBUTE(stats);
DEFINE_SHOW_ATTRIBUTE(check);
DEFINE_SHOW_ATTRIBUTE(kalloc_classes);
DEFINE_SHOW_ATTRIBUTE(kalloc_histogram);
DEFINE_SHOW_ATTRIBUTE(kalloc_locks);
DEFINE_SHOW_ATTRIBUTE(kalloc_owners);
DEFINE_SETTING(policy);
DEFINE_SETTING(limit);
DEFINE_SETTING(min_free);
DEFINE_SETTING(track);
DEFINE_SETTING(fail);
DEFINE_ACTION(trim);
DEFINE_ACTION(reset_peak);

static const struct {
	const char *name;
	const struct file_operations *fops;
	umode_t mode;
} files[] = {
	{ "stats", &stats_fops, 0444 },
	{ "classes", &kalloc_classes_fops, 0400 },
	{ "histogram", &kalloc_histogram_fops, 0400 },
	{ "locks", &kalloc_locks_fops, 0400 },
	{ "map", &kalloc_map_fops, 0400 },
	{ "check", &check_fops, 0400 },
	{ "owners", &kalloc_owners_fops, 0400 },
	{ "policy", &policy_fops, 0600 },
	{ "limit", &limit_fops, 0600 },
	{ "min_free", &min_free_fops, 0600 },
	{ "track", &track_fops, 0600 },
	{ "fail", &fail_fops, 0600 },
	{ "trim", &trim_fops, 0200 },
	{ "reset_peak", &reset_peak_fops, 0200 },
};

void kalloc_debugfs_add(struct kalloc_view *view)
{
	unsigned int i;

	mutex_lock(&views_mutex);
	list_add_tail(&view->link, &views);
	mutex_unlock(&views_mutex);
	view->dir = debugfs_create_dir(view->pool->name, arenas_dir);
	for (i = 0; i < ARRAY_SIZE(files); i++)
		debugfs_create_file(files[i].name, files[i].mode, view->dir, view, files[i].fops);
}

/* This waits for reads and writes that are under way. Later ones fail. */
void kalloc_debugfs_remove(struct kalloc_view *view)
{
	debugfs_remove(view->dir);
	mutex_lock(&views_mutex);
	list_del(&view->link);
	mutex_unlock(&views_mutex);
}

void __init kalloc_debugfs_init(void)
{
	top = debugfs_create_dir("kalloc", NULL);
	arenas_dir = debugfs_create_dir("arenas", top);
	debugfs_create_file("stats", 0444, top, NULL, &all_stats_fops);
}

void kalloc_debugfs_exit(void)
{
	debugfs_remove(top);
}
