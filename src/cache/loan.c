// SPDX-License-Identifier: GPL-2.0
/* Moving free frames between heaps. See loan.h. */
#include <linux/cpumask.h>
#include <linux/sched.h>

#include "loan.h"

/* What moving frames costs beyond the cut and the merge: two locks and two searches. */
#define EFFORT_LOAN	(2 * (EFFORT_BLOCK + EFFORT_LOCK + EFFORT_LOOK))

/* Neighbouring frames share a cache line in the page map, so two CPUs should not share them. */
#define CACHE_LOAN_ALIGN	(4 * FRAME_BYTES)

/* The spare heap has at most this part of an arena, or twice that to come to SPARE_WANTED. */
#define SPARE_SHARE	8
#define SPARE_WANTED	SZ_16K

/* A main heap that has needed the stock keeps it for this many trips, lest it go to and fro. */
#define SPARE_DELAY	4096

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

/* What a loan moves. With a @size of 0, it is all the frames of one free block. */
struct loan {
	struct kalloc_heap *from, *to;	/* A @to of NULL is the main heap of the frames' node. */
	size_t size;
	bool for_cache;
	bool unasked;			/* It stocks the spare before any caller has missed that. */
	struct kalloc_chunk *chunk;
	void *start;
};

static u32 largest_in(const struct kalloc_heap *heap)
{
	return index_floor(lists_last(&heap->lists.nonempty));
}

static bool find_frames(struct loan *loan, struct kalloc_block *block)
{
	struct kalloc_heap *heap = loan->from;
	u32 align = loan->for_cache ? CACHE_LOAN_ALIGN : FRAME_BYTES, largest = largest_in(heap);
	bool found;

	/* The largest block is the quickest to find, and what the heap's own callers need last. */
	if (loan->unasked || (!loan->size && largest >= SPARE_MIN))
		found = freelist_load(heap, heap->lists.head[index_list(largest)], block);
	else
		found = kalloc_index_find(heap, loan->size ?: FRAME_BYTES, align, block);
	if (!found || (loan->unasked && block_size(*block) < loan->size + FRAME_BYTES))
		return false;
	loan->start = loan->unasked ? frame_start(block_end(*block)) - loan->size :
				      fit_start(heap, *block, align);
	loan->size = loan->size ?: frame_start(block_end(*block)) - loan->start;
	return true;
}

