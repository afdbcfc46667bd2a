// SPDX-License-Identifier: GPL-2.0
/* The explicit list: one doubly linked list of all free blocks. */
#include "search.h"

static u32 the_list(u32 size)
{
	return 0;
}

static void find_first(struct kalloc_heap *heap, struct kalloc_search *search)
{
	search_list(heap, search, 0, first_fit);
}

static void find_best(struct kalloc_heap *heap, struct kalloc_search *search)
{
	search_list(heap, search, 0, best_fit);
}

/* Starting from the last block filed, when that lies below, keeps a rebuild of the list linear. */
static void insert_by_address(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_block hint = tagged_of(heap)->hint, prev = NO_BLOCK, next;

	next = hint.p && comes_before(hint, block) ? hint : first_on_list(heap, 0);
	for (; next.p && comes_before(next, block); next = next_on_list(heap, next)) {
		/* Overwritten links could lead back to the hint, and round again for ever. */
		if (prev.p && !comes_before(prev, next)) {
			kalloc_heap_damaged(heap, "overwritten link in a free block", prev.p);
			prev = NO_BLOCK;
			break;
		}
		prev = next;
	}
	insert_on_list(heap, 0, prev, block);
	tagged_of(heap)->hint = block;
}

static const char *check_address(struct kalloc_heap *heap, struct kalloc_block block)
{
	return links_downward(heap, block) ? "the list is out of address order" : NULL;
}

const struct kalloc_fit kalloc_explicit_lifo = { .list_of = the_list, .find = find_first };
const struct kalloc_fit kalloc_explicit_best = { .list_of = the_list, .find = find_best };
const struct kalloc_fit kalloc_explicit_address = {
	.list_of = the_list,
	.insert = insert_by_address,
	.check = check_address,
	.find = find_first,
};
