// SPDX-License-Identifier: GPL-2.0
/* The textbook's segregated fits: a list for each power of two, and first fit within it. */
#include <linux/log2.h>

#include "index.h"

static u32 list_of(u32 size)
{
	return order_base_2(size);
}

static void find(struct kalloc_pool *pool, struct kalloc_search *search)
{
	u32 list;

	for (list = list_of(search->size); list <= list_of(CHUNK_MAX); list++)
		if (search_list(pool, search, list, first_fit))
			return;
}

const struct kalloc_index kalloc_segregated_pow2 = { .list_of = list_of, .find = find };
