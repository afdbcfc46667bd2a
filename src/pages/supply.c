// SPDX-License-Identifier: GPL-2.0
/* Taking pages from the page allocator, and giving them back one by one. */
#include <linux/mm.h>

#include "supply.h"

/*
 * kfree() takes a pointer into a page that is no slab for a large kmalloc, and
 * drops a reference to the page. These extra references are there to be dropped.
 */
#define SPARE_REFS	(INT_MAX / 8)

/* What of a caller's gfp says how hard to try. The rest is about the caller's own block. */
#define GFP_EFFORT	(__GFP_RECLAIM | __GFP_IO | __GFP_FS | __GFP_HIGH | __GFP_NORETRY | \
			 __GFP_MEMALLOC | __GFP_NOMEMALLOC | __GFP_ACCOUNT)

void kalloc_supply_init(struct kalloc_supply *supply, int node)
{
	supply->node = node;
	supply->easy = CHUNK_MAX;
}

/* For everything that growth allocates. Either flag keeps the OOM killer out of it. */
gfp_t kalloc_gfp_for_growth(gfp_t gfp)
{
	return (gfp & GFP_EFFORT) | __GFP_NOWARN | (gfp & __GFP_NORETRY ? 0 : __GFP_RETRY_MAYFAIL);
}

/* The pages are split, so that any of them can go back alone. */
static struct page *take_pages(size_t size, gfp_t gfp, int node)
{
	unsigned int order = get_order(size), i;
	struct page *page = alloc_pages_node(node, gfp, order);

	if (!page)
		return NULL;
	split_page(page, order);
	for (i = 0; i < 1U << order; i++) {
		if (i < size >> PAGE_SHIFT)
			page_ref_add(page + i, SPARE_REFS);
		else
			__free_page(page + i);
	}
	return page;
}

/* Pages that nobody has asked for are worth no emergency reserves, and seldom any reclaim. */
static gfp_t gfp_in_hope(const struct kalloc_order *order)
{
	gfp_t gfp = order->gfp & ~(__GFP_HIGH | __GFP_MEMALLOC | __GFP_RETRY_MAYFAIL);

	if (!order->reserve)
		gfp &= ~__GFP_DIRECT_RECLAIM;
	return gfp | __GFP_NORETRY | __GFP_NOMEMALLOC;
}

/**
 * kalloc_supply_take() - take as much of an order as can be had
 * @supply: the arena's
 * @order: what for
 * @size: set to the bytes taken
 * @node: set to the node that they are on
 *
 * Return: memory that is aligned to its size rounded up to a power of two, or NULL.
 */
void *kalloc_supply_take(struct kalloc_supply *supply, const struct kalloc_order *order,
			 size_t *size, int *node)
{
	bool bound = supply->node != NUMA_NO_NODE;
	int from = bound ? supply->node : order->node;
	gfp_t where = bound ? __GFP_THISNODE : 0;
	size_t most = min_t(size_t, order->want, MAX_ORDER_NR_PAGES * PAGE_SIZE);
	struct page *page = NULL;

	if (most < order->need)
		return NULL;
	*size = clamp(READ_ONCE(supply->easy), order->need, most);
	while (*size > order->need) {
		page = take_pages(*size, gfp_in_hope(order) | where, from);
		if (page)
			break;
		*size = max_t(size_t, PAGE_SIZE << (get_order(*size) - 1), order->need);
	}
	page = page ?: take_pages(*size, order->gfp | where, from);
	if (!page)
		return NULL;

	/* On a fragmented machine, the next growth should not fail its way down from the top. */
	WRITE_ONCE(supply->easy, *size < most ? 2 * *size : CHUNK_MAX);
	*node = page_to_nid(page);
	return page_address(page);
}

/* Count the calls of kfree() on these pages, and give them the references back. */
void kalloc_supply_audit(struct kalloc_supply *supply, void *start, void *end)
{
	for (; start < end; start += PAGE_SIZE) {
		struct page *page = virt_to_page(start);
		int dropped = SPARE_REFS + 1 - page_ref_count(page);

		if (dropped > 0) {
			page_ref_add(page, dropped);
			atomic_long_add(dropped, &supply->stray_kfrees);
		}
	}
}

void kalloc_supply_give(struct kalloc_supply *supply, void *start, void *end)
{
	kalloc_supply_audit(supply, start, end);
	for (; start < end; start += PAGE_SIZE) {
		page_ref_sub(virt_to_page(start), SPARE_REFS);
		__free_page(virt_to_page(start));
	}
}
