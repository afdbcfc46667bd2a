// SPDX-License-Identifier: GPL-2.0
/* Changing the page map. Nothing is allocated under the mutex; api/grow.c says why. */
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "pagemap.h"
#include "table.h"

#define MIN_ENTRIES	512
#define NO_KEY		ULONG_MAX

struct kalloc_map __rcu *kalloc_map __read_mostly;
union kalloc_leaf kalloc_empty_leaf __read_mostly;

static DEFINE_MUTEX(map_mutex);
static unsigned long nr_keys, nr_leaves;

struct kalloc_frame *kalloc_frame_of(const void *p)
{
	return pagemap_frame(p);
}

static struct kalloc_map *locked_map(void)
{
	return rcu_dereference_protected(kalloc_map, lockdep_is_held(&map_mutex));
}

/* The entry that has @key or could take it, or NULL if too many others are in the way. */
static struct kalloc_map_entry *entry_for(struct kalloc_map *map, unsigned long key)
{
	unsigned int probe;

	for (probe = 0; probe < MAX_PROBES; probe++) {
		struct kalloc_map_entry *entry = map_probe(map, key, probe);

		if (entry->key == key || entry->key == NO_KEY)
			return entry;
	}
	return NULL;
}

static struct kalloc_map *new_map(unsigned long entries, gfp_t gfp)
{
	struct kalloc_map *map = table_alloc(struct_size(map, entries, entries), gfp);

	if (!map)
		return NULL;
	map->mask = entries - 1;
	while (entries--)
		map->entries[entries] = (struct kalloc_map_entry){ NO_KEY, &kalloc_empty_leaf };
	return map;
}

static bool copy_map(struct kalloc_map *to, const struct kalloc_map *from)
{
	const struct kalloc_map_entry *old;

	for (old = from->entries; old <= from->entries + from->mask; old++) {
		struct kalloc_map_entry *entry;

		if (old->leaf == &kalloc_empty_leaf)
			continue;
		entry = entry_for(to, old->key);
		if (!entry)
			return false;
		*entry = *old;
	}
	return true;
}

/* Move the leaves to a table of about @entries. Drops the mutex meanwhile. */
static int resize_map(unsigned long entries, gfp_t gfp)
{
	entries = roundup_pow_of_two(max_t(unsigned long, entries, MIN_ENTRIES));
	for (;; entries *= 2) {
		struct kalloc_map *map, *old;

		mutex_unlock(&map_mutex);
		map = new_map(entries, gfp);
		mutex_lock(&map_mutex);
		if (!map)
			return -ENOMEM;
		old = locked_map();
		if (copy_map(map, old)) {
			rcu_assign_pointer(kalloc_map, map);
			kvfree_rcu(old, rcu);
			nr_keys = nr_leaves;
			return 0;
		}
		kvfree(map);
	}
}

/* See that @p has a leaf of its own, using up *@spare for it. -EAGAIN if there is none. */
static int add_leaf(const void *p, union kalloc_leaf **spare, gfp_t gfp)
{
	for (;;) {
		struct kalloc_map *map = locked_map();
		struct kalloc_map_entry *entry = entry_for(map, leaf_key(p));

		if (entry && entry->leaf != &kalloc_empty_leaf)
			return 0;
		if (!*spare)
			return -EAGAIN;
		if (entry && nr_keys <= map->mask / 2) {
			nr_keys += entry->key == NO_KEY;
			nr_leaves++;
			/* Pairs with the loads that depend on the leaf in pagemap_frame(). */
			smp_store_release(&entry->leaf, *spare);
			WRITE_ONCE(entry->key, leaf_key(p));
			*spare = NULL;
			return 0;
		}
		if (resize_map(entry ? 3 * nr_leaves : 2 * map->mask, gfp))
			return -ENOMEM;
	}
}

/* How many of the frames from @p to @end lie in the same leaf as @p. */
static unsigned int frames_in_leaf(const void *p, const void *end)
{
	return min_t(size_t, (end - p) >> FRAME_SHIFT,
		     LEAF_FRAMES - ((unsigned long)p >> FRAME_SHIFT) % LEAF_FRAMES);
}

