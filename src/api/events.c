// SPDX-License-Identifier: GPL-2.0
/* What every arena does when the machine changes: memory runs short, or a CPU goes offline. */
#include <linux/cpuhotplug.h>

#include "../compat.h"
#include "events.h"
#include "trim.h"

static struct shrinker *shrinker;
static int hotplug_state;

/* An estimate: cached blocks may not make up whole pages. */
static size_t spare_bytes(struct kalloc_arena *arena)
{
	return min(kalloc_spare_estimate(arena) + kalloc_caches_may_hold(&arena->caches),
		   READ_ONCE(arena->pool.chunks.held) - READ_ONCE(arena->reserve_held));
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
			pages += kalloc_shrink_to(arena, 0) >> PAGE_SHIFT;
			mutex_unlock(&arena->pool.mutex);
		}
	}
	mutex_unlock(&kalloc_arenas_mutex);
	return pages ?: SHRINK_STOP;
}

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
	if (shrinker)
		return 0;
	cpuhp_remove_state_nocalls(hotplug_state);
	return -ENOMEM;
}

void kalloc_events_exit(void)
{
	shrinker_free(shrinker);
	cpuhp_remove_state_nocalls(hotplug_state);
}
