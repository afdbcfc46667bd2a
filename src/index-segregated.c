// SPDX-License-Identifier: GPL-2.0
/* The O(1) index's full search: for any alignment, and deeper than the quick one. */
#include "index-segregated.h"

/* How many blocks that may not fit are tried in turn. */
#define MAX_TRIES	4
#define MAX_DEPTH	16

static u32 list_of(u32 size)
{
	return segregated_list(size);
}

/* A block that reaches past the break is large, so it comes last without being told to. */
static bool fits(struct kalloc_pool *pool, struct kalloc_search *search, struct kalloc_block block)
{
	pool->examined++;
	if (fit_start(pool, block, search->align) + search->size > block_end(block))
		return false;
	search->found = block;
	return true;
}

static bool head_fits(struct kalloc_pool *pool, struct kalloc_search *search, u32 list)
{
	struct kalloc_block block;

	return list < NR_LISTS && freelist_load(pool, pool->lists.head[list], &block) &&
	       fits(pool, search, block);
}

static void find(struct kalloc_pool *pool, struct kalloc_search *search)
{
	const struct kalloc_bitmap *nonempty = &pool->lists.nonempty;
	u32 own = list_of(search->size), list, tries = 0, ref;
	u32 sure = list_of(min(search->size + search->align + BLOCK_MIN, (u32)CHUNK_MAX - 1));
	struct kalloc_block block;

	/* Whether these fit depends on where they start. After a few, take one that must. */
	for (list = own; list < NR_LISTS; list = lists_above(nonempty, list)) {
		if (head_fits(pool, search, list))
			return;
		if (++tries == MAX_TRIES && head_fits(pool, search, lists_above(nonempty, sure)))
			return;
	}

	tries = 0;
	for_each_listed(block, ref, pool, own)
		if (fits(pool, search, block) || ++tries == MAX_DEPTH)
			return;
}

const struct kalloc_index kalloc_segregated = { .list_of = list_of, .find = find };
