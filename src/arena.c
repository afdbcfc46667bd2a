// SPDX-License-Identifier: GPL-2.0
/* Creating, changing and destroying arenas. */
#include <linux/ctype.h>
#include <linux/dma-mapping.h>
#include <linux/export.h>
#include <linux/mm.h>
#include <linux/nodemask.h>

#include "debugfs.h"
#include "deferred.h"
#include "grow.h"
#include "guard.h"
#include "owners.h"
#include "paths.h"
#include "trace.h"
#include "walk.h"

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

static void *refuse(const char *name, const char *why, int err)
{
	pr_err("cannot create arena \"%*pE\": %s\n", (int)strnlen(name, KALLOC_NAME_MAX), name,
	       why);
	return ERR_PTR(err);
}

static int arena_init(struct kalloc_arena *arena, const struct kalloc_config *config)
{
	u32 align = max_t(u32, config->align, BLOCK_ALIGN);
	int err;

	if (config->flags & KALLOC_DMA)
		align = max_t(u32, align, max_t(u32, dma_get_cache_alignment(), cache_line_size()));
	arena->reserve = PAGE_ALIGN(config->reserve);
	arena->pool.limit = kalloc_round_limit(config->limit ?: config->reserve);
	arena->node = config->flags & KALLOC_BIND_NODE ? config->node : NUMA_NO_NODE;
	ratelimit_default_init(&arena->failure_limit);
	kalloc_grow_init(arena);

	err = kalloc_pool_init(&arena->pool, arena->policy, align, config->flags);
	if (err)
		return err;
	if (config->flags & (KALLOC_DEBUG | KALLOC_TRACK))
		return kalloc_guard_init(arena);
	if (config->flags & KALLOC_NO_CACHE || arena->policy->ops != &kalloc_slab_ops)
		return 0;

	return kalloc_caches_init(&arena->caches, &arena->pool);
}

static void free_after_rcu(struct rcu_head *rcu)
{
	struct kalloc_arena *arena = container_of(rcu, struct kalloc_arena, rcu);

	kalloc_caches_exit(&arena->caches);
	kfree(arena);
}

/* A stray free may be looking at the arena through the page map, hence RCU. */
static void arena_free(struct kalloc_arena *arena)
{
	kalloc_grow_exit(arena);
	kalloc_pool_exit(&arena->pool);
	kfree(arena->guard);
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
	if (!taken) {
		list_add_tail(&arena->link, &kalloc_arenas);
		kalloc_choose_paths(arena);
	}
	mutex_unlock(&kalloc_arenas_mutex);
	return !taken;
}

/* Returns why not, and sets *@err. */
static const char *arena_set_up(struct kalloc_arena *arena, const struct kalloc_config *config,
				int *err)
{
	size_t first = PAGE_SIZE;

	*err = arena_init(arena, config);
	if (*err)
		return "no memory for its descriptors";
	if (config->max_block) {
		first = kalloc_chunk_need(arena, arena_roundup(arena, config->max_block),
					  arena->pool.align);
		*err = -EINVAL;
		if (first > min_t(size_t, arena->reserve, CHUNK_MAX))
			return "reserve is too small to serve max_block";
	}
	*err = kalloc_take_reserve(arena, first);
	return *err ? "the page allocator cannot supply the reserve" : NULL;
}

struct kalloc_arena *kalloc_arena_create(const char *name, const struct kalloc_config *config)
{
	const char *why = name ? name_fault(name) : NULL;
	const struct kalloc_policy *policy;
	struct kalloc_arena *arena;
	int err;

	might_sleep();
	why = why ?: config_fault(config);
	if (why)
		return refuse(name ?: "", why, -EINVAL);
	policy = kalloc_policy_find(config->policy);
	if (!policy)
		return ERR_PTR(-EINVAL);
	arena = kzalloc(sizeof(*arena), GFP_KERNEL);
	if (!arena)
		return refuse(name ?: "", "no memory for its descriptors", -ENOMEM);

