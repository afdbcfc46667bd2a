// SPDX-License-Identifier: GPL-2.0
/*
 * Adding up an arena's live blocks: by call stack while stacks are tracked, or else by the
 * call site that KALLOC_TRACK has put in each block.
 */
#include <linux/hash.h>
#include <linux/kallsyms.h>
#include <linux/seq_file.h>
#include <linux/sort.h>

#include "../heap/walk.h"
#include "guard.h"
#include "owners.h"
#include "stacks.h"

#define SITE_BITS	12
#define NR_SITES	BIT(SITE_BITS)
#define SITE_PROBES	32
#define REPORTED_SITES	20

static_assert(NR_STACKS <= NR_SITES);

/* The sites that found no place in the table share one that has no frames. */
struct site {
	size_t bytes, blocks;
	unsigned long frames[STACK_DEPTH + 1];	/* up to a 0 */
};

/**
 * struct census - who holds an arena's live blocks
 * @by_stack: stacks are being tracked
 * @no_record: see &struct kalloc_stacks
 * @no_stack: likewise
 * @no_unwind: likewise
 * @unknown: the blocks whose owner was not recorded
 * @sites: the rest, largest first, up to one that has no blocks
 */
struct census {
	bool by_stack;
	long no_record, no_stack, no_unwind;
	struct site unknown, sites[NR_SITES + 2];
};

static struct site *site_of(struct site *sites, unsigned long caller)
{
	u32 first = hash_long(caller, SITE_BITS), i;

	for (i = 0; i < SITE_PROBES; i++) {
		struct site *site = &sites[(first + i) % NR_SITES];

		if (!site->blocks)
			site->frames[0] = caller;
		if (site->frames[0] == caller)
			return site;
	}
	return &sites[NR_SITES];
}

static void count_site(unsigned long caller, size_t size, void *sites)
{
	struct site *site = site_of(sites, caller);

	site->bytes += size;
	site->blocks++;
}

/* Returns whether the block is live. */
static bool count_owner(struct site *sites, const void *p, u32 usable)
{
	const struct kalloc_owner *owner = kalloc_guard_owner(p, usable);

	if (owner)
		count_site(owner->caller, owner->size, sites);
	return owner;
}

static void count_block(struct kalloc_block block, const struct kalloc_info *info, void *sites)
{
	u32 i;

	for (i = 0; i < info->slots; i++) {
		/* A block's user may be stamping it right now; then its seal fails. */
		(void)data_race(count_owner(sites, info->payload + i * info->stride, info->usable));
	}
}

static void count_record(struct site *sites, struct kalloc_stacks *table, unsigned int i)
{
	const void *p = READ_ONCE(table->records[i].p);
	unsigned int id = READ_ONCE(table->records[i].stack), depth;
	size_t size;

	if (!p || !id--)
		return;
	/* Pairs with the release in intern(). */
	depth = smp_load_acquire(&table->stacks[id].depth);
	size = data_race(kalloc_usable_size(p)); /* It is 0 if the block has been freed since. */
	if (!depth || !size)
		return;
	if (!sites[id].blocks++)
		memcpy(sites[id].frames, table->stacks[id].frames, depth * sizeof(long));
	sites[id].bytes += size;
}

/* The mutex keeps the table, and the pages of a block that is freed meanwhile, from going. */
static void count_stacks(struct census *census, struct kalloc_view *view)
{
	struct kalloc_stacks *table;
	unsigned int i;

	mutex_lock(&view->pool->mutex);
	table = stacks_of(view);
	if (table) {
		for (i = 0; i < table->nr_records; i++) {
			count_record(census->sites, table, i);
			cond_resched();
		}
		census->by_stack = true;
		census->no_record = atomic_long_read(&table->no_record);
		census->no_stack = atomic_long_read(&table->no_stack);
		census->no_unwind = atomic_long_read(&table->no_unwind);
	}
	mutex_unlock(&view->pool->mutex);
}

