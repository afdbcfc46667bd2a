// SPDX-License-Identifier: GPL-2.0
/* The three sources of memory. */
#include <linux/dma-mapping.h>
#include <linux/kmemleak.h>
#include <linux/mm.h>

#include "supply.h"

/*
 * kfree() takes a pointer into a page that is no slab for a large kmalloc, and
 * drops a reference to the page. These extra references are there to be dropped.
 */
#define SPARE_REFS	(INT_MAX / 8)

/* The pages are split, so that any of them can go back alone. */
static bool take_pages(struct kalloc_supply *supply, struct kalloc_span *span, gfp_t gfp)
{
	unsigned int order = get_order(span->size), i;
	bool bound = supply->node != NUMA_NO_NODE;
	struct page *page;

	page = kalloc_account_alloc(&supply->account, bound ? supply->node : span->node,
				    bound ? gfp | __GFP_THISNODE : gfp, order);
	if (!page)
		return false;
	split_page(page, order);
	for (i = 0; i < 1U << order; i++) {
		if (i < span->size >> PAGE_SHIFT)
			page_ref_add(page + i, SPARE_REFS);
		else
			__free_page(page + i);
	}
	span->base = page_address(page);
	span->node = page_to_nid(page);
	/* kmemleak scans all of the pages: its hooks are not legal wherever a block can be had. */
	kmemleak_alloc(span->base, span->size, 0, gfp & ~__GFP_ACCOUNT);
	return true;
}

/* Count the calls of kfree() on these pages, and give them the references back. */
void kalloc_supply_audit(struct kalloc_supply *supply, void *start, void *end)
{
	for (; supply_has_pages(supply) && start < end; start += PAGE_SIZE) {
		struct page *page = virt_to_page(start);
		int dropped = SPARE_REFS + 1 - page_ref_count(page);

		if (dropped > 0) {
			page_ref_add(page, dropped);
			atomic_long_add(dropped, &supply->stray_kfrees);
		}
	}
}

static void give_pages(struct kalloc_supply *supply, const struct kalloc_span *span)
{
	void *p, *end = span->base + span->size;

	kmemleak_free_part(span->base, span->size);
	kalloc_supply_audit(supply, span->base, end);
	for (p = span->base; p < end; p += PAGE_SIZE) {
		page_ref_sub(virt_to_page(p), SPARE_REFS);
		__free_page(virt_to_page(p));
	}
}

const struct kalloc_source kalloc_page_source = { take_pages, give_pages };

/* The range is the arena's reserve and its limit, so no order goes past its end. */
static bool take_range(struct kalloc_supply *supply, struct kalloc_span *span, gfp_t gfp)
{
	span->base = supply->next;
	supply->next += span->size;
	return true;
}

const struct kalloc_source kalloc_range_source = { take_range };

/* Only some of the DMA layer's own sources could charge a cgroup, so none is asked to. */
static bool take_dma(struct kalloc_supply *supply, struct kalloc_span *span, gfp_t gfp)
{
	span->base = dma_alloc_coherent(supply->dev, span->size, &span->bus, gfp & ~__GFP_ACCOUNT);
	return span->base;
}

static void give_dma(struct kalloc_supply *supply, const struct kalloc_span *span)
{
	dma_free_coherent(supply->dev, span->size, span->base, span->bus);
}

const struct kalloc_source kalloc_dma_source = { take_dma, give_dma };
