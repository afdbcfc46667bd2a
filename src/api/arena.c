// SPDX-License-Identifier: GPL-2.0
/* Creating, changing and destroying arenas. */
#include <linux/ctype.h>
#include <linux/dma-mapping.h>
#include <linux/export.h>
#include <linux/mm.h>
#include <linux/nodemask.h>
#include <linux/rculist.h>

#include "../cache/loan.h"
#include "../debug/owners.h"
#include "../heap/report.h"
#include "../heap/walk.h"
#include "../pages/region.h"
#include "../textbook/textbook.h"
#include "free.h"
#include "grow.h"
#include "stock.h"
#include "trim.h"
#include "wait.h"
#include "worker.h"

#define ALIGN_MAX	SZ_1M

LIST_HEAD(kalloc_arenas);
DEFINE_MUTEX(kalloc_arenas_mutex);	/* over the list; taken before any pool's */

static struct kalloc_arena *default_arena;

static const char *name_fault(const char *name)
{
	const char *c;

	if (!*name)
		return "the name is empty";
	if (strnlen(name, KALLOC_NAME_MAX) == KALLOC_NAME_MAX)
		return "the name is too long";
	if (!strcmp(name, ".") || !strcmp(name, ".."))
		return "the name is no file name";
	for (c = name; *c; c++)
		if (*c == '/' || (isascii(*c) && !isgraph(*c)))
			return "the name has a '/', white space or a control character";
	return NULL;
}

static const char *config_fault(const struct kalloc_config *config)
{
	if (!config || (!config->reserve && !config->limit))
		return "reserve and limit are both zero";
	if (config->reserve > min_t(u64, ARENA_MAX, SIZE_MAX / 2))
		return "reserve is above the most that an arena can hold";
	if (config->limit && config->limit < config->reserve)
		return "limit is below reserve";
	if (config->align && (!is_power_of_2(config->align) || config->align > ALIGN_MAX))
		return "align is no power of two up to 1 MiB";
	if (config->flags & ~KALLOC_ALL_FLAGS)
		return "flags has an unknown bit";
	if (config->flags & KALLOC_BIND_NODE &&
	    ((unsigned int)config->node >= nr_node_ids || !node_state(config->node, N_MEMORY)))
		return "node is no NUMA node with memory";
	if (config->max_block > KALLOC_MAX_SIZE)
		return "max_block is above the largest block";
	return NULL;
}

/* Flags that do not go with each other, or with the arena's policy or source. */
static const char *mix_fault(const struct kalloc_config *config, const struct kalloc_policy *policy,
			     const struct kalloc_supply *supply)
{
	if (!supply_has_pages(supply) &&
	    config->flags & (KALLOC_BIND_NODE | KALLOC_VIRTUAL | KALLOC_ACCOUNT))
		return "bind-node, virtual and account need pages from the page allocator";
	if (supply->source == &kalloc_dma_source && policy->ops != &kalloc_slab_ops)
		return "coherent memory may not allow atomics, and only the slab policy needs none";
	if (!(config->flags & KALLOC_VIRTUAL))
		return NULL;
	if (config->flags & KALLOC_DMA)
		return "a virtual block is not physically contiguous, so it is not safe for dma";
	if (policy->ops != &kalloc_slab_ops)
		return "virtual needs blocks of whole pages, which only the slab policy has";
	if (config->align > PAGE_SIZE)
		return "a virtual block is aligned to no more than a page";
	return NULL;
}

/* Returns ERR_PTR(@err). @name may be NULL. */
void *kalloc_refuse_arena(const char *name, const char *why, int err)
{
	name = name ?: "";
	pr_err("cannot create arena \"%*pE\": %s\n", (int)strnlen(name, KALLOC_NAME_MAX), name,
	       why);
	return ERR_PTR(err);
}

