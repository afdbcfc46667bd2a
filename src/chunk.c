// SPDX-License-Identifier: GPL-2.0
/* Taking chunks from the page allocator, giving them back, and numbering them. */
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "chunk.h"
#include "sanitizer.h"

/*
 * kfree() takes a pointer into a page that is no slab for a large kmalloc and
 * drops a reference to the page. These extra references are there to be dropped.
 */
#define STRAY_KFREE_BIAS	(INT_MAX / 8)

struct kalloc_chunk kalloc_no_chunk = { .shortcut.floor = ULONG_MAX };

/* A power of two is one compound page. Any other size is split, and the tail goes back. */
static void *take_pages(size_t size, gfp_t gfp, int node)
{
	unsigned int order = get_order(size), pages = size >> PAGE_SHIFT, i;
	bool compound = is_power_of_2(pages);
	struct page *page;

	if (node != NUMA_NO_NODE)
		gfp |= __GFP_THISNODE;
	page = alloc_pages_node(node, compound ? gfp | __GFP_COMP : gfp, order);
	if (!page)
		return NULL;
	if (!compound) {
		split_page(page, order);
		for (i = pages; i < 1U << order; i++)
			__free_page(page + i);
	}
	for (i = 0; i < (compound ? 1 : pages); i++)
		page_ref_add(page + i, STRAY_KFREE_BIAS);
	return page_address(page);
}

static void return_pages(void *base, size_t size)
{
	void *p = base;

	while (p < base + size) {
		struct page *page = virt_to_page(p);
		unsigned int order = compound_order(page);

		page_ref_sub(page, min(page_ref_count(page) - 1, STRAY_KFREE_BIAS));
		__free_pages(page, order);
		p += PAGE_SIZE << order;
	}
}

/*
 * A chunk of @want bytes, or failing that a smaller one of at least @need; both
 * are whole pages. Only the last attempt works hard, and none kills a task.
 */
struct kalloc_chunk *kalloc_chunk_alloc(size_t want, size_t need, size_t side_bytes, gfp_t gfp,
					int node)
{
	size_t size = min_t(size_t, want, MAX_ORDER_NR_PAGES * PAGE_SIZE);
	struct kalloc_chunk *chunk;
	void *base = NULL;

	if (size < need)
		return NULL;
	while (get_order(size) > get_order(need)) {
		base = take_pages(size, gfp | __GFP_NORETRY, node);
		if (base)
			break;
		size = PAGE_SIZE << (get_order(size) - 1);
	}
	if (!base)
		base = take_pages(size, gfp | (gfp & __GFP_NORETRY ? 0 : __GFP_RETRY_MAYFAIL),
				  node);
	if (!base)
		return NULL;

	chunk = kzalloc_node(sizeof(*chunk), gfp, node);
	if (!chunk)
		goto out_pages;
	chunk->shortcut = kalloc_no_chunk.shortcut;
	chunk->base = base;
	chunk->size = size;
	chunk->side = kmalloc_array_node(size >> FRAME_SHIFT, side_bytes, gfp, node);
	if (!chunk->side || kalloc_pagemap_add(chunk, base, size, gfp))
		goto out_chunk;
	sanitizer_add_chunk(base, size, gfp);
	return chunk;

out_chunk:
	kfree(chunk->side);
	kfree_rcu(chunk, rcu);
out_pages:
	return_pages(base, size);
	return NULL;
}

void kalloc_chunk_free(struct kalloc_chunk *chunk)
{
	kalloc_pagemap_remove(chunk->base, chunk->size);
	sanitizer_remove_chunk(chunk->base, chunk->size);
	return_pages(chunk->base, chunk->size);
	kfree(chunk->side);
	kfree_rcu(chunk, rcu);
}

/* The lowest slot where @chunk fits, if the table were endless. */
u32 kalloc_table_find_gap(const struct kalloc_table *table, const struct kalloc_chunk *chunk)
{
	u32 gap = table->first_gap, i;

	for (i = gap; i < table->nr && i - gap < chunk_slots(chunk); i++)
		if (table->slot[i] != &kalloc_no_chunk)
			gap = i + 1;
	return gap;
}

static void fill_slots(struct kalloc_table *table, u32 from, u32 n, struct kalloc_chunk *chunk)
{
	memset_p((void **)&table->slot[from], chunk, n);
}

/* @to is the longer of the two. */
void kalloc_table_copy(struct kalloc_table *to, const struct kalloc_table *from)
{
	if (from->nr)
		memcpy(to->slot, from->slot, from->nr * sizeof(*to->slot));
	fill_slots(to, from->nr, to->nr - from->nr, &kalloc_no_chunk);
	to->first_gap = from->first_gap;
}

void kalloc_table_add(struct kalloc_table *table, struct kalloc_chunk *chunk, u32 gap)
{
	u32 start = gap << SLOT_SHIFT;

	chunk->origin = (unsigned long)chunk->base - (unsigned long)start * REF_UNIT;
	chunk->stop = start + chunk->size / REF_UNIT;
	fill_slots(table, gap, chunk_slots(chunk), chunk);
	if (table->first_gap == gap)
		table->first_gap += chunk_slots(chunk);
}

void kalloc_table_remove(struct kalloc_table *table, struct kalloc_chunk *chunk)
{
	u32 gap = chunk_ref(chunk, chunk->base) >> SLOT_SHIFT;

	fill_slots(table, gap, chunk_slots(chunk), &kalloc_no_chunk);
	table->first_gap = min(table->first_gap, gap);
}

/* The first chunk that ends after @ref, or NULL. */
struct kalloc_chunk *kalloc_table_next(const struct kalloc_table *table, u32 ref)
{
	u32 i;

	for (i = ref >> SLOT_SHIFT; i < table->nr; i++)
		if (table->slot[i]->stop > ref)
			return table->slot[i];
	return NULL;
}
