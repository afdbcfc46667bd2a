// SPDX-License-Identifier: GPL-2.0
/* What all sources share: how much to ask for, and how hard to try. */
#include <linux/mm.h>

#include "supply.h"

/* What of a caller's gfp says how hard to try. The rest is about the caller's own block. */
#define GFP_EFFORT	(__GFP_RECLAIM | __GFP_IO | __GFP_FS | __GFP_HIGH | __GFP_NORETRY | \
			 __GFP_MEMALLOC | __GFP_NOMEMALLOC | __GFP_ACCOUNT)

/* The source and what it needs are set already. With @charged, the caller's cgroup pays for all. */
void kalloc_supply_init(struct kalloc_supply *supply, int node, bool charged)
{
	supply->node = node;
	supply->easy = CHUNK_MAX;
	if (charged)
		kalloc_account_open(&supply->account);
}

void kalloc_supply_exit(struct kalloc_supply *supply)
{
	kalloc_account_close(&supply->account);
}

/* For everything that growth allocates. Either flag keeps the OOM killer out of it. */
gfp_t kalloc_gfp_for_growth(gfp_t gfp)
{
	return (gfp & GFP_EFFORT) | __GFP_NOWARN | (gfp & __GFP_NORETRY ? 0 : __GFP_RETRY_MAYFAIL);
}

/* For pages that the caller can do without: they are worth no emergency reserves and no reclaim. */
gfp_t kalloc_gfp_without_effort(gfp_t gfp)
{
	gfp &= ~(__GFP_RECLAIM | __GFP_HIGH | __GFP_MEMALLOC | __GFP_RETRY_MAYFAIL);
	return gfp | __GFP_NORETRY | __GFP_NOMEMALLOC;
}

/*
 * For more than an order needs. A reserve is worth one round of compaction, and the DMA layer
 * would serve a call that cannot reclaim from its own emergency pool.
 */
static gfp_t gfp_in_hope(const struct kalloc_supply *supply, const struct kalloc_order *order)
{
	bool reclaims = order->reserve || !supply_has_pages(supply);

	return kalloc_gfp_without_effort(order->gfp) | (reclaims ? order->gfp & __GFP_RECLAIM : 0);
}

/**
 * kalloc_supply_take() - take as much of an order as can be had
 * @supply: the arena's
 * @order: what for
 * @span: set to what was taken
 *
 * Return: whether that is at least what the order needs.
 */
bool kalloc_supply_take(struct kalloc_supply *supply, const struct kalloc_order *order,
			struct kalloc_span *span)
{
	size_t most = order->want;

	if (supply_has_pages(supply))
		most = min_t(size_t, most, MAX_ORDER_NR_PAGES * PAGE_SIZE);
	if (most < order->need)
		return false;
	*span = (struct kalloc_span){
		.size = clamp(READ_ONCE(supply->easy), order->need, most),
		.node = order->node,
	};
	while (span->size > order->need &&
	       !supply->source->take(supply, span, gfp_in_hope(supply, order)))
		span->size = max_t(size_t, PAGE_SIZE << (get_order(span->size) - 1), order->need);
	if (!span->base && !supply->source->take(supply, span, order->gfp))
		return false;

	/* On a fragmented machine, the next growth should not fail its way down from the top. */
	if (order->want > order->need)
		WRITE_ONCE(supply->easy, span->size < most ? 2 * span->size : CHUNK_MAX);
	return true;
}

void kalloc_supply_give(struct kalloc_supply *supply, const struct kalloc_span *span)
{
	if (supply->source->give)
		supply->source->give(supply, span);
}
