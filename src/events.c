// SPDX-License-Identifier: GPL-2.0
/* What every arena does when the machine changes: memory runs short, or a CPU goes offline. */
#include <linux/cpuhotplug.h>

#include "compat.h"
#include "events.h"
#include "grow.h"

static struct shrinker *shrinker;
static int hotplug_state;

/* An estimate: free and cached bytes above the reserve may not make up whole chunks. */
static size_t spare_bytes(struct kalloc_arena *arena)
{
	size_t used = pool_used_estimate(&arena->pool) - caches_allotted_estimate(&arena->caches);
	size_t reserved = READ_ONCE(arena->pool.reserved);

	return min(reserved - arena->reserve, reserved - used);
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

/* Chunks are large and few, so one pass takes all that there is. */
static unsigned long scan_pages(struct shrinker *unused, struct shrink_control *sc)
{
	struct kalloc_arena *arena;
	unsigned long pages = 0;

	if (!mutex_trylock(&kalloc_arenas_mutex))
		return SHRINK_STOP;
	list_for_each_entry(arena, &kalloc_arenas, link) {
		if (spare_bytes(arena) && mutex_trylock(&arena->pool.mutex)) {
			kalloc_reclaim(arena);
			pages += kalloc_release_chunks(arena, 0) >> PAGE_SHIFT;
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