static int claim_frames(struct kalloc_chunk *chunk, void *p, unsigned int n, gfp_t gfp)
{
	union kalloc_leaf *spare = NULL;
	struct kalloc_frame *frames;
	unsigned int i;
	int err;

	for (;;) {
		mutex_lock(&map_mutex);
		err = add_leaf(p, &spare, gfp);
		if (err != -EAGAIN)
			break;
		mutex_unlock(&map_mutex);
		spare = kzalloc(sizeof(*spare), gfp);
		if (!spare)
			return -ENOMEM;
	}
	frames = kalloc_frame_of(p);
	for (i = 0; i < n && !err; i++)
		if (frames[i].chunk)
			err = -EBUSY;
	for (i = 0; i < n && !err; i++)
		WRITE_ONCE(frames[i].chunk, chunk);
	mutex_unlock(&map_mutex);
	kfree(spare);
	return err;
}

/* Returns 0, -ENOMEM, or -EBUSY if a chunk has one of the frames already. */
int kalloc_pagemap_add(struct kalloc_chunk *chunk, void *base, size_t size, gfp_t gfp)
{
	void *p, *end = base + size;

	for (p = base; p < end; p += frames_in_leaf(p, end) * FRAME_BYTES) {
		int err = claim_frames(chunk, p, frames_in_leaf(p, end), gfp);

		if (err) {
			kalloc_pagemap_remove(base, p - base);
			return err;
		}
	}
	return 0;
}

static void drop_leaf_if_empty(const void *p)
{
	struct kalloc_map_entry *entry = entry_for(locked_map(), leaf_key(p));
	union kalloc_leaf *leaf = entry->leaf;
	unsigned int i;

	for (i = 0; i < LEAF_FRAMES; i++)
		if (leaf->frames[i].chunk)
			return;
	WRITE_ONCE(entry->leaf, &kalloc_empty_leaf);
	kfree_rcu(leaf, rcu);
	nr_leaves--;
}

void kalloc_pagemap_remove(void *base, size_t size)
{
	void *p = base, *end = base + size;

	mutex_lock(&map_mutex);
	while (p < end) {
		struct kalloc_frame *frame = kalloc_frame_of(p);
		unsigned int n = frames_in_leaf(p, end), i;

		for (i = 0; i < n; i++) {
			WRITE_ONCE(frame[i].chunk, NULL);
			frame[i] = (struct kalloc_frame){};
		}
		drop_leaf_if_empty(p);
		p += n * FRAME_BYTES;
	}
	/* Reclaim gets here too, so a smaller table is taken only if it can be had at once. */
	if (locked_map()->mask >= max_t(unsigned long, 16 * nr_leaves, MIN_ENTRIES))
		resize_map(4 * nr_leaves, GFP_NOWAIT | __GFP_NOWARN | __GFP_NOMEMALLOC);
	mutex_unlock(&map_mutex);
}

/* Set all that the layers above keep in these frames back to 0. */
void kalloc_pagemap_clear(void *base, size_t size)
{
	void *p = base, *end = base + size;

	rcu_read_lock();
	while (p < end) {
		struct kalloc_frame *frame = kalloc_frame_of(p);
		unsigned int n = frames_in_leaf(p, end);

		for (p += n * FRAME_BYTES; n--; frame++)
			*frame = (struct kalloc_frame){ frame->chunk };
	}
	rcu_read_unlock();
}

/* What so many leaves take, with their part of a table that is a quarter full. */
size_t kalloc_pagemap_bytes(size_t leaves)
{
	return leaves * (sizeof(union kalloc_leaf) + 4 * sizeof(struct kalloc_map_entry));
}

int __init kalloc_pagemap_init(void)
{
	struct kalloc_map *map = new_map(MIN_ENTRIES, GFP_KERNEL);

	rcu_assign_pointer(kalloc_map, map);
	nr_keys = 0;
	return map ? 0 : -ENOMEM;
}

void kalloc_pagemap_exit(void)
{
	rcu_barrier();
	kvfree(rcu_access_pointer(kalloc_map));
}
