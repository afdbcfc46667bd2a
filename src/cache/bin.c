// SPDX-License-Identifier: GPL-2.0
/*
 * All bins of a cache share its room. When that runs out, a hand goes round and halves
 * them. A class in demand soon has its blocks back, and an idle one fades away.
 */
#include "../heap/report.h"
#include "bin.h"
#include "depot.h"
#include "loan.h"

/* A flush takes this many blocks off a chain at a time, so that few are read in vain. */
#define FLUSH_GROUP	16

/* The first link of @chain is overwritten. The worker finds its blocks by their states. */
void kalloc_chain_drop(struct kalloc_pool *pool, struct kalloc_chain *chain,
		       struct kalloc_call *call)
{
	kalloc_report_bug(pool, "overwritten link in a free block", chain->first, call->caller);
	atomic_long_add(chain->count, &pool->lost);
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
	u64 proofs[FLUSH_GROUP] __uninitialized;
	struct kalloc_chain rest = *chain;
	u32 first = FLUSH_GROUP, left;
	struct kalloc_link link;

	while (FLUSH_GROUP - first < most && chain_peek(&rest, &link)) {
		group[--first] = chain_first(&rest);
		proofs[first] = rest.proof;
		chain_advance(&rest, link);
	}
	if (unlikely(first == FLUSH_GROUP)) {
		kalloc_chain_drop(heap->pool, chain, heap->call);
		return false;
	}
	heap_spend(heap, EFFORT_LOOK + (FLUSH_GROUP - first) * EFFORT_SLOT * 5 / 4);
	left = kalloc_slab_put(heap, chain->size, group + first, FLUSH_GROUP - first);
	/* The blocks that are left still have their links. */
	if (left) {
		rest.first = group[first + left - 1].p;
		rest.proof = proofs[first + left - 1];
		rest.count += left;
	}
	*chain = rest;
	return !left;
}

/* How many blocks like the first of @chain the call can afford, at least one. */
static u32 affordable(const struct kalloc_chain *chain, const struct kalloc_call *call)
{
	int spare = call->effort - EFFORT_BLOCK;

	if (pagemap_frame(chain->first)->class)
		spare = 2 * spare / (2 * EFFORT_LINK + EFFORT_SLOT);
	else
		spare = spare / EFFORT_BLOCK + 1;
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
	} while (chain->count > keep && call->effort > EFFORT_FLUSH);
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

/* The highest bin from @above - 1 down to @lowest that has a block, or 0. */
static unsigned int find_bin(struct kalloc_cache *cache, unsigned int above, unsigned int lowest,
			     struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, above), *last = cache_bin(cache, lowest);

	/* Most bins are empty, and four at a time takes half the instructions. */
	while (bin >= last + 4 && !(bin[-1].count | bin[-2].count | bin[-3].count | bin[-4].count))
		bin -= 4;
	while (--bin >= last && !bin->count)
		;
	call->effort -= 1 + (cache_bin(cache, above) - bin) / 10;
	return bin >= last ? bin - cache->bins : 0;
}

/* Merge the heap blocks of these bins while the call's effort lasts. Slots seldom merge. */
static void flush_bins(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int above,
		       unsigned int lowest, struct kalloc_call *call)
{
	while (call->effort > EFFORT_FLUSH && (above = find_bin(cache, above, lowest, call)))
		if (call->effort > EFFORT_FLUSH &&
		    !kalloc_frame_of(cache_bin(cache, above)->first)->class)
			kalloc_bin_flush(caches, cache, above, 0, call);
}

/* There is no time to look at every bin. The large blocks help most, and the last one is likely. */
void kalloc_cache_flush(struct kalloc_caches *caches, struct kalloc_cache *cache,
			struct kalloc_call *call)
{
	flush_bins(caches, cache, NR_BINS, NR_CLASSES, call);
	flush_bins(caches, cache, cache->refilled + 1, 1, call);
}

/*
 * Try to make room for @need bytes. The bin @grown, unless that is 0, has just had a block
 * added. It pays first if it is large, or if the cache had too much even before.
 */
void kalloc_cache_make_room(struct kalloc_caches *caches, struct kalloc_cache *cache,
			    unsigned int grown, long need, struct kalloc_call *call)
{
	struct kalloc_chain *bin = cache_bin(cache, grown);

	if (grown && (chain_bytes(bin) > cache->limit / 4 || cache->room < -(long)bin->size))
		shrink_bin(caches, cache, grown, call);
	while (cache->room < need && call->effort > EFFORT_FLUSH && !call->busy) {
		cache->hand = find_bin(cache, cache->hand ?: NR_BINS, 1, call);
		if (cache->hand && call->effort > EFFORT_FLUSH)
			shrink_bin(caches, cache, cache->hand, call);
	}
}
