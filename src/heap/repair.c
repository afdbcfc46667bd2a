// SPDX-License-Identifier: GPL-2.0
/*
 * Recovering from overwritten tags and links. A call that meets damage only drops
 * the heap's lists, which takes constant time. A task then walks the pool, gives
 * each garbled block a tag again and files the free blocks anew. The heap stays
 * in use meanwhile, with whatever has been filed so far.
 */
#include "freelist.h"
#include "report.h"
#include "walk.h"

/* How many tags in a row must make sense before the first is believed. */
#define PROOF_TAGS	3

static bool has_boundary_tags(const struct kalloc_heap *heap)
{
	return heap->pool->ops->relist == kalloc_heap_relist;
}

/* Take every free block off its list, and have the worker file them again. */
void kalloc_heap_drop_lists(struct kalloc_heap *heap)
{
	memset(&heap->lists, 0, sizeof(heap->lists));
	heap->link_key = next_link_key(heap->link_key);
	heap->relisting = true;
	if (heap->index)
		heap->index->dropped(heap);
	kalloc_pool_post(heap->pool, JOB_REPAIR);
}

/*
 * A block at or beside @at has been overwritten, so the lists cannot be trusted. The
 * largest free block is filed again at once if it is sound, so that calls go on.
 */
void kalloc_heap_damaged(struct kalloc_heap *heap, const char *what, const void *at)
{
	u32 list = lists_last(&heap->lists.nonempty), ref = heap->lists.head[list];
	struct kalloc_block largest = {};

	if (!heap->relisting)
		heap_report_bug(heap, what, at);
	if (ref && !heap->index && has_boundary_tags(heap))
		largest = heap_block(heap, chunk_of_ref(heap, ref), address_of_ref(heap, ref));
	/* Damage may be met again and again, so a call stops repeating steps once it has met some. */
	heap->call->effort = min(heap->call->effort, 0);
	kalloc_heap_drop_lists(heap);
	if (largest.p && largest.p != at && block_is_free(heap, largest) &&
	    footer_agrees(heap, largest))
		freelist_push(heap, list, largest);
}

/* Whether something other than its tag speaks for a sane block. */
static bool is_vouched_for(struct kalloc_heap *heap, struct kalloc_block block)
{
	const struct kalloc_ops *ops = heap->pool->ops;
	struct kalloc_info info;

	if (block.tag & TAG_FREE)
		return has_boundary_tags(heap) ? footer_agrees(heap, block) :
						 !ops->inspect(heap, block, &info);
	return ops->vouches && ops->vouches(heap, block);
}

/* Among many words of a caller's data, some decode as tags, so one alone proves little. */
static bool starts_blocks(struct kalloc_heap *heap, struct kalloc_block block)
{
	unsigned int n;

	for (n = 0; n < PROOF_TAGS && !block_is_edge(heap, block); n++) {
		if (!block_sane(heap, block))
			return false;
		if (is_vouched_for(heap, block)) {
			if (heap->pool->ops->vouches)
				return true;
		} else if (block.tag & TAG_FREE || (heap->pool->ops->vouches && !(block.tag & TAG_DEAD))) {
			return false;
		}
		block = block_after(heap, block);
	}
	return true;
}

/* This may pause the walk. Nothing merges with a garbled block, so its end stays where it is. */
static struct kalloc_block next_good_block(struct kalloc_heap *heap, struct kalloc_block block)
{
	unsigned int n = 0;

	do {
		if (++n % (4 * WALK_STEP) == 0)
			kalloc_walk_pause(heap);
		block = heap_block(heap, block.chunk, block.p + BLOCK_ALIGN);
	} while (!starts_blocks(heap, block));
	return block;
}

static bool seems_sound(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_block next;

	if (!block_sane(heap, block))
		return false;
	if (is_vouched_for(heap, block))
		return true;
	next = block_after(heap, block);
	return block_is_edge(heap, next) || block_sane(heap, next);
}

/* TAG_PREV_FREE if a footer before @block leads back to a free block's tag. */
static u32 follows_free(struct kalloc_heap *heap, struct kalloc_block block)
{
	u32 footer = footer_read(heap, block.chunk, block.p);
	void *prev = block.p - tag_size(footer);

	if (!(footer & TAG_FREE) || prev >= block.p || !heap_owns(heap, block.chunk, prev))
		return 0;
	return (tag_read(block.chunk, prev) & ~TAG_PREV_FREE) == footer ? TAG_PREV_FREE : 0;
}

/* The bytes from @block to @next are never used again. */
static void give_up(struct kalloc_heap *heap, struct kalloc_block block, struct kalloc_block next)
{
	heap_write_tag(heap, block.chunk, block.p,
		       (next.p - block.p) | TAG_DEAD | (block.tag & TAG_PREV_FREE));
	if (has_boundary_tags(heap) && next.tag & TAG_PREV_FREE)
		set_prev_free(heap, block.chunk, next.p, false);
}

/*
 * Give a garbled block a tag again. It was free if the next good tag says so and
 * the footer leads back here; a used block may still have the footer that it had
 * when it was free. If not, someone may be using it, so it is given up.
 */
static void heal(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_block next = next_good_block(heap, block);
	u32 free_tag = (next.p - block.p) | TAG_FREE;

	/* A sane tag that leads to a bad one is itself the bad one only if it leaps over good ones. */
	if (heap->cursor != block.p || heap_block(heap, block.chunk, block.p).tag != block.tag ||
	    (block_sane(heap, block) && next.p >= block_end(block)))
		return;
	if (!starts_frame(block.p))
		block.tag = has_boundary_tags(heap) ? follows_free(heap, block) : 0;
	if (has_boundary_tags(heap) && next.tag & TAG_PREV_FREE &&
	    footer_read(heap, block.chunk, next.p) == free_tag)
		heap_write_tag(heap, block.chunk, block.p, free_tag | (block.tag & TAG_PREV_FREE));
	else
		give_up(heap, block, next);
	if (!heap->relisting)
		kalloc_heap_drop_lists(heap);
}

static int repair_block(struct kalloc_heap *heap, struct kalloc_block block, void *unused)
{
	const struct kalloc_ops *ops = heap->pool->ops;
	struct kalloc_block next;

	if (!seems_sound(heap, block)) {
		heal(heap, block);
		block = heap_block(heap, block.chunk, heap->cursor);
	}
	if (!heap->relisting || !ops->relist || !block_is_free(heap, block))
		return 0;
	/* A tag that neither the footer nor the next tag bears out may be a live block's. */
	next = block_after(heap, block);
	if (has_boundary_tags(heap) && !footer_agrees(heap, block) &&
	    !(next.tag & TAG_PREV_FREE && (block_is_edge(heap, next) || block_sane(heap, next))))
		give_up(heap, block, (struct kalloc_block){ .p = next.p });
	else
		ops->relist(heap, block);
	return 0;
}

/* Damage that is met during a pass asks for another. */
void kalloc_pool_repair(struct kalloc_pool *pool)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap;
	unsigned int i;

	while (test_and_clear_bit(JOB_REPAIR, &pool->jobs)) {
		kalloc_walk_pool(pool, repair_block, NULL);
		for_each_heap(heap, i, pool) {
			kalloc_heap_enter(heap, &call);
			if (!test_bit(JOB_REPAIR, &pool->jobs))
				heap->relisting = false;
			kalloc_heap_unlock(heap);
		}
	}
}
