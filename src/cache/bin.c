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
#define FLUSH_GROUP	16

/* The first link of @chain is overwritten. The worker finds its blocks by their states. */
void kalloc_chain_drop(struct kalloc_pool *pool, struct kalloc_chain *chain,
		       struct kalloc_call *call)
{
	kalloc_report_bug(pool, "overwritten link in a free block", chain->first, call->caller);
	kalloc_pool_post(pool, JOB_RECOVER);
	call->effort -= EFFORT_BLOCK;
	chain_forget(chain);
}

static struct kalloc_heap *first_heap(const struct kalloc_chain *chain)
{
	return heap_of(pagemap_frame(chain->first)->chunk, chain->first);
}

/* Give up to @most blocks to @heap, which has the first. Returns whether it took them all. */
static bool flush_group(struct kalloc_heap *heap, struct kalloc_chain *chain, u32 most)
{
	struct kalloc_entry group[FLUSH_GROUP] __uninitialized;
	struct kalloc_entry *end = group + FLUSH_GROUP, *first = end;
	struct kalloc_chain rest = *chain;
	struct kalloc_link link;
	u32 left, i;

	while (end - first < most && chain_peek(&rest, &link)) {
		*--first = chain_first(&rest);
		chain_advance(&rest, link);
	}
	*chain = rest;
	if (unlikely(first == end)) {
		kalloc_chain_drop(heap->pool, chain, heap->call);
		return false;
	}
	heap_spend(heap, EFFORT_LOOK + (end - first) * EFFORT_SLOT);
	left = kalloc_slab_put(heap, chain->size, first, end - first);
	for (i = 0; i < left; i++)
		chain_push(chain, first[i]);
	heap_spend(heap, left * EFFORT_LINK);
	return !left;
}

/* How many blocks like the first of @chain the call can afford, at least one. */
static u32 affordable(const struct kalloc_chain *chain, const struct kalloc_call *call)
{
	int spare = call->effort - EFFORT_BLOCK;

	spare = pagemap_frame(chain->first)->class ? spare / EFFORT_LINK : spare / EFFORT_BLOCK + 1;
	return clamp(spare, 1, FLUSH_GROUP);
}

/* Give blocks back to their heaps until only @keep are left, or the call's effort is spent. */
void kalloc_chain_flush(struct kalloc_pool *pool, struct kalloc_chain *chain, u32 keep,
			struct kalloc_call *call)
{
	struct kalloc_heap *heap;
	bool more;

	do {
		heap = first_heap(chain);
		call->effort -= EFFORT_LOOK;
		if (!kalloc_heap_lock(heap, call))
			return;
		do {
			more = flush_group(heap, chain,
					   min(chain->count - keep, affordable(chain, call)));
		} while (more && chain->count > keep && call->effort > EFFORT_BLOCK + EFFORT_LOCK);
		kalloc_heap_unlock(heap);
		kalloc_loan_repay_surplus(heap, call);
	} while (chain->count > keep && call->effort > 2 * EFFORT_BLOCK);
}

void kalloc_bin_flush(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int number,
		      u32 keep, struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, number);

	cache->room += chain_bytes(bin);
	kalloc_chain_flush(caches->pool, bin, keep, call);
	cache->room -= chain_bytes(bin);
}

/* Blocks that another CPU has allocated are of more use to that one, so it gets them all. */
static void shrink_bin(struct kalloc_caches *caches, struct kalloc_cache *cache,
		       unsigned int number, struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, number);
	struct kalloc_heap *heap = first_heap(bin);
	long bytes = chain_bytes(bin);

	cache->batch[number] /= 2;
	cache->evictions += cache->evictions < U8_MAX;
	if (heap != cache->home && number < NR_CLASSES &&
	    kalloc_depot_put(caches, heap, number, bin, call))
		cache->room += bytes;
	else
		kalloc_bin_flush(caches, cache, number, bin->count / 2, call);
}

/* The next bin down that has a block, or 0 once the hand has gone all the way. */
static unsigned int move_hand(struct kalloc_cache *cache, struct kalloc_call *call)
{
	struct kalloc_chain *from = cache_bin(cache, cache->hand ?: NR_BINS), *bin = from;

	while (--bin > cache->bins && !bin->first)
		;
	call->effort -= 1 + (from - bin) / 5;
	cache->hand = bin - cache->bins;
	return cache->hand;
}

/* Empty bins, those of large blocks first, while the call's effort lasts. */
void kalloc_cache_flush(struct kalloc_caches *caches, struct kalloc_cache *cache,
			struct kalloc_call *call)
{
	cache->hand = 0;
	while (cache->room < cache->limit && call->effort > EFFORT_BLOCK && move_hand(cache, call))
		kalloc_bin_flush(caches, cache, cache->hand, 0, call);
}

/* Try to make room for @need bytes in one bin, from the budget or else at other bins' cost. */
void kalloc_cache_make_room(struct kalloc_caches *caches, struct kalloc_cache *cache,
			    unsigned int number, long need, struct kalloc_call *call)
{
	call->effort -= cache->rest ? 0 : 2 * EFFORT_LOOK;
	kalloc_adjust_limit(caches, cache, need);
	if (cache->room >= need || (need > cache->limit / 2 && cache->room >= 0))
		return;
	if (chain_bytes(cache_bin(cache, number)) > cache->limit / 4)
		shrink_bin(caches, cache, number, call);
	while (cache->room < need && call->effort > CALL_EFFORT / 2 && !call->busy)
		if (move_hand(cache, call) && call->effort > EFFORT_BLOCK)
			shrink_bin(caches, cache, cache->hand, call);
}
