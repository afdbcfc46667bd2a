/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The page map leads from any address to what kalloc knows about the 4 KiB frame
 * that holds it. A lookup reads only the map's own memory, so it is safe to ask
 * about a wild pointer, and nothing that a caller writes can change the answer.
 *
 *   address --> table entry --> leaf of 32 frames --> frame --> chunk
 *
 * The table is a hash table, so its size follows the memory that arenas hold and
 * not the distance between their addresses.
 */
#ifndef _KALLOC_PAGEMAP_H
#define _KALLOC_PAGEMAP_H

#include <linux/bits.h>
#include <linux/hash.h>
#include <linux/kasan.h>
#include <linux/rcupdate.h>
#include <linux/types.h>

#define FRAME_SHIFT	12
#define FRAME_BYTES	BIT(FRAME_SHIFT)
#define FRAME_STATES	8
#define LEAF_SHIFT	17
#define LEAF_FRAMES	BIT(LEAF_SHIFT - FRAME_SHIFT)
#define MAX_PROBES	16

struct kalloc_chunk;

/**
 * struct kalloc_frame - one frame. All but @chunk belongs to the layers above, and starts as 0.
 * @chunk: NULL unless an arena holds the frame
 * @tag: of the block that starts where the frame does; see heap/tag.h
 * @next: the next run of the class that has a free slot
 * @prev: the one before
 * @class: of the slots, if the frame is a run; see slab/run.h
 * @cache_node: which CPUs may cache the frame's blocks; see cache/cache.h
 * @nr_free: the run's free slots
 * @free_bits: which they are, if the run has few slots
 * @states: of those few slots, or of the block that starts where the frame does
 * @sum: of the bitmap in a run of many slots
 */
struct kalloc_frame {
	struct kalloc_chunk *chunk;
	u32 tag;
	u32 next, prev;
	u8 class, cache_node;
	u8 nr_free, free_bits;
	union {
		u8 states[FRAME_STATES];
		u64 sum;
	} __aligned(FRAME_STATES);
};

union kalloc_leaf {
	struct kalloc_frame frames[LEAF_FRAMES];
	/* A leaf that waits to be freed has no chunk, and then no reader looks further. */
	struct {
		struct kalloc_chunk *no_chunk;
		struct rcu_head rcu;
	};
};

/* An entry keeps its key when its leaf goes, so that lookups still probe past it. */
struct kalloc_map_entry {
	unsigned long key;
	union kalloc_leaf *leaf;
};

struct kalloc_map {
	unsigned long mask;
	struct rcu_head rcu;
	struct kalloc_map_entry entries[];
};

extern struct kalloc_map __rcu *kalloc_map;
extern union kalloc_leaf kalloc_empty_leaf;

int kalloc_pagemap_init(void);
void kalloc_pagemap_exit(void);
int kalloc_pagemap_add(struct kalloc_chunk *chunk, void *base, size_t size, gfp_t gfp);
void kalloc_pagemap_remove(void *base, size_t size);
void kalloc_pagemap_clear(void *base, size_t size);
size_t kalloc_pagemap_bytes(size_t leaves);

/* The same as pagemap_frame(), for where its size matters more than its speed. */
struct kalloc_frame *kalloc_frame_of(const void *p);

/* Tag-based KASAN puts bits in a pointer that are no part of the address. */
static __always_inline unsigned long leaf_key(const void *p)
{
	return (unsigned long)kasan_reset_tag(p) >> LEAF_SHIFT;
}

/* The first probe is the key itself, so that adjoining memory never collides. */
static __always_inline struct kalloc_map_entry *map_probe(struct kalloc_map *map,
							  unsigned long key, unsigned int probe)
{
	return &map->entries[(key + probe * (hash_long(key, 24) | 1)) & map->mask];
}

/* The caller has preemption off or is an RCU reader, until it knows that the frame will stay. */
static __always_inline struct kalloc_frame *pagemap_frame(const void *p)
{
	struct kalloc_map *map = rcu_dereference_raw(kalloc_map);
	unsigned long key = leaf_key(p);
	struct kalloc_map_entry *entry = map_probe(map, key, 0);
	union kalloc_leaf *leaf;
	unsigned int probe = 0;

	/* A key is written once, and an entry without its leaf yet has the empty one. */
	if (likely(data_race(entry->key) == key)) {
		leaf = READ_ONCE(entry->leaf);
	} else {
		do {
			entry = map_probe(map, key, ++probe);
		} while (data_race(entry->key) != key && probe < MAX_PROBES); /* as above */
		leaf = probe < MAX_PROBES ? READ_ONCE(entry->leaf) : &kalloc_empty_leaf;
	}
	return &leaf->frames[((unsigned long)p >> FRAME_SHIFT) % LEAF_FRAMES];
}

static __always_inline bool starts_frame(const void *p)
{
	return IS_ALIGNED((unsigned long)p, FRAME_BYTES);
}

static __always_inline void *frame_start(const void *p)
{
	return (void *)ALIGN_DOWN((unsigned long)p, FRAME_BYTES);
}

#endif /* _KALLOC_PAGEMAP_H */
