// SPDX-License-Identifier: GPL-2.0
/* The implicit list: no links at all. A search steps from header to header, used ones too. */
#include "search.h"

/* Offer the blocks from @block up to the one at @until. True if @choose ended the search. */
static __always_inline bool walk(struct kalloc_heap *heap, struct kalloc_search *search,
				 struct kalloc_block block, void *until, kalloc_choose_t choose)
{
	for (; block.p && block.p != until; block = next_block(heap, block))
		if (choose(heap, search, block))
			return true;
	return false;
}

static void find_first(struct kalloc_heap *heap, struct kalloc_search *search)
{
	walk(heap, search, first_block(heap), NULL, first_fit);
}

static void find_best(struct kalloc_heap *heap, struct kalloc_search *search)
{
	walk(heap, search, first_block(heap), NULL, best_fit);
}

/* Start where the last search ended, and wrap round. A merge keeps the rover on a block. */
static void find_next(struct kalloc_heap *heap, struct kalloc_search *search)
{
	void *rover = tagged_of(heap)->rover;

	if (!rover || !walk(heap, search, block_with_payload(heap, rover), NULL, first_fit))
		walk(heap, search, first_block(heap), rover, first_fit);
	if (lists_are_complete(heap))
		tagged_of(heap)->rover = search->found.p ?: search->beyond.p ?: rover;
}

const struct kalloc_fit kalloc_implicit_first = { .find = find_first };
const struct kalloc_fit kalloc_implicit_next = { .find = find_next };
const struct kalloc_fit kalloc_implicit_best = { .find = find_best };