/* Only an arena that chooses its pages has several nodes. The textbook's policies have one heap. */
static int init_pool(struct kalloc_arena *arena, const struct kalloc_policy *policy, u32 align,
		     bool cached)
{
	struct kalloc_pool *pool = &arena->pool;
	unsigned int nodes = 1, heaps = 1;

	if (policy->ops == &kalloc_slab_ops) {
		if (num_online_nodes() > 1 && !(pool->flags & KALLOC_BIND_NODE) &&
		    supply_has_pages(&arena->supply))
			nodes = min_t(unsigned int, nr_node_ids, MAX_NODES);
		heaps = kalloc_heaps_wanted(nodes, pool->chunks.limit, cached);
	}
	return kalloc_pool_init(pool, policy, align, nodes, heaps);
}

static void update_cached_max(struct kalloc_arena *arena)
{
	bool tries = arena->caches.cpu && !arena->faults.on;

	WRITE_ONCE(arena->cached_max, tries ? KALLOC_MAX_SIZE : 0);
	WRITE_ONCE(arena->plain_max, tries ? CLASS_MAX : 0);
}

static int arena_init(struct kalloc_arena *arena, const struct kalloc_policy *policy,
		      const struct kalloc_config *config)
{
	bool guarded = config->flags & (KALLOC_DEBUG | KALLOC_TRACK), cached;
	u32 align = max_t(u32, config->align, BLOCK_ALIGN);
	struct kalloc_pool *pool = &arena->pool;
	int err;

	if (config->flags & KALLOC_DMA)
		align = max_t(u32, align, max_t(u32, dma_get_cache_alignment(), cache_line_size()));
	cached = policy->ops == &kalloc_slab_ops && align <= FRAME_BYTES && !guarded &&
		 !(config->flags & KALLOC_NO_CACHE);
	arena->reserve = PAGE_ALIGN(config->reserve);
	arena->min_free = config->min_free;
	arena->reclaim = config->reclaim;
	arena->data = config->data;
	pool->flags = config->flags;
	kalloc_chunks_init(&pool->chunks, kalloc_round_limit(config->limit ?: config->reserve));
	kalloc_supply_init(&arena->supply,
			   config->flags & KALLOC_BIND_NODE ? config->node : NUMA_NO_NODE,
			   config->flags & KALLOC_ACCOUNT);
	kalloc_mappings_init(arena);
	kalloc_meminfo_init(arena);
	kalloc_ratelimit_init(&arena->failure_limit);
	kalloc_waiters_init(&arena->waiters);
	kalloc_worker_init(arena);

	err = init_pool(arena, policy, align, cached);
	if (!err && guarded) {
		arena->guard = kalloc_guard_create(pool, &arena->guard_bytes);
		err = arena->guard ? 0 : -ENOMEM;
	}
	if (!err && cached)
		err = kalloc_caches_init(&arena->caches, pool);
	update_cached_max(arena);
	arena->align_mask = align - 1;
	/* Under init_on_free, kmalloc's new blocks are all zero. Ours have had links in them. */
	if (want_init_on_alloc(0) || want_init_on_free())
		arena->added_gfp = __GFP_ZERO;
	return err;
}

static void free_after_rcu(struct rcu_head *rcu)
{
	struct kalloc_arena *arena = container_of(rcu, struct kalloc_arena, rcu);

	kalloc_caches_exit(&arena->caches);
	kalloc_pool_exit(&arena->pool);
	kfree(arena->guard);
	kfree(arena);
}

/* Give back every chunk but, if @keeps_reserve, the reserve's. */
static void drop_chunks(struct kalloc_arena *arena, bool keeps_reserve)
{
	struct kalloc_chunk *chunk;
	u32 ref = 0;

	while ((chunk = kalloc_chunks_next(&arena->pool.chunks, ref))) {
		ref = chunk_first_ref(chunk) + 1;
		if (!keeps_reserve || !chunk->reserve)
			kalloc_drop_chunk(arena, chunk, keeps_reserve);
	}
}