static void count_unknown(struct census *census, struct kalloc_view *view)
{
	struct site *unknown = &census->unknown, *site;
	struct kalloc_stats stats;

	kalloc_arena_stats(view->arena, &stats);
	unknown->bytes = stats.used_bytes;
	unknown->blocks = stats.live_blocks;
	for (site = census->sites; site->blocks; site++) {
		unknown->bytes -= min(unknown->bytes, site->bytes);
		unknown->blocks -= min(unknown->blocks, site->blocks);
	}
}

static int larger_first(const void *a, const void *b)
{
	const struct site *x = a, *y = b;

	return (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

/* To be freed with kvfree(). */
static struct census *take_census(struct kalloc_view *view)
{
	struct census *census = kvzalloc(sizeof(*census), GFP_KERNEL);
	struct site *sites;
	size_t i, n = 0;
	bool by_site;

	if (!census)
		return NULL;
	sites = census->sites;
	count_stacks(census, view);
	by_site = !census->by_stack && view->pool->flags & KALLOC_TRACK;
	if (by_site) {
		kalloc_survey(view->pool, count_block, sites);
		view->survey_mappings(view->arena, count_site, sites);
	}
	for (i = 0; i <= NR_SITES; i++)
		if (sites[i].blocks)
			sites[n++] = sites[i];
	sites[n].blocks = 0;
	sort(sites, n, sizeof(*sites), larger_first, NULL);
	if (!by_site)
		count_unknown(census, view);
	return census;
}

/* For an address that it cannot name, the kernel prints the address, which must not be shown. */
static const char *frame_name(unsigned long frame, char *buffer)
{
	if (!frame)
		return "(other sites)";
	sprint_symbol(buffer, frame);
	return !*buffer || str_has_prefix(buffer, "0x") ? "(no symbol)" : buffer;
}

static void show_missed(struct seq_file *m, long calls, const char *what)
{
	if (calls)
		seq_printf(m, "missed: %ld allocations %s\n", calls, what);
}

int kalloc_owners_show(struct seq_file *m, void *unused)
{
	struct census *census = take_census(m->private);
	char name[KSYM_SYMBOL_LEN];
	const unsigned long *frame;
	const struct site *site;

	if (!census)
		return -ENOMEM;
	seq_printf(m, "%12s %9s site\n", "bytes", "blocks");
	for (site = census->sites; site->blocks && !seq_has_overflowed(m); site++) {
		seq_printf(m, "%12zu %9zu %s\n", site->bytes, site->blocks,
			   frame_name(site->frames[0], name));
		for (frame = site->frames + 1; *frame; frame++)
			seq_printf(m, "%24s %s\n", "<", frame_name(*frame, name));
	}
	if (census->unknown.blocks)
		seq_printf(m, "%12zu %9zu (not tracked)\n", census->unknown.bytes,
			   census->unknown.blocks);
	show_missed(m, census->no_record, "found the table of blocks full");
	show_missed(m, census->no_stack, "found the table of stacks full");
	show_missed(m, census->no_unwind, "could not be traced beyond their caller");
	kvfree(census);
	return 0;
}

static void report_site(const char *arena, const struct site *site, const char *name)
{
	pr_warn("arena %s: still live: %zu bytes in %zu blocks from %s\n", arena, site->bytes,
		site->blocks, name);
}

/* Log who holds the blocks of an arena that is being destroyed, if it is tracked in either way. */
void kalloc_owners_report(struct kalloc_view *view)
{
	const char *arena = view->pool->name;
	char name[KSYM_SYMBOL_LEN];
	const unsigned long *frame;
	struct census *census;
	struct site *site;

	if (!(view->pool->flags & KALLOC_TRACK) && !rcu_access_pointer(view->stacks))
		return;
	census = take_census(view);
	if (!census)
		return;
	for (site = census->sites; site->blocks; site++) {
		if (site < census->sites + REPORTED_SITES) {
			report_site(arena, site, frame_name(site->frames[0], name));
			for (frame = site->frames + 1; *frame; frame++)
				pr_warn("arena %s:   < %s\n", arena, frame_name(*frame, name));
		} else {
			census->unknown.bytes += site->bytes;
			census->unknown.blocks += site->blocks;
		}
	}
	if (census->unknown.blocks)
		report_site(arena, &census->unknown, "other sites");
	kvfree(census);
}
