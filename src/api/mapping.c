// SPDX-License-Identifier: GPL-2.0
/* Mapping extents, parking freed mappings, and unmapping them. mapping.h has the picture. */
#include <linux/jiffies.h>
#include <linux/sched/mm.h>
#include <linux/vmalloc.h>

#include "../compat.h"
#include "arena.h"

#define PARKING_TIME	HZ

/* A parked mapping serves a request that it exceeds by no more than this part. */
#define SLACK_SHARE	4

static size_t held_bytes(const struct kalloc_mapping *mapping)
{
	return mapping->extents.nr_pages << PAGE_SHIFT;
}

/* Returns a mapping that is free and has no memory yet, or NULL. */
struct kalloc_mapping *kalloc_mapping_create(struct kalloc_arena *arena, gfp_t gfp)
{
	struct kalloc_mapping *mapping = kzalloc(sizeof(*mapping), gfp);

	if (!mapping)
		return NULL;
	mapping->arena = arena;
	mapping->chunk.of_mapping = true;
	mutex_lock(&arena->pool.mutex);
	list_add(&mapping->link, &arena->mappings.all);
	mutex_unlock(&arena->pool.mutex);
	return mapping;
}

/* Give the first @nr_pages a new address, and leave the old one for kalloc_unmap(). */
int kalloc_mapping_map(struct kalloc_mapping *mapping, size_t nr_pages, gfp_t gfp)
{
	unsigned int scope;
	void *p;

	if (nr_pages > UINT_MAX)
		return -ENOMEM;
	/* vmap() takes its page tables with GFP_KERNEL, which could enter a file system or kill. */
	scope = memalloc_noreclaim_save();
	p = vmap(mapping->extents.pages, nr_pages, VM_MAP, PAGE_KERNEL);
	memalloc_noreclaim_restore(scope);
	if (!p)
		return -ENOMEM;
	if (kalloc_pagemap_add(&mapping->chunk, p, FRAME_BYTES, gfp)) {
		vunmap(p);
		return -ENOMEM;
	}
	WRITE_ONCE(mapping->p, p);
	WRITE_ONCE(mapping->size, nr_pages << PAGE_SHIFT);
	return 0;
}

void kalloc_unmap(const void *p)
{
	if (p) {
		kalloc_pagemap_remove((void *)p, FRAME_BYTES);
		vunmap(p);
	}
}

/* A stray free may be looking at the mapping, hence RCU. */
static void dissolve(struct kalloc_mapping *mapping, bool drops_extents)
{
	list_del(&mapping->link);
	kalloc_unmap(mapping->p);
	if (drops_extents)
		kalloc_extents_drop(mapping->arena, &mapping->extents, 0);
	kvfree(mapping->extents.pages);
	kfree_rcu(mapping, chunk.rcu);
}

/* Undo kalloc_mapping_create(). */
void kalloc_mapping_destroy(struct kalloc_mapping *mapping)
{
	struct kalloc_pool *pool = &mapping->arena->pool;

	mutex_lock(&pool->mutex);
	dissolve(mapping, true);
	mutex_unlock(&pool->mutex);
}

/* The mapping that starts at a caller's pointer, if its state was @from. That becomes @to. */
struct kalloc_mapping *kalloc_mapping_find(const void *p, enum kalloc_mapping_state from,
					   enum kalloc_mapping_state to)
{
	struct kalloc_mapping *mapping = NULL;
	struct kalloc_chunk *chunk;

	preempt_disable();
	chunk = READ_ONCE(kalloc_frame_of(p)->chunk);
	if (chunk && chunk->of_mapping) {
		mapping = container_of(chunk, struct kalloc_mapping, chunk);
		if (READ_ONCE(mapping->p) != p ||
		    (from == to ? atomic_read(&mapping->state) :
				  atomic_cmpxchg(&mapping->state, from, to)) != from)
			mapping = NULL;
	}
	preempt_enable();
	return mapping;
}

void kalloc_mappings_survey(struct kalloc_arena *arena, kalloc_owner_visit_t visit, void *arg)
{
	struct kalloc_mapping *mapping;

	mutex_lock(&arena->pool.mutex);
	list_for_each_entry(mapping, &arena->mappings.all, link) {
		if (atomic_read(&mapping->state) != MAPPING_FREE)
			visit(READ_ONCE(mapping->caller), READ_ONCE(mapping->asked), arg);
		cond_resched();
	}
	mutex_unlock(&arena->pool.mutex);
}

static bool park_in_vacant_place(struct kalloc_mappings *mappings, struct kalloc_mapping *mapping)
{
	unsigned int i;

	for (i = 0; i < PARKING_PLACES; i++)
		if (!READ_ONCE(mappings->parked[i]) &&
		    !cmpxchg(&mappings->parked[i], NULL, mapping))
			return true;
	return false;
}

void kalloc_park(struct kalloc_mapping *mapping)
{
	struct kalloc_mappings *mappings = &mapping->arena->mappings;
	struct kalloc_mapping *evicted = NULL;

	WRITE_ONCE(mapping->parked_at, jiffies);
	atomic_long_add(held_bytes(mapping), &mappings->freed_bytes);
	if (!park_in_vacant_place(mappings, mapping)) {
		unsigned int i = (u32)atomic_inc_return(&mappings->evictions) % PARKING_PLACES;

		evicted = xchg(&mappings->parked[i], mapping);
	}
	if (evicted)
		llist_add(&evicted->evicted, &mappings->evicted);
	/* Taking the place was a full barrier, and so is the start of the work. */
	if (evicted || !delayed_work_pending(&mappings->work))
		irq_work_queue(&mappings->kick);
}

