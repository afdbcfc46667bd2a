// SPDX-License-Identifier: GPL-2.0
/* Moving free frames between heaps. See loan.h. */
#include <linux/cpumask.h>
#include <linux/sched.h>

#include "../heap/index.h"
#include "../pages/region.h"
#include "loan.h"

/* What moving frames costs beyond the cut and the merge: two locks and two searches. */
#define EFFORT_LOAN	(2 * (EFFORT_BLOCK + EFFORT_LOCK))

/* Neighbouring frames share a cache line in the page map, so two CPUs should not share them. */
#define CACHE_LOAN_ALIGN	(4 * FRAME_BYTES)

/* A CPU gets a heap of its own only if the arena can afford each one a few loans. */
unsigned int kalloc_heaps_wanted(unsigned int nr_nodes, size_t limit, bool cached)
{
	size_t own = DIV_ROUND_UP(num_possible_cpus(), nr_nodes) - 1;

	own = min3(own, limit / (8 * LOAN_MIN * nr_nodes),
		   (size_t)(MAX_HEAPS - nr_nodes - 1) / nr_nodes);
	return nr_nodes + 1 + (cached ? own * nr_nodes : 0);
}

struct kalloc_heap *kalloc_home_heap(struct kalloc_pool *pool, unsigned int node,
				     unsigned int ticket)
{
	unsigned int turn = ticket % ((pool->nr_heaps - 1) / pool->nr_nodes);

	return pool->heaps[turn ? 1 + turn * pool->nr_nodes + node : node];
}

static size_t loan_size(const struct kalloc_pool *pool)
{
	size_t size = READ_ONCE(pool->chunks.held) / (8 * pool->nr_heaps);

	return round_down(clamp_t(size_t, size, LOAN_MIN, LOAN_MAX), CACHE_LOAN_ALIGN);
}

/* What a loan moves. With a @size of 0, it is all the frames of the largest free block. */
struct loan {
	struct kalloc_heap *from, *to;	/* A @to of NULL is the main heap of the frames' node. */
	size_t size;
	bool for_cache;
	struct kalloc_chunk *chunk;
	void *start;
};

static bool take_frames(struct loan *loan)
{
	struct kalloc_heap *heap = loan->from;
	u32 align = loan->for_cache ? CACHE_LOAN_ALIGN : FRAME_BYTES;
	struct kalloc_block block;

	if (!kalloc_index_find(heap, loan->size ?: FRAME_BYTES, align, &block))
		return false;
	loan->chunk = block.chunk;
	loan->start = fit_start(heap, block, align);
	loan->size = loan->size ?: frame_start(block_end(block)) - loan->start;
	/* Free memory in a heap that keeps it splits a region as a cached block does. */
	if (loan->for_cache && !kalloc_regions_claim(&heap->pool->chunks, block.chunk, loan->start,
						     loan->start + loan->size))
		return false;
	if (!kalloc_heap_take_frames(heap, &block, loan->start, loan->start + loan->size))
		return false;
	heap_move_break(heap, block.chunk, loan->start + loan->size);
	return true;
}

/* In between the two locks the frames have no owner, so the second must not be refused. */
static bool move_frames(struct loan *loan, struct kalloc_call *call)
{
	struct kalloc_pool *pool = loan->from->pool;
	bool moved = false;

	preempt_disable();
	call->effort -= 3 * EFFORT_LOOK;
	if (kalloc_is_nested() || !atomic_inc_unless_negative(&pool->loans))
		goto out;
	kalloc_heap_lock(loan->from, call);
	moved = take_frames(loan);
	kalloc_heap_unlock(loan->from);
	if (moved) {
		struct kalloc_heap *to = loan->to ?: main_heap_of(loan->chunk);

		kalloc_heap_lock(to, call);
		chunk_set_owner(loan->chunk, loan->start, loan->size, to->id);
		kalloc_heap_add_frames(to, loan->chunk, loan->start, loan->start + loan->size);
		kalloc_heap_unlock(to);
	}
	atomic_dec_return_release(&pool->loans);
out:
	preempt_enable();
	return moved;
}

/* A CPU's heap has run out. */
bool kalloc_loan_borrow(struct kalloc_heap *heap, struct kalloc_heap *main,
			struct kalloc_call *call)
{
	struct loan loan = { main, heap, loan_size(heap->pool), true };

	if (call->effort < EFFORT_LOAN + EFFORT_BLOCK ||
	    lists_last(&main->lists.nonempty) < index_list(loan.size))
		return false;
	return move_frames(&loan, call);
}

/* A heap with room for two loans in one block repays one. Without the lock, this is a hint. */
void __kalloc_loan_repay_surplus(struct kalloc_heap *heap, struct kalloc_call *call)
{
	struct loan loan = { heap, NULL, loan_size(heap->pool) };

	if (call->effort >= EFFORT_LOAN &&
	    lists_last(&heap->lists.nonempty) > index_list(2 * loan.size))
		move_frames(&loan, call);
}

/* The frames that are sure to serve one request of @size. */
static size_t frames_for(const struct kalloc_pool *pool, size_t size)
{
	return ALIGN(size + pool->overhead, FRAME_BYTES) + FRAME_BYTES;
}

/* The spare heap should serve several such requests, as far as the arena can afford that. */
static size_t stock_for(const struct kalloc_pool *pool, size_t size)
{
	size_t stock = max_t(size_t, 4 * frames_for(pool, size), LOAN_MIN);

	stock = min(stock, READ_ONCE(pool->chunks.held) / 8);
	return max(round_down(stock, FRAME_BYTES), frames_for(pool, size));
}

bool kalloc_spare_is_low(struct kalloc_pool *pool, size_t size)
{
	return index_floor(lists_last(&spare_heap(pool)->lists.nonempty)) <
	       max(stock_for(pool, size) / 2, size + pool->overhead);
}

void kalloc_spare_stock(struct kalloc_pool *pool, size_t size)
{
	struct loan loan = { .to = spare_heap(pool) };
	unsigned int node;

	if (pool->align > FRAME_BYTES || !kalloc_spare_is_low(pool, size))
		return;
	for (node = 0; node < pool->nr_nodes; node++) {
		loan.from = pool->heaps[node];
		loan.size = stock_for(pool, size);
		if (lists_last(&loan.from->lists.nonempty) <= index_list(loan.size))
			loan.size = frames_for(pool, size);
		if (lists_last(&loan.from->lists.nonempty) >= index_list(loan.size) &&
		    move_frames(&loan, &KALLOC_CALL(_RET_IP_)))
			return;
	}
}

/* Bring every free frame back to its main heap, but those of the spare only @with_spare. */
void kalloc_loans_recall(struct kalloc_pool *pool, bool with_spare)
{
	unsigned int i;

	for (i = pool->nr_nodes + !with_spare; i < pool->nr_heaps; i++)
		while (lists_last(&pool->heaps[i]->lists.nonempty) >= index_list(FRAME_BYTES) &&
		       move_frames(&(struct loan){ pool->heaps[i] }, &KALLOC_CALL(_RET_IP_)))
			cond_resched();
}
