// SPDX-License-Identifier: GPL-2.0
/* Adding up the live blocks of a tracked arena by call site. */
#include <linux/hash.h>
#include <linux/kallsyms.h>
#include <linux/seq_file.h>
#include <linux/sort.h>

#include "../heap/walk.h"
#include "debugfs.h"
#include "guard.h"
#include "owners.h"

#define SITE_BITS	12
#define NR_SITES	BIT(SITE_BITS)
#define SITE_PROBES	32
#define REPORTED_SITES	20

struct site {
	unsigned long caller;	/* 0 for all those that found no place in the table */
	size_t bytes, blocks;
};

static struct site *site_of(struct site *sites, unsigned long caller)
{
	u32 first = hash_long(caller, SITE_BITS), i;

	for (i = 0; i < SITE_PROBES; i++) {
		struct site *site = &sites[(first + i) % NR_SITES];

		if (!site->blocks)
			site->caller = caller;
		if (site->caller == caller)
			return site;
	}
	return &sites[NR_SITES];
}

/* Returns whether the block is live. */
static bool count_owner(struct site *sites, const void *p, u32 usable)
{
	const struct kalloc_owner *owner = kalloc_guard_owner(p, usable);

	if (owner) {
		struct site *site = site_of(sites, owner->caller);

		site->bytes += owner->size;
		site->blocks++;
	}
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

static int larger_first(const void *a, const void *b)
{
	const struct site *x = a, *y = b;

	return (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

/* Ends with a site that has no blocks. To be freed with kvfree(). */
static struct site *collect(struct kalloc_pool *pool)
{
	struct site *sites = kvcalloc(NR_SITES + 2, sizeof(*sites), GFP_KERNEL);
	size_t i, n = 0;

	if (!sites)
		return NULL;
	kalloc_survey(pool, count_block, sites);
	for (i = 0; i <= NR_SITES; i++)
		if (sites[i].blocks)
			sites[n++] = sites[i];
	sites[n].blocks = 0;
	sort(sites, n, sizeof(*sites), larger_first, NULL);
	return sites;
}

/* For an address that it cannot name, the kernel prints the address, which must not be shown. */
static const char *site_name(const struct site *site, char *buffer)
{
	if (!site->caller)
		return "(other sites)";
	sprint_symbol(buffer, site->caller);
	return !*buffer || str_has_prefix(buffer, "0x") ? "(no symbol)" : buffer;
}

int kalloc_owners_show(struct seq_file *m, void *unused)
{
	struct site *sites = collect(((struct kalloc_view *)m->private)->pool), *site;
	char name[KSYM_SYMBOL_LEN];

	if (!sites)
		return -ENOMEM;
	seq_printf(m, "%12s %9s site\n", "bytes", "blocks");
	for (site = sites; site->blocks; site++)
		seq_printf(m, "%12zu %9zu %s\n", site->bytes, site->blocks, site_name(site, name));
	kvfree(sites);
	return 0;
}

void kalloc_owners_report(struct kalloc_pool *pool)
{
	struct site *sites = collect(pool), rest = {};
	char name[KSYM_SYMBOL_LEN];
	size_t i;

	for (i = 0; sites && sites[i].blocks; i++) {
		if (i < REPORTED_SITES) {
			pr_warn("arena %s: still live: %zu bytes in %zu blocks from %s\n",
				pool->name, sites[i].bytes, sites[i].blocks,
				site_name(&sites[i], name));
		} else {
			rest.bytes += sites[i].bytes;
			rest.blocks += sites[i].blocks;
		}
	}
	if (rest.blocks)
		pr_warn("arena %s: still live: %zu bytes in %zu blocks from other sites\n",
			pool->name, rest.bytes, rest.blocks);
	kvfree(sites);
}
