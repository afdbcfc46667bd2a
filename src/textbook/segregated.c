// SPDX-License-Identifier: GPL-2.0
/* Segregated fits: a list for each range of sizes, so that a search starts among likely blocks. */
#include <linux/log2.h>

#include "../heap/index.h"
#include "search.h"

#define SAMPLE_BLOCKS	4

/* The book has a list for each power of two, and takes the first fit within it. */
static u32 pow2_list(u32 size)
{
	return order_base_2(size);
}

static void find_pow2(struct kalloc_heap *heap, struct kalloc_search *search)
{
	u32 list;

	for (list = pow2_list(search->size); list <= pow2_list(CHUNK_MAX); list++)
		if (search_list(heap, search, list, first_fit))
			return;
}

/* With the many lists of the default policy's index, the head of the next one always fits. */
static u32 fine_list(u32 size)
{
	return index_list(size);
}

/* Offer the first few blocks of @list to best_fit(). */
static __always_inline void sample_list(struct kalloc_heap *heap, struct kalloc_search *search,
					u32 list)
{
	struct kalloc_block block;
	unsigned int n = 0;

	for_each_on_list(block, heap, list)
		if (best_fit(heap, search, block) || ++n == SAMPLE_BLOCKS)
			break;
}

/*
 * This is nearly best fit, in constant time. A block that reaches past the break is
 * large, so it comes last without being told to.
 */
static void find_fine(struct kalloc_heap *heap, struct kalloc_search *search)
{
	u32 own = fine_list(search->size), above;

	sample_list(heap, search, own);
	if (search->found.p)
		return;
	above = next_nonempty_list(heap, own);
	if (above < NR_LISTS)
		sample_list(heap, search, above);
	/* For a large alignment, or when memory is short, the default policy's search goes on. */
	if (!search->found.p && !search->beyond.p &&
	    !kalloc_index_find(heap, search->size, search->align, &search->found))
		search->found = NO_BLOCK;
}

const struct kalloc_fit kalloc_segregated_pow2 = { .list_of = pow2_list, .find = find_pow2 };
const struct kalloc_fit kalloc_segregated = { .list_of = fine_list, .find = find_fine };