	arena->policy = policy;
	if (name)
		strscpy(arena->pool.name, name, KALLOC_NAME_MAX);
	else
		number_name(arena->pool.name);
	why = arena_set_up(arena, config, &err);
	if (!why && !arena_register(arena, !name)) {
		why = "the name is taken";
		err = -EEXIST;
	}
	if (why) {
		arena_free(arena);
		return refuse(name ?: "", why, err);
	}
	kalloc_debugfs_add(arena);
	return arena;
}
EXPORT_SYMBOL_GPL(kalloc_arena_create);

/* All blocks are about to go at once. */
static void wind_up(struct kalloc_arena *arena)
{
	/* Frees that wait for a grace period would otherwise arrive after their blocks are gone. */
	if (READ_ONCE(arena->used_rcu))
		rcu_barrier();
	if (arena->guard) {
		mutex_lock(&arena->pool.mutex);
		kalloc_guard_check(arena);
		mutex_unlock(&arena->pool.mutex);
	}
	trace_kalloc_reset(arena->pool.name);
}

static void arena_destroy(struct kalloc_arena *arena)
{
	wind_up(arena);
	kalloc_debugfs_remove(arena);
	mutex_lock(&kalloc_arenas_mutex);
	list_del(&arena->link);
	mutex_unlock(&kalloc_arenas_mutex);
	if (arena->pool.flags & KALLOC_TRACK)
		kalloc_owners_report(arena);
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

void kalloc_arena_reset(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_chunk *chunk;

	might_sleep();
	wind_up(arena);
	irq_work_sync(&pool->kick);
	mutex_lock(&pool->mutex);
	kalloc_caches_forget(&arena->caches);

	pool_lock(pool);
	atomic_set(&arena->deferred, 0);
	kalloc_pool_clear(pool);
	pool_unlock(pool, _RET_IP_);

	for_each_chunk(chunk, &pool->table) {
		kalloc_pagemap_clear_labels(chunk->base, chunk->size);
		if (want_init_on_free()) {
			sanitizer_open(chunk->base, chunk->size);
			memset(chunk->base, 0, chunk->size);
		}
		sanitizer_empty_chunk(chunk->base, chunk->size);
		pool_lock(pool);
		kalloc_pool_add_chunk(pool, chunk);
		pool_unlock(pool, _RET_IP_);
	}
	kalloc_release_chunks(arena, 0);
	mutex_unlock(&pool->mutex);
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
	from = arena->policy;
	if (from->ops == &kalloc_heap_ops && to->ops == &kalloc_heap_ops) {
		pool_lock(pool);
		WRITE_ONCE(arena->policy, to);
		pool->index = to->index;
		kalloc_pool_drop_lists(pool);
		pool_unlock(pool, _RET_IP_);
		kalloc_rebuild(pool);
	} else if (to != from) {
		pr_err("arena %s: cannot switch from %s to %s: %s is no boundary-tag policy, so its blocks are laid out differently\n",
		       pool->name, from->name, to->name,
		       from->ops == &kalloc_heap_ops ? to->name : from->name);
		err = -EINVAL;
	}
	mutex_unlock(&pool->mutex);
	return err;
}
EXPORT_SYMBOL_GPL(kalloc_arena_set_policy);

int kalloc_arena_check(struct kalloc_arena *arena)
{
	int err = 0;

	mutex_lock(&arena->pool.mutex);
	if (arena->guard)
		err = kalloc_guard_check(arena);
	err = kalloc_caches_check(&arena->caches) ?: kalloc_pool_check(&arena->pool) ?: err;
	mutex_unlock(&arena->pool.mutex);
	return err;
}
EXPORT_SYMBOL_GPL(kalloc_arena_check);

void kalloc_arena_inject_faults(struct kalloc_arena *arena, unsigned int nth, unsigned int every)
{
	mutex_lock(&kalloc_arenas_mutex);
	atomic_set(&arena->calls, 0);
	atomic_set(&arena->fail_nth, nth);
	atomic_set(&arena->fail_every, every);
	WRITE_ONCE(arena->injecting, nth || every);
	kalloc_choose_paths(arena);
	mutex_unlock(&kalloc_arenas_mutex);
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
