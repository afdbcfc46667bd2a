// SPDX-License-Identifier: GPL-2.0
/*
 * A free cannot afford to tell the kernel's counters, and in NMI may not. So they are
 * told once a second, which is how stale they may be anyway, and whenever pages go back.
 */
#include <linux/mm.h>
#include <linux/timer.h>
#include <linux/vmstat.h>

#include "../compat.h"
#include "meminfo.h"
#include "trim.h"

static size_t above_reserve(const struct kalloc_arena *arena)
{
	return arena->pool.chunks.held - arena->reserve_held;
}

/*
 * The larger of two figures that are both on the safe side: the pages that are free now,
 * and what would be left if each live block kept as much as one can. The second covers
 * pages that only cached blocks keep.
 */
static size_t reclaimable_bytes(struct kalloc_arena *arena)
{
	size_t bytes = gives_by_the_page(arena) ? kalloc_spare_estimate(arena) : 0;
	u64 kept = gives_by_the_page(arena) ? 2 * PAGE_SIZE : CHUNK_MAX;
	struct kalloc_stats stats;

	bytes += virtual_cached_bytes(arena);
	if (bytes >= above_reserve(arena))
		return above_reserve(arena);
	kalloc_arena_stats(arena, &stats);
	kept = stats.used_bytes + kept * stats.live_blocks;
	return max_t(s64, bytes, above_reserve(arena) - kept);
}

static void tell_node(struct kalloc_arena *arena, unsigned int node, long pages)
{
	int nid = arena->supply.node != NUMA_NO_NODE ? arena->supply.node : node;
	long *told = &arena->meminfo.pages[node];

	if (pages != *told)
		mod_node_page_state(NODE_DATA(node_online(nid) ? nid : first_online_node),
				    NR_KERNEL_MISC_RECLAIMABLE, pages - *told);
	*told = pages;
}

/* The pages are shared out between the nodes as the free bytes of their main heaps are. */
void kalloc_meminfo_update(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;
	size_t free[MAX_NODES], all = 0;
	unsigned int node;
	long pages;

	if (!supply_has_pages(&arena->supply))
		return;
	pages = reclaimable_bytes(arena) >> PAGE_SHIFT;
	for (node = 0; node < pool->nr_nodes; node++) {
		free[node] = data_race(pool->heaps[node]->free_bytes) + 1; /* an estimate */
		all += free[node];
	}
	for (node = 0; node < pool->nr_nodes; node++)
		tell_node(arena, node, div64_u64((u64)pages * free[node], all));
}

void kalloc_meminfo_watch(struct kalloc_arena *arena)
{
	if (supply_has_pages(&arena->supply) && !delayed_work_pending(&arena->meminfo.work))
		queue_delayed_work(kalloc_unbound_wq, &arena->meminfo.work,
				   round_jiffies_relative(HZ));
}

static void look_again(struct work_struct *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, meminfo.work.work);

	mutex_lock(&arena->pool.mutex);
	kalloc_meminfo_update(arena);
	if (above_reserve(arena))
		kalloc_meminfo_watch(arena);
	mutex_unlock(&arena->pool.mutex);
}

void kalloc_meminfo_init(struct kalloc_arena *arena)
{
	INIT_DELAYED_WORK(&arena->meminfo.work, look_again);
}

/* Nothing can grow the arena any more. */
void kalloc_meminfo_exit(struct kalloc_arena *arena)
{
	unsigned int node;

	cancel_delayed_work_sync(&arena->meminfo.work);
	for (node = 0; node < MAX_NODES; node++)
		tell_node(arena, node, 0);
}
