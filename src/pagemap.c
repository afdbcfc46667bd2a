// SPDX-License-Identifier: GPL-2.0
/* Changing the page map. Nothing is allocated under the mutex: see grow.c for why. */
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "pagemap.h"

struct kalloc_root __rcu *kalloc_root __read_mostly;
struct kalloc_leaf kalloc_empty_leaf __read_mostly;

static DEFINE_MUTEX(pagemap_mutex);
static struct kmem_cache *leaf_cache;

static struct kalloc_root *locked_root(void)
{
	return rcu_dereference_protected(kalloc_root, lockdep_is_held(&pagemap_mutex));
}

/* NULL: outside the window. */
static struct kalloc_leaf **pagemap_slot(const void *p)
{
	struct kalloc_root *root = locked_root();
	unsigned long i = ((unsigned long)p >> LEAF_SHIFT) - root->first;

	return i < root->nr ? &root->leaf[i] : NULL;
}

/* Widen the window to cover leaf @index. Drops the mutex, so the caller must look again. */
static int widen_root(unsigned long index, gfp_t gfp)
{
	struct kalloc_root *old = locked_root(), *root;
	unsigned long first = index, end = index + 1, i;

	/* Doubling towards the new address keeps the number of copies small. */
	if (index < old->first) {
		first = index - min(index, old->nr);
		end = old->first + old->nr;
	} else if (old->nr) {
		first = old->first;
		end += old->nr;
	}

	mutex_unlock(&pagemap_mutex);
	root = kvmalloc(struct_size(root, leaf, end - first), gfp);
	mutex_lock(&pagemap_mutex);
	if (!root)
		return -ENOMEM;

	old = locked_root();
	if (old->nr && (old->first < first || old->first + old->nr > end)) {
		kvfree(root);
		return 0;
	}
	root->first = first;
	root->nr = end - first;
	for (i = first; i < end; i++)
		root->leaf[i - first] = i - old->first < old->nr ? old->leaf[i - old->first] :
								   &kalloc_empty_leaf;
	rcu_assign_pointer(kalloc_root, root);
	kvfree_rcu(old, rcu);
	return 0;
}

/* Give @p a leaf of its own. Drops the mutex, but holds it from the leaf's arrival on. */
static struct kalloc_leaf *get_leaf(void *p, gfp_t gfp)
{
	struct kalloc_leaf *leaf;

	while (!pagemap_slot(p))
		if (widen_root((unsigned long)p >> LEAF_SHIFT, gfp))
			return NULL;
	if (pagemap_leaf(p) != &kalloc_empty_leaf)
		return pagemap_leaf(p);

	mutex_unlock(&pagemap_mutex);
	leaf = kmem_cache_alloc(leaf_cache, gfp);
	mutex_lock(&pagemap_mutex);
	if (!leaf)
		return NULL;
	if (pagemap_leaf(p) != &kalloc_empty_leaf) {
		kmem_cache_free(leaf_cache, leaf);
		return pagemap_leaf(p);
	}
	*leaf = kalloc_empty_leaf;
	/* Pairs with the dependent loads that follow READ_ONCE() in pagemap_leaf(). */
	smp_store_release(pagemap_slot(p), leaf);
	return leaf;
}

static void free_leaf(struct rcu_head *rcu)
{
	kmem_cache_free(leaf_cache, container_of(rcu, struct kalloc_leaf, rcu));
}

/* How many of the frames from @p to @end lie in @p's leaf. */
static unsigned int frames_in_leaf(void *p, void *end)
{
	return min_t(size_t, (end - p) >> FRAME_SHIFT, LEAF_FRAMES - leaf_index(p));
}

static void set_frames(struct kalloc_leaf *leaf, void *p, unsigned int n,
		       struct kalloc_chunk *chunk)
{
	memset_p((void **)&leaf->chunk[leaf_index(p)], chunk, n);
}

int kalloc_pagemap_add(struct kalloc_chunk *chunk, void *base, size_t size, gfp_t gfp)
{
	void *p = base, *end = base + size;

	mutex_lock(&pagemap_mutex);
	while (p < end) {
		struct kalloc_leaf *leaf = get_leaf(p, gfp);
		unsigned int n = frames_in_leaf(p, end);

		if (!leaf)
			break;
		set_frames(leaf, p, n, chunk);
		leaf->frames += n;
		p += n * FRAME_BYTES;
	}
	mutex_unlock(&pagemap_mutex);

	if (p == end)
		return 0;
	kalloc_pagemap_remove(base, p - base);
	return -ENOMEM;
}

void kalloc_pagemap_clear_labels(void *base, size_t size)
{
	void *p, *end = base + size;

	rcu_read_lock();
	for (p = base; p < end; p += frames_in_leaf(p, end) * FRAME_BYTES)
		memset(&pagemap_leaf(p)->label[leaf_index(p)], 0, frames_in_leaf(p, end));
	rcu_read_unlock();
}

void kalloc_pagemap_remove(void *base, size_t size)
{
	void *p = base, *end = base + size;

	kalloc_pagemap_clear_labels(base, size);
	mutex_lock(&pagemap_mutex);
	while (p < end) {
		struct kalloc_leaf *leaf = pagemap_leaf(p);
		unsigned int n = frames_in_leaf(p, end);

		set_frames(leaf, p, n, kalloc_empty_leaf.chunk[0]);
		leaf->frames -= n;
		if (!leaf->frames) {
			WRITE_ONCE(*pagemap_slot(p), &kalloc_empty_leaf);
			call_rcu(&leaf->rcu, free_leaf);
		}
		p += n * FRAME_BYTES;
	}
	mutex_unlock(&pagemap_mutex);
}

/* @nobody is the answer for every address that no chunk holds. */
int __init kalloc_pagemap_init(struct kalloc_chunk *nobody)
{
	struct kalloc_root *root = kzalloc(sizeof(*root), GFP_KERNEL);

	leaf_cache = KMEM_CACHE(kalloc_leaf, 0);
	if (!root || !leaf_cache) {
		kmem_cache_destroy(leaf_cache);
		kfree(root);
		return -ENOMEM;
	}
	set_frames(&kalloc_empty_leaf, NULL, LEAF_FRAMES, nobody);
	rcu_assign_pointer(kalloc_root, root);
	return 0;
}

void kalloc_pagemap_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(leaf_cache);
	kvfree(rcu_access_pointer(kalloc_root));
}
