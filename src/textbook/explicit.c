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

/*
 * Across chunks, "address" means ref. Starting from the last block filed, when
 * that lies below, keeps a rebuild of the list linear.
 */
static void insert_by_address(struct kalloc_heap *heap, struct kalloc_block block)
{
	u32 ref = block_ref(block), hint = tagged_of(heap)->hint, prev = 0;
	u32 next = hint && hint < ref ? hint : heap->lists.head[0];
	struct kalloc_block below;

	while (next < ref && freelist_load(heap, next, &below)) {
		prev = next;
		next = freelist_next(heap, below);
	}
	/* The walk may have met damage and dropped the list. */
	if (!heap->lists.head[0])
		freelist_push(heap, 0, block);
	else
		freelist_insert(heap, 0, block, prev, next);
	tagged_of(heap)->hint = ref;
}

static const char *check_address(struct kalloc_heap *heap, struct kalloc_block block)
{
	u32 next = link_code(heap, ((struct kalloc_links *)block.p)->next);

	return next && next < block_ref(block) ? "the list is out of address order" : NULL;
}

const struct kalloc_fit kalloc_explicit_lifo = { .list_of = the_list, .find = find_first };
const struct kalloc_fit kalloc_explicit_best = { .list_of = the_list, .find = find_best };
const struct kalloc_fit kalloc_explicit_address = {
	.list_of = the_list,
	.insert = insert_by_address,
	.check = check_address,
	.find = find_first,
};
