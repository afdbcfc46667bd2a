// SPDX-License-Identifier: GPL-2.0
/*
 * All bins of a cache share its room. When that runs out, a hand goes round and halves
 * them. A class in demand soon has its blocks back, and an idle one fades away.
 */
#include "../heap/report.h"
#include "bin.h"
#include "budget.h"
#include "depot.h"
#include "loan.h"

/* A flush takes this many blocks off a chain at a time, so that few have to be put back. */
#define FLUSH_GROUP	12

/*
 * Take the first block off a chain that is not empty. If its link is overwritten, the whole
 * chain is dropped and this returns false. The worker finds those blocks by their states.
 */
bool kalloc_chain_pop(struct kalloc_pool *pool, struct kalloc_chain *chain,
		      struct kalloc_entry *entry, struct kalloc_call *call)
{
	struct kalloc_link link;

	if (!chain_peek(chain, &link)) {
		kalloc_report_bug(pool, "overwritten link in a free block", chain->first,
				  call->caller);
		kalloc_pool_post(pool, JOB_RECOVER);
		call->effort -= EFFORT_BLOCK;
		*chain = (struct kalloc_chain){};
		return false;
	}
	*entry = link_entry(chain->first, link);
	chain_advance(chain, link);
	return true;
}

static struct kalloc_heap *first_heap(const struct kalloc_chain *chain)
{
	return heap_of(pagemap_frame(chain->first)->chunk, chain->first);
}

/* Give up to @most blocks to @heap, which has the first. Returns whether it took them all. */
static bool flush_group(struct kalloc_heap *heap, struct kalloc_chain *chain, unsigned int class,
			u32 most)
{
	struct kalloc_entry group[FLUSH_GROUP], *end = group + FLUSH_GROUP, *first = end;
	u32 left, i;

	while (end - first < most && kalloc_chain_pop(heap->pool, chain, first - 1, heap->call))
		first--;
	if (first == end)
		return false;
	left = kalloc_slab_put(heap, class, first, end - first);
	for (i = 0; i < left; i++)
		chain_push(chain, first[i]);
	heap_spend(heap, (end - first + left) * EFFORT_SLOT);
	return !left;
}

/* Give blocks back to their heaps until only @keep are left, or the call's effort is spent. */
void kalloc_chain_flush(struct kalloc_pool *pool, struct kalloc_chain *chain, unsigned int class,
			u32 keep, struct kalloc_call *call)
{
	u32 group = class_slots(class) ? FLUSH_GROUP : FLUSH_GROUP / 4;
	struct kalloc_heap *heap;
	bool more;

	while (chain->count > keep && call->effort > EFFORT_LOCK) {
		heap = first_heap(chain);
		if (!kalloc_heap_lock(heap, call))
			return;
		do {
			more = flush_group(heap, chain, class, min(chain->count - keep, group));
		} while (more && chain->count > keep && call->effort > EFFORT_BLOCK + group);
		kalloc_heap_unlock(heap);
		kalloc_loan_repay_surplus(heap, call);
		if (call->effort <= EFFORT_BLOCK + group)
			break;
	}
}

void kalloc_bin_flush(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		      u32 keep, struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);

	cache->room += bin_bytes(bin);
	kalloc_chain_flush(caches->pool, &bin->chain, class, keep, call);
	cache->room -= bin_bytes(bin);
}

/* Blocks that another CPU has allocated are of more use to that one, so it gets them all. */
static void shrink_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		       struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	struct kalloc_heap *heap = first_heap(&bin->chain);
	long bytes = bin_bytes(bin);

	bin->batch /= 2;
	cache->evictions += cache->evictions < U8_MAX;
	if (heap != cache->home && kalloc_depot_put(caches, heap, class, &bin->chain, call))
		cache->room += bytes;
	else
		kalloc_bin_flush(caches, cache, class, bin->chain.count / 2, call);
}

/* The next class whose bin has a block, or 0. */
static unsigned int move_hand(struct kalloc_cache *cache, struct kalloc_call *call)
{
	unsigned int n, hand = cache->hand;

	for (n = 1; n < NR_CLASSES; n++) {
		hand = hand + 1 < NR_CLASSES ? hand + 1 : 1;
		if (cache_bin(cache, hand)->chain.first)
			break;
	}
	cache->hand = hand;
	call->effort -= n / 3;
	return n < NR_CLASSES ? hand : 0;
}

/* Try to make room for @need bytes of @class, with more of the budget or else at other bins' cost. */
void kalloc_cache_make_room(struct kalloc_caches *caches, struct kalloc_cache *cache,
			    unsigned int class, long need, struct kalloc_call *call)
{
	kalloc_adjust_limit(caches, cache, need);
	if (cache->room >= need || (need > cache->limit / 2 && cache->room >= 0))
		return;
	if (bin_bytes(cache_bin(cache, class)) > cache->limit / 4)
		shrink_bin(caches, cache, class, call);
	while (cache->room < need && call->effort > CALL_EFFORT / 2 && !call->busy) {
		class = move_hand(cache, call);
		if (!class)
			break;
		shrink_bin(caches, cache, class, call);
	}
}
