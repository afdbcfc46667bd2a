// SPDX-License-Identifier: GPL-2.0
/*
 * A bin doubles each time that it runs empty or full, and once the cache has no more room,
 * a hand goes round and halves the others. So the classes in demand get most of the room.
 */
#include "bin.h"
#include "budget.h"
#include "depot.h"
#include "loan.h"

static size_t share_of(const struct kalloc_caches *caches, size_t budget)
{
	int open = atomic_read(&caches->nr_open);

	return open > 1 ? budget / open : budget;
}

static u32 units_for(u32 limit)
{
	return DIV_ROUND_UP(limit, ENTRY_UNIT);
}

/* Mark the entries from @base to @end as a bin's, or as no bin's. */
static void mark_units(struct kalloc_cache *cache, const struct kalloc_bin *bin, bool taken)
{
	u32 n = units_for(bin_limit(bin)), first = n ? (bin->base - cache->entries) / ENTRY_UNIT : 0;

	if (taken)
		bitmap_set(cache->units, first, n);
	else
		bitmap_clear(cache->units, first, n);
	cache->free_units += taken ? -n : n;
}

/* Give a bin whose entries are marked as no bin's room for @limit at @base. */
static void place_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		      struct kalloc_entry *base, u32 limit)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	long change = ((long)limit - bin_limit(bin)) * class_size(class);

	*bin = (struct kalloc_bin){ base + bin_count(bin), base, base + limit };
	mark_units(cache, bin, true);
	cache->bytes += change;
	atomic_long_add(change, &caches->bytes);
}

/* Give the last @n blocks of a bin back, or as many as the call has the effort for. */
void kalloc_bin_flush(struct kalloc_caches *caches, struct kalloc_bin *bin, unsigned int class, u32 n,
		      bool may_park, struct kalloc_call *call)
{
	struct kalloc_entry *first = bin->top - n;
	struct kalloc_heap *heap;

	do {
		void *last = bin->top[-1].p;

		heap = heap_of(pagemap_frame(last)->chunk, last);
		if (!kalloc_heap_lock(heap, call))
			return;
		if (may_park && kalloc_depot_put(caches, heap, class, first, n))
			n = 0;
		else
			n = kalloc_slab_put(heap, class, first, n);
		may_park = false;
		bin->top = first + n;
		kalloc_heap_unlock(heap);
	} while (n && call->effort > EFFORT_BLOCK + EFFORT_LOCK);
	kalloc_loan_repay_surplus(heap, call);
}

/* Bring a bin down to @limit, or as far as the call has the effort for. */
void kalloc_bin_shrink(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		       u32 limit, bool may_park, struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);

	if (bin_count(bin) > limit)
		kalloc_bin_flush(caches, bin, class, bin_count(bin) - limit,
				 may_park && bin_count(bin) - limit <= BATCH_MAX, call);
	call->effort -= 2 * EFFORT_LOOK;
	mark_units(cache, bin, false);
	place_bin(caches, cache, class, bin->base, max(limit, bin_count(bin)));
}

/* Halve the next bin but @class's. One that needs its room soon gets it back. */
static void shrink_next(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
			struct kalloc_call *call)
{
	unsigned int n, hand = cache->hand;

	for (n = 1; n < NR_CLASSES; n++) {
		hand = hand + 1 < NR_CLASSES ? hand + 1 : 1;
		if (hand != class && bin_limit(cache_bin(cache, hand)))
			break;
	}
	cache->hand = hand;
	call->effort -= n / 3;
	if (n < NR_CLASSES)
		kalloc_bin_shrink(caches, cache, hand, bin_limit(cache_bin(cache, hand)) / 2, true, call);
}

/* The first of @n free units in a row, or MAX_UNITS. Such rows start at multiples of @n. */
static u32 find_units(const struct kalloc_cache *cache, u32 n)
{
	unsigned long starts = ULONG_MAX / (ULONG_MAX >> (BITS_PER_LONG - n));
	u32 word, width;

	for (word = 0; word < BITS_TO_LONGS(MAX_UNITS); word++) {
		unsigned long free = ~cache->units[word];

		for (width = 1; width < n; width *= 2)
			free &= free >> width;
		if (free & starts)
			return word * BITS_PER_LONG + __ffs(free & starts);
	}
	return MAX_UNITS;
}

/* Move a bin to an array of @limit entries, a power of two, if the cache has one. */
static bool move_bin(struct kalloc_caches *caches, struct kalloc_cache *cache, unsigned int class,
		     u32 limit, struct kalloc_call *call)
{
	struct kalloc_bin *bin = cache_bin(cache, class);
	struct kalloc_entry *base;
	u32 unit;

	if (units_for(limit) > cache->free_units + units_for(bin_limit(bin)))
		return false;
	call->effort -= EFFORT_BLOCK;
	mark_units(cache, bin, false);
	unit = find_units(cache, units_for(limit));
	if (unit + units_for(limit) > caches->nr_units) {
		mark_units(cache, bin, true);
		return false;
	}
	base = cache->entries + unit * ENTRY_UNIT;
	if (bin_count(bin))
		memmove(base, bin->base, bin_count(bin) * sizeof(*base));
	call->effort -= EFFORT_LOOK + bin_count(bin) / 8;
	place_bin(caches, cache, class, base, limit);
	return true;
}

/* Double a bin if the cache has the room, or else make some. Returns whether it has grown. */
bool kalloc_bin_grow(struct kalloc_caches *caches, struct kalloc_cache *cache,
				 unsigned int class, struct kalloc_call *call)
{
	size_t budget = kalloc_review_budget(caches), share = share_of(caches, budget);
	u32 had = bin_limit(cache_bin(cache, class));
	u32 limit = had ? min_t(u32, rounddown_pow_of_two(2 * had), 2 * BATCH_MAX) : 1;
	size_t more = (limit - had) * class_size(class);

	if (cache->bytes > share) {
		shrink_next(caches, cache, class, call);
		if (cache->bytes > share && had > 1 && call->effort > CALL_EFFORT / 2)
			kalloc_bin_shrink(caches, cache, class, had / 2, true, call);
		return true;
	}
	/* No bin takes more than half of the share, unless it needs that for one block. */
	if (!more || (had ? limit * class_size(class) > share / 2 : more > share))
		return false;
	if (cache->bytes + more <= share) {
		if (atomic_long_read(&caches->bytes) + more > budget) {
			/* CPUs that have fallen idle have the rest. */
			cache->turned_away += RESTING_EVENTS;
			return false;
		}
		if (move_bin(caches, cache, class, limit, call))
			return true;
	}
	shrink_next(caches, cache, class, call);
	return false;
}
