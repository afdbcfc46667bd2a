// SPDX-License-Identifier: GPL-2.0
/* What every arena does when the machine changes: memory runs short, or a CPU goes offline. */
#include <linux/cpuhotplug.h>
#include <linux/oom.h>
#include <linux/rculist.h>

#include "../compat.h"
#include "events.h"
#include "stock.h"
#include "trim.h"

#define ARENAS_NAMED	5

static struct shrinker *shrinker;
static int hotplug_state;

/* An estimate: cached blocks may not make up whole pages. Reclaim may not enter the DMA layer. */
static size_t spare_bytes(struct kalloc_arena *arena)
{
	size_t held = READ_ONCE(arena->pool.chunks.held);
	size_t keep = max(READ_ONCE(arena->reserve_held), kalloc_stock_floor(arena));

	if (!supply_has_pages(&arena->supply))
		return 0;
	return min(kalloc_spare_estimate(arena) + kalloc_caches_may_hold(&arena->caches) +
		   virtual_cached_bytes(arena),
		   held - min(held, keep));
}

static unsigned long count_pages(struct shrinker *unused, struct shrink_control *sc)
{
	struct kalloc_arena *arena;
	unsigned long pages = 0;

	if (!mutex_trylock(&kalloc_arenas_mutex))
		return 0;
	list_for_each_entry(arena, &kalloc_arenas, link)
		pages += spare_bytes(arena) >> PAGE_SHIFT;
	mutex_unlock(&kalloc_arenas_mutex);
	return pages;
}

/* Finding free pages takes a walk, so one pass takes all that there is. */
static unsigned long scan_pages(struct shrinker *unused, struct shrink_control *sc)
{
	struct kalloc_arena *arena;
	unsigned long pages = 0;

	if (!mutex_trylock(&kalloc_arenas_mutex))
		return SHRINK_STOP;
	list_for_each_entry(arena, &kalloc_arenas, link) {
		if (spare_bytes(arena) && mutex_trylock(&arena->pool.mutex)) {
			kalloc_reclaim(arena, UNISOLATED_CPUS);
			pages += kalloc_shrink_to(arena, kalloc_stock_floor(arena)) / PAGE_SIZE;
			keep_min_free(arena, 0);
			mutex_unlock(&arena->pool.mutex);
		}
	}
	mutex_unlock(&kalloc_arenas_mutex);
	mm_account_reclaimed_pages(pages);
	return pages ?: SHRINK_STOP;
}

static size_t held_kib(const struct kalloc_arena *arena)
{
	return arena ? READ_ONCE(arena->pool.chunks.held) / SZ_1K : 0;
}

/* Keep @largest in order, with NULL after its last arena. */
static void rank(struct kalloc_arena **largest, struct kalloc_arena *arena)
{
	unsigned int i;

	for (i = 0; i < ARENAS_NAMED; i++)
		if (held_kib(arena) > held_kib(largest[i]))
			swap(arena, largest[i]);
}

/* The kernel's own report has no line for these pages. */
static int name_largest(struct notifier_block *unused, unsigned long action, void *freed)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL, DEFAULT_RATELIMIT_BURST);
	struct kalloc_arena *largest[ARENAS_NAMED] = {}, *arena;
	size_t total = 0;
	unsigned int i;

	if (!__ratelimit(&limit))
		return NOTIFY_DONE;
	rcu_read_lock();
	list_for_each_entry_rcu(arena, &kalloc_arenas, link) {
		if (arena->supply.source == &kalloc_range_source)
			continue;
		total += held_kib(arena);
		rank(largest, arena);
	}
	pr_warn("out of memory, with %zu KiB in arenas\n", total);
	for (i = 0; i < ARENAS_NAMED && largest[i]; i++)
		pr_warn("arena %s holds %zu KiB, of which %zu KiB are free\n",
			largest[i]->pool.name, held_kib(largest[i]),
			pool_free_estimate(&largest[i]->pool) / SZ_1K);
	rcu_read_unlock();
	return NOTIFY_DONE;
}

static struct notifier_block oom_notifier = { .notifier_call = name_largest };

static int cpu_dead(unsigned int cpu)
{
	struct kalloc_arena *arena;

	mutex_lock(&kalloc_arenas_mutex);
	list_for_each_entry(arena, &kalloc_arenas, link) {
		mutex_lock(&arena->pool.mutex);
		kalloc_caches_drain_dead(&arena->caches, cpu);
		mutex_unlock(&arena->pool.mutex);
	}
	mutex_unlock(&kalloc_arenas_mutex);
	return 0;
}

int __init kalloc_events_init(void)
{
	hotplug_state = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "kalloc:dead", NULL,
						  cpu_dead);
	if (hotplug_state < 0)
		return hotplug_state;
	shrinker = kalloc_shrinker_add(count_pages, scan_pages);
	if (!shrinker) {
		cpuhp_remove_state_nocalls(hotplug_state);
		return -ENOMEM;
	}
	register_oom_notifier(&oom_notifier);
	return 0;
}

void kalloc_events_exit(void)
{
	unregister_oom_notifier(&oom_notifier);
	shrinker_free(shrinker);
	cpuhp_remove_state_nocalls(hotplug_state);
}