static bool suits(const struct kalloc_mapping *mapping, size_t size)
{
	return READ_ONCE(mapping->size) - size <= max(size / SLACK_SHARE, PAGE_SIZE - 1);
}

/* Take a parked mapping that suits @size, if there is one. */
struct kalloc_mapping *kalloc_unpark(struct kalloc_arena *arena, size_t size)
{
	struct kalloc_mappings *mappings = &arena->mappings;
	struct kalloc_mapping *mapping = NULL;
	unsigned int i;

	if (mappings_freed_bytes(mappings) < size)
		return NULL;
	preempt_disable();
	for (i = 0; i < PARKING_PLACES && !mapping; i++) {
		mapping = READ_ONCE(mappings->parked[i]);
		if (mapping && (!suits(mapping, size) ||
				cmpxchg(&mappings->parked[i], mapping, NULL) != mapping))
			mapping = NULL;
	}
	preempt_enable();
	if (!mapping)
		return NULL;
	atomic_long_sub(held_bytes(mapping), &mappings->freed_bytes);
	if (likely(suits(mapping, size)))
		return mapping;

	/* Between the look and the exchange, another CPU took it, resized it and freed it. */
	kalloc_park(mapping);
	return NULL;
}

static void dissolve_freed(struct kalloc_mapping *mapping)
{
	atomic_long_sub(held_bytes(mapping), &mapping->arena->mappings.freed_bytes);
	dissolve(mapping, true);
}

/*
 * Unmap the evicted mappings, and then those that have been parked for @age, until no more
 * than @allowed bytes are left. Mappings go only under the mutex, so those in sight stay.
 */
static void unpark_down_to(struct kalloc_arena *arena, size_t allowed, unsigned long age)
{
	struct kalloc_mappings *mappings = &arena->mappings;
	struct llist_node *evicted = llist_del_all(&mappings->evicted);
	struct kalloc_mapping *mapping, *next;
	unsigned int i;

	llist_for_each_entry_safe(mapping, next, evicted, evicted)
		dissolve_freed(mapping);
	for (i = 0; i < PARKING_PLACES && mappings_freed_bytes(mappings) > allowed; i++) {
		mapping = READ_ONCE(mappings->parked[i]);
		if (mapping && jiffies - READ_ONCE(mapping->parked_at) >= age &&
		    cmpxchg(&mappings->parked[i], mapping, NULL) == mapping)
			dissolve_freed(mapping);
	}
}

void kalloc_unpark_all(struct kalloc_arena *arena)
{
	if (mappings_freed_bytes(&arena->mappings))
		unpark_down_to(arena, 0, 0);
}

/*
 * The heap is out of pages. The arena may grow while its freed mappings are no more than
 * the request, so that sizes which take turns can all stay mapped. True if some have gone.
 */
bool kalloc_unpark_excess(struct kalloc_arena *arena, size_t allowed)
{
	size_t before = mappings_freed_bytes(&arena->mappings);

	if (before <= allowed)
		return false;
	mutex_lock(&arena->pool.mutex);
	unpark_down_to(arena, allowed, 0);
	mutex_unlock(&arena->pool.mutex);
	return mappings_freed_bytes(&arena->mappings) < before;
}

void kalloc_unpark_soon(struct kalloc_arena *arena)
{
	struct kalloc_mappings *mappings = &arena->mappings;

	if (virtual_cached_bytes(arena) && !atomic_xchg(&mappings->hurry, 1))
		irq_work_queue(&mappings->kick);
}

static void work(struct work_struct *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, mappings.work.work);
	struct kalloc_mappings *mappings = &arena->mappings;

	mutex_lock(&arena->pool.mutex);
	if (atomic_xchg(&mappings->hurry, 0))
		kalloc_unpark_all(arena);
	else
		unpark_down_to(arena, 0, PARKING_TIME);
	mutex_unlock(&arena->pool.mutex);
	if (mappings_freed_bytes(mappings))
		queue_delayed_work(kalloc_unbound_wq, &mappings->work, PARKING_TIME);
}

static void kick(struct irq_work *kick)
{
	struct kalloc_mappings *mappings = container_of(kick, struct kalloc_mappings, kick);

	if (atomic_read(&mappings->hurry) || !llist_empty(&mappings->evicted))
		mod_delayed_work(kalloc_unbound_wq, &mappings->work, 0);
	else
		queue_delayed_work(kalloc_unbound_wq, &mappings->work, PARKING_TIME);
}

void kalloc_mappings_init(struct kalloc_arena *arena)
{
	INIT_LIST_HEAD(&arena->mappings.all);
	arena->mappings.kick = IRQ_WORK_INIT_HARD(kick);
	INIT_DELAYED_WORK(&arena->mappings.work, work);
}

/* All blocks are about to go at once, the extents with them. Nobody is using the arena. */
void kalloc_mappings_forget(struct kalloc_arena *arena)
{
	struct kalloc_mappings *mappings = &arena->mappings;
	struct kalloc_mapping *mapping, *next;

	if (!(arena->pool.flags & KALLOC_VIRTUAL))
		return;
	irq_work_sync(&mappings->kick);
	cancel_delayed_work_sync(&mappings->work);
	mutex_lock(&arena->pool.mutex);
	/* One without an address is still empty, and belongs to a caller of kalloc_wait(). */
	list_for_each_entry_safe(mapping, next, &mappings->all, link)
		if (mapping->p)
			dissolve(mapping, false);
	memset(mappings->parked, 0, sizeof(mappings->parked));
	init_llist_head(&mappings->evicted);
	atomic_set(&mappings->hurry, 0);
	atomic_long_set(&mappings->freed_bytes, 0);
	atomic_long_set(&mappings->extra_blocks, 0);
	mutex_unlock(&arena->pool.mutex);
}