/* A stray free may be looking at the arena through the page map, hence RCU. */
static void arena_free(struct kalloc_arena *arena)
{
	kalloc_mappings_forget(arena);
	kalloc_worker_exit(arena);
	kalloc_meminfo_exit(arena);
	drop_chunks(arena, false);
	kalloc_supply_exit(&arena->supply);
	kalloc_report_stray_kfrees(arena, _RET_IP_);
	kalloc_chunks_exit(&arena->pool.chunks);
	/* The callers that they name may be in a module that is about to go. */
	kalloc_reports_flush();
	call_rcu(&arena->rcu, free_after_rcu);
}

static bool name_taken(const char *name)
{
	struct kalloc_arena *arena;

	list_for_each_entry(arena, &kalloc_arenas, link)
		if (!strcmp(arena->pool.name, name))
			return true;
	return false;
}

static void number_name(char *name)
{
	static atomic_t last;

	snprintf(name, KALLOC_NAME_MAX, "arena-%u", atomic_inc_return(&last));
}

static bool arena_register(struct kalloc_arena *arena, bool numbered)
{
	bool taken;

	mutex_lock(&kalloc_arenas_mutex);
	while ((taken = name_taken(arena->pool.name)) && numbered)
		number_name(arena->pool.name);
	if (!taken)
		list_add_tail_rcu(&arena->link, &kalloc_arenas);
	mutex_unlock(&kalloc_arenas_mutex);
	return !taken;
}

/* Returns why not, and sets *@err. */
static const char *arena_set_up(struct kalloc_arena *arena, const struct kalloc_policy *policy,
				const struct kalloc_config *config, int *err)
{
	size_t first = PAGE_SIZE;

	*err = arena_init(arena, policy, config);
	if (*err)
		return "no memory for its descriptors";
	if (config->max_block) {
		first = kalloc_chunk_need(arena, arena_round(arena, config->max_block),
					  arena->pool.align);
		*err = -EINVAL;
		if (first > min_t(size_t, arena->reserve, CHUNK_MAX))
			return "reserve is too small to serve max_block";
	}
	if (arena->supply.source == &kalloc_range_source &&
	    kalloc_chunk_need(arena, arena_round(arena, 1), arena->pool.align) > arena->reserve) {
		*err = -EINVAL;
		return "the memory is too small for one block";
	}
	*err = kalloc_take_reserve(arena, first, GFP_KERNEL);
	if (*err == -EBUSY)
		return "the memory is in an arena already";
	if (*err && !supply_has_pages(&arena->supply))
		return "no memory for the reserve or its descriptors";
	return *err ? "the page allocator cannot supply the reserve" : NULL;
}

/* Of @supply, only the source and what that needs are set. */
struct kalloc_arena *kalloc_arena_create_from(const char *name, const struct kalloc_config *config,
					      const struct kalloc_supply *supply)
{
	const char *why = name ? name_fault(name) : NULL;
	const struct kalloc_policy *policy;
	struct kalloc_arena *arena;
	int err;

	might_sleep();
	why = why ?: config_fault(config);
	if (why)
		return kalloc_refuse_arena(name, why, -EINVAL);
	policy = kalloc_policy_find(config->policy);
	if (!policy)
		return ERR_PTR(-EINVAL);
	why = mix_fault(config, policy, supply);
	if (why)
		return kalloc_refuse_arena(name, why, -EINVAL);
	arena = kzalloc(sizeof(*arena), GFP_KERNEL);
	if (!arena)
		return kalloc_refuse_arena(name, "no memory for its descriptors", -ENOMEM);

	arena->supply = *supply;
	if (name)
		strscpy(arena->pool.name, name, KALLOC_NAME_MAX);
	else
		number_name(arena->pool.name);
	why = arena_set_up(arena, policy, config, &err);
	if (!why && !arena_register(arena, !name)) {
		why = "the name is taken";
		err = -EEXIST;
	}
	if (why) {
		arena_free(arena);
		return kalloc_refuse_arena(name, why, err);
	}
	kalloc_stock_up(arena);
	arena->view = (struct kalloc_view){
		arena, &arena->pool, &arena->caches, &arena->faults, &arena->min_free,
		kalloc_stock_up, kalloc_mappings_survey
	};
	kalloc_debugfs_add(&arena->view);
	return arena;
}

