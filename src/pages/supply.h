/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where an arena's memory comes from and goes back to: the page allocator, a range
 * that stays the caller's, or a device's coherent DMA memory.
 */
#ifndef _KALLOC_SUPPLY_H
#define _KALLOC_SUPPLY_H

#include "account.h"
#include "chunk.h"

struct device;
struct kalloc_supply;

/**
 * struct kalloc_order - a request for contiguous memory; all sizes are whole pages
 * @want: the size to try for
 * @need: the least that will do
 * @gfp: how hard to try for @need
 * @node: the node to prefer, or NUMA_NO_NODE for the caller's
 * @reserve: it is for the reserve, so @want is worth compacting memory for
 * @ideal: for the reserve, the size that a machine with all its memory free would give
 */
struct kalloc_order {
	size_t want, need;
	gfp_t gfp;
	int node;
	bool reserve;
	size_t ideal;
};

/**
 * struct kalloc_source - one kind of supply
 * @take: fill in @span, whose size is set, or return false
 * @give: optional; take back a span, or any pages of one if the source is the page allocator
 */
struct kalloc_source {
	bool (*take)(struct kalloc_supply *supply, struct kalloc_span *span, gfp_t gfp);
	void (*give)(struct kalloc_supply *supply, const struct kalloc_span *span);
};

extern const struct kalloc_source kalloc_page_source, kalloc_range_source, kalloc_dma_source;

/**
 * struct kalloc_supply - one arena's dealings with its source
 * @source: the source
 * @node: the node that all pages must come from, or NUMA_NO_NODE
 * @next: the start of what the caller's range has left
 * @dev: the device whose DMA memory it is
 * @easy: the largest size that is worth asking for in hope
 * @account: the cgroups that pay for pages
 * @stray_kfrees: the calls of kfree() on its pages that have been found and not yet reported
 */
struct kalloc_supply {
	const struct kalloc_source *source;
	int node;
	void *next;
	struct device *dev;
	size_t easy;
	struct kalloc_account account;
	atomic_long_t stray_kfrees;
};

void kalloc_supply_init(struct kalloc_supply *supply, int node, bool charged);
void kalloc_supply_exit(struct kalloc_supply *supply);
bool kalloc_supply_take(struct kalloc_supply *supply, const struct kalloc_order *order,
			struct kalloc_span *span);
void kalloc_supply_give(struct kalloc_supply *supply, const struct kalloc_span *span);
void kalloc_supply_audit(struct kalloc_supply *supply, void *start, void *end);
gfp_t kalloc_gfp_for_growth(gfp_t gfp);
gfp_t kalloc_gfp_without_effort(gfp_t gfp);

/*
 * Only the page allocator's memory has a struct page, is aligned to its size rounded up
 * to a power of two, and can go back in parts.
 */
static inline bool supply_has_pages(const struct kalloc_supply *supply)
{
	return supply->source == &kalloc_page_source;
}

#endif /* _KALLOC_SUPPLY_H */
