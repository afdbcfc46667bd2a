// SPDX-License-Identifier: GPL-2.0
/* The list of the textbook's policies, and what they share. */
#include "search.h"
#include "textbook.h"

static const struct kalloc_policy policies[] = {
	{ "bump",		&kalloc_bump_ops },
	{ "implicit-first",	&kalloc_tagged_ops, &kalloc_implicit_first },
	{ "implicit-next",	&kalloc_tagged_ops, &kalloc_implicit_next },
	{ "implicit-best",	&kalloc_tagged_ops, &kalloc_implicit_best },
	{ "explicit-lifo",	&kalloc_tagged_ops, &kalloc_explicit_lifo },
	{ "explicit-address",	&kalloc_tagged_ops, &kalloc_explicit_address },
	{ "explicit-best",	&kalloc_tagged_ops, &kalloc_explicit_best },
	{ "segregated-pow2",	&kalloc_tagged_ops, &kalloc_segregated_pow2 },
	{ "segregated",		&kalloc_tagged_ops, &kalloc_segregated },
	{ "simple-segregated",	&kalloc_simple_ops },
	{ "buddy",		&kalloc_buddy_ops },
};

const struct kalloc_policy *kalloc_textbook_policy(unsigned int i)
{
	return i < ARRAY_SIZE(policies) ? &policies[i] : NULL;
}

/* Take all of a chunk's free blocks off their lists, and out of free_bytes. */
void kalloc_unlist_chunk(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
			 u32 (*list_of)(const struct kalloc_pool *, struct kalloc_block))
{
	void *p = chunk->first;

	while (p < chunk->end) {
		struct kalloc_block block = block_at(chunk, p);

		if (!block_fits_chunk(block)) {
			kalloc_heap_damaged(heap, "overwritten tag", p);
			return;
		}
		if (is_free(block)) {
			take_off_list(heap, list_of(heap->pool, block), block);
			heap->free_bytes -= block_size(block);
		}
		p = block_end(block);
	}
}

bool kalloc_none_live(struct kalloc_heap *heap, struct kalloc_chunk *chunk)
{
	return !chunk->live;
}

bool kalloc_tag_set_pending(struct kalloc_chunk *chunk, void *p, bool pending)
{
	const struct kalloc_pool *pool = chunk->pool;
	u32 tag;

	if (pending) {
		if (!pool->ops->usable(pool, chunk, p))
			return false;
		tag_adjust_atomic(p, TAG_PENDING);
		return true;
	}
	if (!could_be_block(chunk, p))
		return false;
	tag = tag_read(chunk, p) & ~TAG_PREV_FREE;
	if (tag != (tag_size(tag) | TAG_PENDING) || tag_size(tag) > chunk->size)
		return false;
	tag_adjust_atomic(p, -TAG_PENDING);
	return true;
}
