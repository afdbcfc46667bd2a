// SPDX-License-Identifier: GPL-2.0
/*
 * Recovering from overwritten tags and links. A call that meets damage only drops
 * the heap's lists, which takes constant time. A task then walks the pool, gives
 * each garbled block a tag again and files the free blocks anew. The heap stays
 * in use meanwhile, with whatever has been filed so far.
 *
 * Two rules keep a repair from doing harm. It writes a tag only where the block before
 * ends. And it takes a block for free only on two pieces of evidence; any other garbled
 * block may be in use, so it is given up.
 */
#include "freelist.h"
#include "report.h"
#include "walk.h"

/* Where no single tag can be proved, this many in a row must make sense. */
#define PROOF_TAGS	3

/* How many words a search for a tag looks at before it lets others have the lock. */
#define SEARCH_STEP	32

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
	/* Damage may be met again and again, so the call repeats no more steps. */
	heap->call->effort = min_t(int, heap->call->effort, -EFFORT_BLOCK);
	kalloc_heap_drop_lists(heap);
	if (largest.p && largest.p != at && block_is_free(heap, largest) &&
	    footer_agrees(heap, largest))
		freelist_push(heap, list, largest);
}

/* Weighing the evidence. Among many words of a caller's data, some decode as sane tags. */

/* As heap_block(), but a chunk's blocks may also end where there is no tag to read. */
static struct kalloc_block block_or_edge(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					 void *p)
{
	if (p >= chunk->end && !has_boundary_tags(heap))
		return (struct kalloc_block){ chunk, chunk->end };
	return heap_block(heap, chunk, p);
}

static struct kalloc_block next_block(struct kalloc_heap *heap, struct kalloc_block block)
{
	return block_or_edge(heap, block.chunk, block_end(block));
}

static bool ends_at_a_tag(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_block next = next_block(heap, block);

	return block_is_edge(heap, next) || block_sane(heap, next);
}

/* Whether a block of this kind has a second keyed word: a footer, or its policy's own. */
static bool can_be_proved(struct kalloc_heap *heap, struct kalloc_block block)
{
	if (block.tag & TAG_FREE)
		return has_boundary_tags(heap);
	return heap->pool->ops->vouches && !(block.tag & TAG_DEAD);
}

static bool is_proved(struct kalloc_heap *heap, struct kalloc_block block)
{
	if (!can_be_proved(heap, block))
		return false;
	return block.tag & TAG_FREE ? footer_agrees(heap, block) :
				      heap->pool->ops->vouches(heap, block);
}

/* The policies without boundary tags allow only some sizes, or only some places. */
static bool suits_policy(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_info info;

	if (has_boundary_tags(heap))
		return true;
	/* A dead block can have any size, so a word that only looks like one must not look free. */
	if (block.tag & TAG_DEAD)
		return (block.tag & TAG_FLAGS) == TAG_DEAD;
	return !heap->pool->ops->inspect(heap, block, &info);
}

/* Whether the tag is right, given that a block does start here. */
static bool has_good_tag(struct kalloc_heap *heap, struct kalloc_block block)
{
	return block_sane(heap, block) && (is_proved(heap, block) || ends_at_a_tag(heap, block));
}

/* Whether a block starts here, or the heap ends, given nothing at all. */
static bool is_boundary(struct kalloc_heap *heap, struct kalloc_block block)
{
	unsigned int n;

	for (n = 0; n < PROOF_TAGS && !block_is_edge(heap, block); n++) {
		if (!block_sane(heap, block) || !suits_policy(heap, block))
			return false;
		if (can_be_proved(heap, block))
			return is_proved(heap, block);
		block = next_block(heap, block);
	}
	return true;
}

/* Whether more than its own tag says that @block is free. The footer is within a caller's reach. */
static bool is_surely_free(struct kalloc_heap *heap, struct kalloc_block block)
{
	if (!has_boundary_tags(heap))
		return suits_policy(heap, block);
	return is_proved(heap, block) ||
	       (ends_at_a_tag(heap, block) && next_block(heap, block).tag & TAG_PREV_FREE);
}

/* TAG_PREV_FREE if a free block ends where @block starts, whatever the tag of @block says. */
static u32 prev_free_flag(struct kalloc_heap *heap, struct kalloc_block block)
{
	if (!has_boundary_tags(heap))
		return 0;
	if (starts_frame(block.p))
		return block.tag & TAG_PREV_FREE;
	return kalloc_free_block_before(heap, block.chunk, block.p).p ? TAG_PREV_FREE : 0;
}

/* Mending. */

/* This may pause the walk. Nothing merges with a garbled block, so its end stays where it is. */
static struct kalloc_block next_boundary(struct kalloc_heap *heap, struct kalloc_block block)
{
	unsigned int n = 0;

	do {
		if (++n % SEARCH_STEP == 0)
			kalloc_walk_pause(heap);
		block = block_or_edge(heap, block.chunk, block.p + BLOCK_ALIGN);
	} while (!is_boundary(heap, block));
	return block;
}

/* Make @block end at @end, as TAG_FREE or as TAG_DEAD. */
static void retag(struct kalloc_heap *heap, struct kalloc_block block, void *end, u32 kind)
{
	heap_write_tag(heap, block.chunk, block.p,
		       (end - block.p) | kind | prev_free_flag(heap, block));
}

/* The block at the walk's cursor has a garbled tag, or the one after it has. */
static void heal(struct kalloc_heap *heap, struct kalloc_block block)
{
	struct kalloc_block next = next_boundary(heap, block);
	bool was_free;

	/* During a pause, a block with a sane tag may have been merged or split. */
	block = heap_block(heap, block.chunk, heap->cursor);
	if (has_good_tag(heap, block))
		return;
	/* A sane tag that leads to a bad one is at fault only if it leaps over a good one. */
	if (block_sane(heap, block) && next.p >= block_end(block))
		return;

	/* A used block may still have the footer that it had when it was free. */
	was_free = has_boundary_tags(heap) && next.tag & TAG_PREV_FREE &&
		   footer_read(heap, block.chunk, next.p) == ((next.p - block.p) | TAG_FREE);
	retag(heap, block, next.p, was_free ? TAG_FREE : TAG_DEAD);
	if (!heap->relisting)
		kalloc_heap_drop_lists(heap);
}

static int repair_block(struct kalloc_heap *heap, struct kalloc_block block, void *unused)
{
	if (!has_good_tag(heap, block)) {
		heal(heap, block);
		block = heap_block(heap, block.chunk, heap->cursor);
	}
	if (!heap->relisting || !heap->pool->ops->relist || !block_is_free(heap, block))
		return 0;
	if (is_surely_free(heap, block))
		heap->pool->ops->relist(heap, block);
	else
		retag(heap, block, block_end(block), TAG_DEAD);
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
