// SPDX-License-Identifier: GPL-2.0
/* The implicit list: no links at all. A search steps from tag to tag, over used blocks too. */
#include "search.h"

/* Offer the blocks from @from in @chunk up to @until, or to the end of the last chunk. */
static __always_inline bool walk(struct kalloc_heap *heap, struct kalloc_search *search,
				 struct kalloc_chunk *chunk, void *from, void *until,
				 kalloc_choose_t choose)
{
	for (; chunk; chunk = next_chunk(heap, chunk->stop), from = NULL) {
		void *p = from ?: chunk->first;

		while (p < chunk->end) {
			struct kalloc_block block = heap_block(heap, chunk, p);

			if (p == until)
				return false;
			if (!block_fits_chunk(block)) {
				kalloc_heap_damaged(heap, "overwritten tag", p);
				break;
			}
			if (choose(heap, search, block))
				return true;
			p = block_end(block);
		}
	}
	return false;
}

static void find_first(struct kalloc_heap *heap, struct kalloc_search *search)
{
	walk(heap, search, next_chunk(heap, 0), NULL, NULL, first_fit);
}

static void find_best(struct kalloc_heap *heap, struct kalloc_search *search)
{
	walk(heap, search, next_chunk(heap, 0), NULL, NULL, best_fit);
}

/* Start where the last search ended, and wrap round. A merge keeps the rover on a block. */
static void find_next(struct kalloc_heap *heap, struct kalloc_search *search)
{
	void *rover = tagged_of(heap)->rover;

	if (!rover || !walk(heap, search, kalloc_frame_of(rover)->chunk, rover, NULL, first_fit))
		walk(heap, search, next_chunk(heap, 0), NULL, rover, first_fit);
	if (!heap->relisting)
		tagged_of(heap)->rover = search->found.p ?: search->beyond.p ?: rover;
}

const struct kalloc_fit kalloc_implicit_first = { .find = find_first };
const struct kalloc_fit kalloc_implicit_next = { .find = find_next };
const struct kalloc_fit kalloc_implicit_best = { .find = find_best };
