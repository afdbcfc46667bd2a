// SPDX-License-Identifier: GPL-2.0
/* The explicit list: one doubly linked list of all free blocks. */
#include "index.h"

static u32 the_list(u32 size)
{
	return 0;
}

static void find_first(struct kalloc_pool *pool, struct kalloc_search *search)
{
	search_list(pool, search, 0, first_fit);
}

static void find_best(struct kalloc_pool *pool, struct kalloc_search *search)
{
	search_list(pool, search, 0, best_fit);
}

/*
 * Across chunks, "address" means ref. Starting from the last block filed, when
 * that lies below, keeps a rebuild of the list linear.
 */
static void insert_by_address(struct kalloc_pool *pool, struct kalloc_block block)
{
	u32 ref = block_ref(block), hint = pool->now.hint, prev = 0;
	u32 next = hint && hint < ref ? hint : pool->lists.head[0];
	struct kalloc_block below;

	while (next < ref && freelist_load(pool, next, &below)) {
		prev = next;
		next = freelist_next(pool, below);
	}
	/* The walk may have met damage and dropped the list. */
	if (freelist_covers(pool, ref)) {
		freelist_insert(pool, 0, block, prev, next);
		pool->now.hint = ref;
	}
}

static const char *check_address(struct kalloc_block block)
{
	u32 next = link_code(((struct kalloc_links *)block.p)->next);

	return next && next < block_ref(block) ? "the list is out of address order" : NULL;
}

const struct kalloc_index kalloc_explicit_lifo = { .list_of = the_list, .find = find_first };
const struct kalloc_index kalloc_explicit_best = { .list_of = the_list, .find = find_best };
const struct kalloc_index kalloc_explicit_address = {
	.list_of = the_list,
	.insert = insert_by_address,
	.check = check_address,
	.find = find_first,
};
