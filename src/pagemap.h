/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The page map: from any address to the chunk that holds it. A lookup reads
 * only the map's own memory, so a wild pointer is safe to ask about.
 *
 * A "frame" is 4 KiB whatever PAGE_SIZE is. The root is a window over the
 * addresses seen so far, with a leaf for each MiB. Slots that have no leaf
 * share an empty one, so a lookup has a single branch.
 */
#ifndef _KALLOC_PAGEMAP_H
#define _KALLOC_PAGEMAP_H

#include <linux/bits.h>
#include <linux/rcupdate.h>
#include <linux/types.h>

#define FRAME_SHIFT	12
#define FRAME_BYTES	BIT(FRAME_SHIFT)
#define LEAF_SHIFT	20
#define LEAF_FRAMES	(1UL << (LEAF_SHIFT - FRAME_SHIFT))

struct kalloc_chunk;

struct kalloc_leaf {
	struct kalloc_chunk *chunk[LEAF_FRAMES];
	u8 label[LEAF_FRAMES];		/* the chunk's owner's to set; starts as 0 */
	unsigned int frames;		/* that have a chunk */
	struct rcu_head rcu;
};

struct kalloc_root {
	unsigned long first, nr;	/* the window, in leaves */
	struct rcu_head rcu;
	struct kalloc_leaf *leaf[];
};

extern struct kalloc_root __rcu *kalloc_root;
extern struct kalloc_leaf kalloc_empty_leaf;

int kalloc_pagemap_init(struct kalloc_chunk *nobody);
void kalloc_pagemap_exit(void);
int kalloc_pagemap_add(struct kalloc_chunk *chunk, void *base, size_t size, gfp_t gfp);
void kalloc_pagemap_remove(void *base, size_t size);
void kalloc_pagemap_clear_labels(void *base, size_t size);

/* Lookups need preemption off, which holds off RCU. False: outside the window. */
static __always_inline bool pagemap_find(const void *p, struct kalloc_leaf **leaf)
{
	struct kalloc_root *root = rcu_dereference_raw(kalloc_root);
	unsigned long i = ((unsigned long)p >> LEAF_SHIFT) - root->first;

	if (unlikely(i >= root->nr))
		return false;
	*leaf = READ_ONCE(*(root->leaf + i));
	return true;
}

static __always_inline struct kalloc_leaf *pagemap_leaf(const void *p)
{
	struct kalloc_leaf *leaf;

	return pagemap_find(p, &leaf) ? leaf : &kalloc_empty_leaf;
}

static __always_inline unsigned long leaf_index(const void *p)
{
	return ((unsigned long)p >> FRAME_SHIFT) % LEAF_FRAMES;
}

static __always_inline struct kalloc_chunk *leaf_chunk(struct kalloc_leaf *leaf, const void *p)
{
	return READ_ONCE(leaf->chunk[leaf_index(p)]);
}

static __always_inline unsigned long leaf_label(struct kalloc_leaf *leaf, const void *p)
{
	return READ_ONCE(leaf->label[leaf_index(p)]);
}

static inline struct kalloc_chunk *pagemap_chunk(const void *p)
{
	return leaf_chunk(pagemap_leaf(p), p);
}

static inline unsigned int pagemap_label(const void *p)
{
	return leaf_label(pagemap_leaf(p), p);
}

static inline void pagemap_set_label(const void *p, u8 label)
{
	WRITE_ONCE(pagemap_leaf(p)->label[leaf_index(p)], label);
}

/* The share of the map that @size bytes of chunks take. */
static inline size_t pagemap_bytes(size_t size)
{
	return (size >> FRAME_SHIFT) * (sizeof(struct kalloc_chunk *) + sizeof(u8));
}

#endif /* _KALLOC_PAGEMAP_H */