struct kalloc_arena *kalloc_arena_create(const char *name, const struct kalloc_config *config)
{
	struct kalloc_supply supply = { &kalloc_page_source };

	return kalloc_arena_create_from(name, config, &supply);
}
EXPORT_SYMBOL_GPL(kalloc_arena_create);

static const char *range_fault(const struct kalloc_config *config, void *base, size_t size)
{
	if (config->reserve || config->limit)
		return "reserve and limit must be zero, since the size sets them";
	if (!base || !PAGE_ALIGNED(base))
		return "the memory does not start at a page";
	if (size < PAGE_SIZE)
		return "the memory is too small for one block";
	if (!PAGE_ALIGNED(size))
		return "the size is not in whole pages";
	if (size > min_t(u64, ARENA_MAX, ULONG_MAX - (unsigned long)base))
		return "the size is above the most that an arena can hold";
	if (config->flags & KALLOC_DMA && !virt_addr_valid(base))
		return "dma needs memory in the kernel's linear map";
	return NULL;
}

struct kalloc_arena *kalloc_arena_create_in(const char *name, const struct kalloc_config *config,
					    void *base, size_t size)
{
	struct kalloc_supply supply = { &kalloc_range_source, .next = base };
	struct kalloc_config sized = config ? *config : (struct kalloc_config){};
	const char *why = range_fault(&sized, base, size);

	if (why)
		return kalloc_refuse_arena(name, why, -EINVAL);
	sized.reserve = size;
	return kalloc_arena_create_from(name, &sized, &supply);
}
EXPORT_SYMBOL_GPL(kalloc_arena_create_in);

/* Verify the poison of freed blocks and the red zones of live ones. This needs the pool's mutex. */
static int check_guard(struct kalloc_arena *arena)
{
	bool intact = true;

	if (!arena->guard)
		return 0;
	kalloc_empty_quarantine(arena, _RET_IP_, &intact);
	return kalloc_guard_check(arena->guard) && intact ? 0 : -EUCLEAN;
}

/* All blocks are about to go at once. */
static void wind_up(struct kalloc_arena *arena)
{
	/* Frees that wait for a grace period would otherwise arrive after their blocks are gone. */
	if (READ_ONCE(arena->used_rcu))
		rcu_barrier();
	mutex_lock(&arena->pool.mutex);
	check_guard(arena);
	mutex_unlock(&arena->pool.mutex);
	kalloc_reports_flush();
	trace_kalloc_reset(arena->pool.name);
}

static void arena_destroy(struct kalloc_arena *arena)
{
	wind_up(arena);
	kalloc_debugfs_remove(&arena->view);
	mutex_lock(&kalloc_arenas_mutex);
	list_del_rcu(&arena->link);
	mutex_unlock(&kalloc_arenas_mutex);
	kalloc_owners_report(&arena->view);
	kalloc_stacks_stop(&arena->view);
	arena_free(arena);
}

void kalloc_arena_destroy(struct kalloc_arena *arena)
{
	might_sleep();
	if (arena && arena == default_arena)
		pr_err("the default arena cannot be destroyed, caller %pS\n", (void *)_RET_IP_);
	else if (!IS_ERR_OR_NULL(arena))
		arena_destroy(arena);
}
EXPORT_SYMBOL_GPL(kalloc_arena_destroy);

struct kalloc_arena *kalloc_default_arena(void)
{
	return default_arena;
}
EXPORT_SYMBOL_GPL(kalloc_default_arena);