static bool take_frames(struct loan *loan)
{
	struct kalloc_heap *heap = loan->from;
	struct kalloc_block block;

	if (!find_frames(loan, &block))
		return false;
	loan->chunk = block.chunk;
	/* Free memory in a heap that keeps it splits a region as a cached block does. */
	if ((loan->for_cache || loan->unasked) &&
	    !kalloc_regions_claim(&heap->pool->chunks, block.chunk, loan->start,
				  loan->start + loan->size))
		return false;
	if (!kalloc_heap_take_frames(heap, &block, loan->start, loan->start + loan->size))
		return false;
	if (loan->for_cache)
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
	/* Whoever has the mutex may be gathering every free byte for its last look. */
	moved = !(loan->unasked && mutex_is_locked(&pool->mutex)) && take_frames(loan);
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

/* A CPU's heap has run out. A call that cannot block leaves the loan to the worker. */
bool kalloc_loan_borrow(struct kalloc_heap *heap, struct kalloc_heap *main,
			struct kalloc_call *call)
{
	struct loan loan = { main, heap, loan_size(heap->pool), true };

	if (lists_last(&main->lists.nonempty) < index_list(loan.size))
		return false;
	if (call->patient)
		return move_frames(&loan, call);
	if (kalloc_regions_left(&heap->pool->chunks) &&
	    !test_and_set_bit(heap->id - 1, heap->pool->short_heaps))
		kalloc_pool_post(heap->pool, JOB_LEND);
	call->effort -= EFFORT_LOCK;
	return false;
}

/* Make the loans that calls which cannot block have asked for. */
void kalloc_loans_grant(struct kalloc_pool *pool)
{
	struct kalloc_call call = { _RET_IP_, PATIENT_EFFORT, true };
	unsigned int i;

	for (i = pool->nr_nodes + 1; i < pool->nr_heaps; i++) {
		call.effort = PATIENT_EFFORT;
		if (test_and_clear_bit(i, pool->short_heaps))
			kalloc_loan_borrow(pool->heaps[i], pool->heaps[(i - 1) % pool->nr_nodes],
					   &call);
	}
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

	stock = min(stock, READ_ONCE(pool->chunks.held) / SPARE_SHARE);
	return max(round_down(stock, FRAME_BYTES), frames_for(pool, size));
}

bool kalloc_spare_is_low(struct kalloc_pool *pool, size_t size)
{
	return largest_in(spare_heap(pool)) < max(stock_for(pool, size) / 2, size + pool->overhead);
}

void kalloc_spare_stock(struct kalloc_pool *pool, size_t size)
{
	struct loan loan = { .to = spare_heap(pool) };
	unsigned int node;

	if (pool->align > FRAME_BYTES || !kalloc_spare_is_low(pool, size))
		return;
	WRITE_ONCE(loan.to->asked_for, true);
	for (node = 0; node < pool->nr_nodes; node++) {
		loan.from = pool->heaps[node];
		loan.size = stock_for(pool, size);
		if (lists_last(&loan.from->lists.nonempty) <= index_list(loan.size))
			loan.size = frames_for(pool, size);
		if (lists_last(&loan.from->lists.nonempty) >= index_list(loan.size) &&
		    move_frames(&loan, &KALLOC_CALL(_RET_IP_)))
			break;
	}
	if (node == pool->nr_nodes)
		return;
	/* These callers come before the clean regions, so the worker may have to find others. */
	kalloc_regions_spoil(&pool->chunks, loan.chunk, loan.start, loan.start + loan.size);
	if (!kalloc_regions_left(&pool->chunks))
		kalloc_pool_post(pool, JOB_REDRAW);
}

/* Stock the spare before anyone has asked, if @main has plenty beyond the @need of this call. */
void __kalloc_spare_set_aside(struct kalloc_heap *main, u32 need, struct kalloc_call *call)
{
	struct kalloc_pool *pool = main->pool;
	struct loan loan = { main, spare_heap(pool), .unasked = true };
	size_t held = READ_ONCE(pool->chunks.held);
	size_t share = min3(held / SPARE_SHARE, max_t(size_t, held / (4 * SPARE_SHARE), LOAN_MIN),
			    (size_t)LOAN_MAX);
	u32 largest = largest_in(main);

	if (largest < need || pool->align > FRAME_BYTES)
		return;
	loan.size = min_t(size_t, clamp_t(size_t, SPARE_WANTED, share, 2 * share),
			  (largest - need) / 2);
	loan.size = round_down(loan.size, FRAME_BYTES);
	if (loan.size < max_t(size_t, share / 4, SPARE_MIN))
		return;
	call->effort -= EFFORT_LOCK;
	if (!call->patient)
		kalloc_pool_post(pool, JOB_SET_ASIDE);
	else if (!move_frames(&loan, call))
		WRITE_ONCE(main->spare_due, trips_to(main) + SPARE_DELAY);
}

/* @main has no block of @need bytes. The spare keeps most of its stock for as long as it can. */
void __kalloc_spare_take_back(struct kalloc_heap *main, u32 size, u32 align, u32 need,
			      struct kalloc_call *call)
{
	struct loan loan = { spare_heap(main->pool) };
	const struct kalloc_chunks *chunks = &main->pool->chunks;
	u32 stock = largest_in(loan.from);
	/* A call that can grow the arena instead leaves a little, unless its block is huge. */
	bool grows = call->patient && need <= chunks_headroom(chunks) &&
		     need <= READ_ONCE(chunks->held) / 2;

	if (READ_ONCE(loan.from->asked_for) || (grows && stock < SPARE_WANTED + FRAME_BYTES))
		return;
	/* A call that cannot block has no time for this unless it is likely to help. */
	if (!call->patient &&
	    (align > main->pool->align ||
	     largest_in(main) + stock < size - size / GROUP_LISTS))
		return;
	loan.size = ALIGN(max(need, stock / 4), FRAME_BYTES);
	if (grows)
		loan.size = min_t(size_t, loan.size, round_down(stock - SPARE_WANTED, FRAME_BYTES));
	else if (loan.size + SPARE_MIN > stock || !call->patient)
		loan.size = 0;
	if (move_frames(&loan, call))
		WRITE_ONCE(main->spare_due, trips_to(main) + SPARE_DELAY);
	/* The loan would be in vain without the one search that follows, unless it met damage. */
	if (!test_bit(JOB_REPAIR, &main->pool->jobs))
		call->effort = max_t(int, call->effort, EFFORT_LOOK);
}

/* Bring every free frame back to its main heap, but those of the spare only @with_spare. */
void kalloc_loans_recall(struct kalloc_pool *pool, bool with_spare)
{
	unsigned int i;

	if (with_spare && pool->nr_heaps > pool->nr_nodes)
		WRITE_ONCE(spare_heap(pool)->asked_for, false);
	/* Frames that are on their way would be missed. They move with preemption off. */
	smp_mb(); /* Pairs with the count in move_frames(): that sees the mutex, or we see it. */
	while (atomic_read_acquire(&pool->loans))
		cond_resched();
	for (i = pool->nr_nodes + !with_spare; i < pool->nr_heaps; i++)
		while (lists_last(&pool->heaps[i]->lists.nonempty) >= index_list(FRAME_BYTES) &&
		       move_frames(&(struct loan){ pool->heaps[i] }, &KALLOC_CALL(_RET_IP_)))
			cond_resched();
}
