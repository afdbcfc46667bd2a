// SPDX-License-Identifier: GPL-2.0
/* The implicit list: no links at all. A search steps from tag to tag, over used blocks too. */
#include "index.h"

/* Offer the blocks from @from in @chunk up to @until, or to the end of the last chunk. */
static __always_inline bool walk(struct kalloc_pool *pool, struct kalloc_search *search,
				 struct kalloc_chunk *chunk, void *from, void *until,
				 kalloc_fit_t fit)
{
	for (; chunk; chunk = kalloc_table_next(&pool->table, chunk->stop), from = NULL) {
		void *p = from ?: chunk->first;

		while (p < chunk->end) {
			struct kalloc_block block = block_at(chunk, p);

			if (p == until)
				return false;
			if (!block_sane(block)) {
				kalloc_pool_damaged(pool, "overwritten tag", p);
				break;
			}
			if (fit(pool, search, block))
				return true;
			p = block_end(block);
		}
	}
	return false;
}

static void find_first(struct kalloc_pool *pool, struct kalloc_search *search)
{
	walk(pool, search, kalloc_table_next(&pool->table, 0), NULL, NULL, first_fit);
}

static void find_best(struct kalloc_pool *pool, struct kalloc_search *search)
{
	walk(pool, search, kalloc_table_next(&pool->table, 0), NULL, NULL, best_fit);
}

/* Start where the last search ended, and wrap round. pool_absorb() keeps the rover on a block. */
static void find_next(struct kalloc_pool *pool, struct kalloc_search *search)
{
	void *rover = pool->now.rover;

	if (!rover || !walk(pool, search, pagemap_chunk(rover), rover, NULL, first_fit))
		walk(pool, search, kalloc_table_next(&pool->table, 0), NULL, rover, first_fit);
	pool->now.rover = search->found.p ?: search->beyond.p ?: rover;
}

const struct kalloc_index kalloc_implicit_first = { .find = find_first };
const struct kalloc_index kalloc_implicit_next = { .find = find_next };
const struct kalloc_index kalloc_implicit_best = { .find = find_best };