static void wipe_chunk(struct kalloc_chunk *chunk)
{
	void *start, *end;

	for_each_piece(start, end, chunk) {
		kalloc_pagemap_clear(start, end - start);
		if (want_init_on_free()) {
			sanitizer_open(start, end - start);
			memset(start, 0, end - start);
		}
		sanitizer_empty(start, end - start);
		kalloc_regions_reset(&chunk->pool->chunks, chunk, start, end, U8_MAX);
	}
}

void kalloc_arena_reset(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_chunk *chunk;

	might_sleep();
	kalloc_waiters_halt(arena);
	wind_up(arena);
	kalloc_mappings_forget(arena);
	irq_work_sync(&pool->kick);
	mutex_lock(&pool->mutex);
	arena->put_off = NULL;
	arena->taken_up = NULL;
	pool->jobs = 0;
	kalloc_stacks_clear(&arena->view);
	kalloc_caches_forget(&arena->caches);
	kalloc_pool_clear(pool);
	drop_chunks(arena, true);
	for_each_chunk(chunk, &pool->chunks) {
		wipe_chunk(chunk);
		kalloc_pool_add_chunk(pool, chunk);
	}
	kalloc_meminfo_update(arena);
	mutex_unlock(&pool->mutex);
	kalloc_stock_up(arena);
	kalloc_waiters_go_on(arena);
}
EXPORT_SYMBOL_GPL(kalloc_arena_reset);

int kalloc_arena_set_policy(struct kalloc_arena *arena, const char *name)
{
	const struct kalloc_policy *from, *to = kalloc_policy_find(name);
	struct kalloc_pool *pool = &arena->pool;
	int err = 0;

	if (!to)
		return -EINVAL;
	mutex_lock(&pool->mutex);
	from = pool->policy;
	if (IS_ENABLED(CONFIG_KALLOC_TEXTBOOK) && from->fit && to->fit) {
		kalloc_switch_fit(pool, to);
	} else if (to != from) {
		pr_err("arena %s: cannot switch from %s to %s: %s is no boundary-tag policy, so its blocks are laid out differently\n",
		       pool->name, from->name, to->name, from->fit ? to->name : from->name);
		err = -EINVAL;
	}
	mutex_unlock(&pool->mutex);
	return err;
}
EXPORT_SYMBOL_GPL(kalloc_arena_set_policy);

int kalloc_arena_check(struct kalloc_arena *arena)
{
	int err;

	mutex_lock(&arena->pool.mutex);
	err = check_guard(arena);
	kalloc_reports_flush();
	if (kalloc_report_stray_kfrees(arena, _RET_IP_))
		err = -EUCLEAN;
	err = kalloc_caches_check(&arena->caches) ?: kalloc_pool_check(&arena->pool) ?: err;
	mutex_unlock(&arena->pool.mutex);
	return err;
}
EXPORT_SYMBOL_GPL(kalloc_arena_check);

void kalloc_arena_inject_faults(struct kalloc_arena *arena, unsigned int nth, unsigned int every)
{
	mutex_lock(&arena->pool.mutex);
	faults_set(&arena->faults, nth, every);
	update_cached_max(arena);
	mutex_unlock(&arena->pool.mutex);
}
EXPORT_SYMBOL_GPL(kalloc_arena_inject_faults);

int __init kalloc_arenas_init(const struct kalloc_config *default_config)
{
	struct kalloc_arena *arena = kalloc_arena_create("default", default_config);

	if (IS_ERR(arena))
		return PTR_ERR(arena);
	default_arena = arena;
	return 0;
}

/* Modules that use kalloc pin it, so an arena that is still here was left behind by one. */
void kalloc_arenas_exit(void)
{
	while (!list_empty(&kalloc_arenas)) {
		struct kalloc_arena *arena = list_last_entry(&kalloc_arenas, typeof(*arena), link);

		if (arena != default_arena)
			pr_warn("arena %s was never destroyed\n", arena->pool.name);
		arena_destroy(arena);
	}
}
