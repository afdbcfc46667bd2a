// SPDX-License-Identifier: GPL-2.0
/* The checker: each block by its policy's rules, then the lists' heads, then the totals. */
#include <linux/printk.h>

#include "freelist.h"
#include "walk.h"

struct totals {
	u64 locks;
	size_t free_bytes, used_bytes, used_blocks;
};

struct tally {
	struct totals sum;
	const char *fault;
	void *at;
};

static int check_block(struct kalloc_heap *heap, struct kalloc_block block, void *arg)
{
	struct tally *tally = arg;
	struct kalloc_info info;

	tally->at = block.p;
	tally->fault = "its tag is overwritten";
	if (block_sane(heap, block))
		tally->fault = heap->pool->ops->inspect(heap, block, &info);
	if (tally->fault)
		return -EUCLEAN;
	tally->sum.free_bytes += info.free_bytes;
	tally->sum.used_bytes += (size_t)info.taken * info.usable;
	tally->sum.used_blocks += info.taken;
	return 0;
}

static const char *check_head(struct kalloc_heap *heap, u32 list)
{
	const struct kalloc_bitmap *nonempty = &heap->lists.nonempty;
	u32 head = heap->lists.head[list], group = list >> GROUP_SHIFT;

	if (!head != !(nonempty->lists[group] & BIT(list % GROUP_LISTS)) ||
	    !nonempty->lists[group] != !(nonempty->groups & BIT(group)))
		return "the bitmap is wrong about which lists are empty";
	if (!head)
		return NULL;
	if (!chunks_find(&heap->pool->chunks, head))
		return "a list's head is outside the arena";
	return links_if_free(heap, head) ? NULL : "a list's head is not a free block";
}

/* Check the heads of every heap's lists if @fault is given, and add up the heaps' counters. */
static struct totals read_heaps(struct kalloc_pool *pool, const char **fault)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap;
	struct totals sum = {};
	unsigned int i, list;

	for_each_heap(heap, i, pool) {
		kalloc_heap_enter(heap, &call);
		for (list = 0; fault && !*fault && list < NR_LISTS; list++) {
			*fault = check_head(heap, list);
			if (list % (4 * WALK_STEP) == 0)
				kalloc_walk_pause(heap);
		}
		sum.locks += heap->locks;
		sum.free_bytes += heap->free_bytes;
		sum.used_bytes += heap->used_bytes;
		sum.used_blocks += heap->used_blocks;
		kalloc_heap_unlock(heap);
	}
	return sum;
}

static const char *compare(const struct totals *found, const struct totals *counted)
{
	if (found->free_bytes != counted->free_bytes)
		return "the free blocks do not add up to free_bytes";
	if (found->used_bytes != counted->used_bytes || found->used_blocks != counted->used_blocks)
		return "the used blocks do not add up to used_bytes and live_blocks";
	return NULL;
}

/* Totals are compared only if no block was taken or freed during the walk. */
int kalloc_pool_check(struct kalloc_pool *pool)
{
	struct totals before = read_heaps(pool, NULL), after;
	struct kalloc_chunk *chunk;
	struct tally tally = {};
	unsigned int n = 0;

	for_each_chunk(chunk, &pool->chunks) {
		if (kalloc_walk(chunk, chunk->base, chunk_limit(chunk), check_block, &tally)) {
			pr_err("arena %s: check: chunk %u, block at offset %td (%p): %s\n",
			       pool->name, n, tally.at - chunk->base, tally.at, tally.fault);
			return -EUCLEAN;
		}
		tally.sum.free_bytes += pool_room_estimate(pool, chunk);
		n++;
	}

	after = read_heaps(pool, &tally.fault);
	if (!tally.fault && after.locks == before.locks)
		tally.fault = compare(&tally.sum, &after);
	if (tally.fault)
		pr_err("arena %s: check: %s\n", pool->name, tally.fault);
	return tally.fault ? -EUCLEAN : 0;
}
