// SPDX-License-Identifier: GPL-2.0
/* Simple segregated storage for small sizes, cut from the heap. See run.h for the layout. */
#include "chain.h"
#include "heap.h"
#include "run.h"

#define FRAME_REFS	(FRAME_BYTES / REF_UNIT)

/* The effort of a fill, the part of it that makes a run, and the slots it has time for then. */
#define FILL_EFFORT		19
#define MAKE_EFFORT(slots)	(7 + (slots) / 12)
#define LAST_SLOTS		8U

/* A run's frame, its number in the pool, and its state. */
struct run {
	void *base;
	u32 frame;
	struct kalloc_run *state;
};

static __always_inline struct run run_in(struct kalloc_chunk *chunk, void *base)
{
	struct kalloc_run *states = chunk->side;

	return (struct run){ base, chunk_ref(chunk, base) / FRAME_REFS,
			     &states[(base - chunk->base) >> FRAME_SHIFT] };
}

static __always_inline struct run run_numbered(struct kalloc_pool *pool, u32 frame)
{
	struct kalloc_chunk *chunk = table_chunk(&pool->table, frame * FRAME_REFS);

	return run_in(chunk, chunk_at(chunk, frame * FRAME_REFS));
}

/*
 * A slot that is freed, overwritten and freed again gets past its seal. The sum
 * keeps it from making the run look empty. An overflow can reach the tail, but
 * the head cannot point outside the run, and the slot there must be sealed.
 */
struct tail {
	u16 head;	/* the low bits of the first free slot's address */
	u16 sum;	/* of the free slots' addresses */
};

static __always_inline struct tail *run_tail(struct run run)
{
	return run.base + RUN_BYTES;
}

static __always_inline void *run_head(struct run run)
{
	if (!run.state->free)
		return CHAIN_END;
	return run.base + min_t(u32, run_tail(run)->head & (FRAME_BYTES - BLOCK_ALIGN),
				RUN_BYTES - CLASS_MIN);
}

static __always_inline void run_set_head(struct run run, void *head)
{
	run_tail(run)->head = (unsigned long)head;
}

static __always_inline u16 sum_of_all(struct run run, unsigned int class)
{
	u32 n = kalloc_classes.slots[class];

	return n * (u32)(unsigned long)run.base + n * (n - 1) / 2 * class_stride(class);
}

static __always_inline void partial_add(struct kalloc_pool *pool, unsigned int class,
					struct run run)
{
	u32 next = pool->now.partial[class];

	run.state->next = next;
	run.state->prev = 0;
	if (next)
		run_numbered(pool, next).state->prev = run.frame;
	pool->now.partial[class] = run.frame;
}

static __always_inline void partial_remove(struct kalloc_pool *pool, unsigned int class,
					   struct run run)
{
	u32 next = run.state->next, prev = run.state->prev;

	if (next)
		run_numbered(pool, next).state->prev = prev;
	if (prev)
		run_numbered(pool, prev).state->next = next;
	else
		pool->now.partial[class] = next;
}

/* The new run's frame number, or 0. */
static noinline u32 run_create(struct kalloc_pool *pool, unsigned int class)
{
	void *base = kalloc_heap_find(pool, FRAME_BYTES, FRAME_BYTES).p, *p, *last;
	size_t slots = kalloc_classes.slots[class], stride = class_stride(class);
	struct kalloc_node node, step;
	struct run run;

	if (!base)
		return 0;
	/* This loop is the longest that any call runs. Links and seals grow by equal steps. */
	last = base + (slots - 1) * stride;
	node = (struct kalloc_node){ link_to(base + stride),
				     seal_for(base, (unsigned long)base + stride) };
	step = (struct kalloc_node){ link_to((void *)stride), seal_for((void *)stride, stride) };
	for (p = base; p < last; p += 2 * stride) {
		*(struct kalloc_node *)p = node;
		node = (struct kalloc_node){ node.link + step.link, node.seal + step.seal };
		*(struct kalloc_node *)(p + stride) = node;
		node = (struct kalloc_node){ node.link + step.link, node.seal + step.seal };
	}
	node_link(last, CHAIN_END);

	run = run_in(pagemap_chunk(base), base);
	*run.state = (struct kalloc_run){ .free = slots };
	*run_tail(run) = (struct tail){ .sum = sum_of_all(run, class) };
	pagemap_set_label(base, class);
	pool->now.free_bytes += slots * class_size(class);
	return run.frame;
}

static noinline void run_destroy(struct kalloc_pool *pool, unsigned int class, void *base)
{
	pagemap_set_label(base, 0);
	pool->now.free_bytes -= kalloc_classes.slots[class] * class_size(class);
	if (!heap_put(pool, pagemap_chunk(base), base))
		kalloc_pool_fault(pool, "overwritten tag of a run", base);
}

/* Give up on the free slots of a run that is on no list. Its live ones are not affected. */
static void __cold run_abandon(struct kalloc_pool *pool, unsigned int class, u32 frame,
			       const void *at)
{
	struct run run = run_numbered(pool, frame);
	u32 n = run.state->free, size = class_size(class);

	kalloc_pool_fault(pool, "overwritten link in a free block", at);
	pool->now.free_bytes -= n * size;
	pool_note_used(pool, n * size, n);
	pool_note_lost(pool, size, n);
	run.state->free = 0;
	run_tail(run)->sum = 0;
}

/*
 * Move up to @most slots of the run at @base from the front of *@from to the front
 * of *@to. Only the last one's link changes. Adds their addresses to *@sum.
 */
static __always_inline u32 splice(void *base, void **from, void **to, u32 most, u32 *sum)
{
	void *first = *from, *p = first, *last = NULL;
	u32 n = 0;

	while ((size_t)(p - base) < FRAME_BYTES && likely(chain_holds(p))) {
		*sum += (unsigned long)p;
		last = p;
		p = node_next(p);
		if (++n == most)
			break;
	}
	if (likely(n)) {
		node_link(last, *to);
		*to = first;
		*from = p;
	}
	return n;
}

/* Move @want slots, no more than it has, from the partial @run to the chain at @head. */
static __always_inline u32 run_take(struct kalloc_pool *pool, unsigned int class, struct run run,
				    void **head, u32 want)
{
	void *rest = run_head(run);
	u32 sum = 0, n = splice(run.base, &rest, head, want, &sum);

	run_set_head(run, rest);
	run.state->free -= n;
	run_tail(run)->sum -= sum;
	if (!run.state->free || unlikely(n < want))
		partial_remove(pool, class, run);
	if (unlikely(n < want))
		run_abandon(pool, class, run.frame, rest);
	return n;
}

/* File a run whose slots are all free among the partial ones. */
static __always_inline bool run_open(struct kalloc_pool *pool, unsigned int class)
{
	u32 frame = 0;

	if (class < NR_RUN_CLASSES)
		swap(frame, pool->now.idle[class]);
	frame = frame ?: run_create(pool, class);
	if (frame)
		partial_add(pool, class, run_numbered(pool, frame));
	return frame;
}

/*
 * Fill the empty chain at @head with about @want slots. All of a run's free
 * slots move at once, without a walk, if there are no more than @most.
 */
u32 kalloc_runs_take(struct kalloc_pool *pool, unsigned int class, void **head, u32 want, u32 most,
		     bool may_make)
{
	int effort;
	u32 got = 0;

	for (effort = FILL_EFFORT; effort > 0 && got < want; effort--) {
		struct run run;
		u32 free;

		if (!pool->now.partial[class]) {
			effort -= MAKE_EFFORT(kalloc_classes.slots[class]);
			if (!may_make || (got && (effort < 0 || 2 * got > want)) ||
			    !run_open(pool, class))
				break;
			if (effort < 0)
				want = min(want, LAST_SLOTS);
		}
		run = run_numbered(pool, pool->now.partial[class]);
		free = run.state->free;
		if (got || free > most) {
			got += run_take(pool, class, run, head, min(free, want - got));
			continue;
		}
		*head = run_head(run);
		got = free;
		run.state->free = 0;
		run_tail(run)->sum = 0;
		partial_remove(pool, class, run);
	}
	pool->now.free_bytes -= got * class_size(class);
	return got;
}

/* All its slots are free. A class that needs runs keeps one, or a lone block would cost one. */
static noinline void run_emptied(struct kalloc_pool *pool, unsigned int class, void *base,
				 bool filed)
{
	struct run run = run_in(pagemap_chunk(base), base);

	if (filed)
		partial_remove(pool, class, run);
	if (unlikely(run_tail(run)->sum != sum_of_all(run, class)))
		run_abandon(pool, class, run.frame, base);
	else if (class >= NR_RUN_CLASSES || pool->now.idle[class])
		run_destroy(pool, class, base);
	else
		pool->now.idle[class] = run.frame;
}

static noinline void run_revived(struct kalloc_pool *pool, unsigned int class, void *base)
{
	partial_add(pool, class, run_in(pagemap_chunk(base), base));
}

/* Give slots back to their runs, up to the first block that is no intact slot of @class. */
void kalloc_runs_put(struct kalloc_pool *pool, unsigned int class, struct kalloc_batch *batch)
{
	const u32 slots = kalloc_classes.slots[class];
	int effort = batch->effort;
	void *chain = batch->head;
	u32 left = batch->left;

	do {
		void *base = PTR_ALIGN_DOWN(chain, FRAME_BYTES);
		struct kalloc_leaf *leaf = pagemap_leaf(base);
		u32 sum = 0, had, n;
		struct run run;
		void *free;

		if (unlikely(leaf_label(leaf, base) != class))
			break;
		run = run_in(leaf_chunk(leaf, base), base);
		had = run.state->free;
		free = run_head(run);
		if (unlikely(had == slots))
			break;
		n = splice(base, &chain, &free, min(left, slots - had), &sum);
		if (unlikely(!n))
			break;
		run_set_head(run, free);
		run.state->free = had + n;
		run_tail(run)->sum += sum;
		left -= n;

		if (unlikely(had + n == slots)) {
			run_emptied(pool, class, base, had);
			effort -= RELEASE_EFFORT + 1;
		} else if (unlikely(!had)) {
			run_revived(pool, class, base);
			effort--;
		}
	} while (--effort > 0 && left);

	pool->now.free_bytes += (batch->left - left) * class_size(class);
	*batch = (struct kalloc_batch){ chain, left, effort };
}

void kalloc_runs_tidy(struct kalloc_pool *pool)
{
	unsigned int class;

	for (class = 1; class < NR_RUN_CLASSES; class++) {
		if (pool->now.idle[class])
			run_destroy(pool, class, run_numbered(pool, pool->now.idle[class]).base);
		pool->now.idle[class] = 0;
	}
}

static bool run_is_filed(struct kalloc_pool *pool, unsigned int class, struct run run)
{
	u32 next = run.state->next, prev = run.state->prev;

	if (run.state->free == kalloc_classes.slots[class])
		return class < NR_RUN_CLASSES && pool->now.idle[class] == run.frame;
	if (next && run_numbered(pool, next).state->prev != run.frame)
		return false;
	return run.frame == (prev ? run_numbered(pool, prev).state->next :
				    pool->now.partial[class]);
}

/* @block is a used heap block whose frame has a label. */
const char *kalloc_run_inspect(struct kalloc_pool *pool, struct kalloc_block block,
			       struct kalloc_info *info)
{
	unsigned int class = pagemap_label(block.p);
	struct run run = run_in(block.chunk, block.p);
	u32 free = run.state->free, sum = 0, i;
	void *p = run_head(run);

	info->state = KALLOC_RUN;
	info->usable = class_size(class);
	info->stride = class_stride(class);
	info->slots = kalloc_classes.slots[class];
	info->taken = info->slots - free;
	info->free_bytes = free * info->usable;

	if (!IS_ALIGNED((unsigned long)block.p, FRAME_BYTES) || tag_size(block.tag) != FRAME_BYTES)
		return "it lies in a run's frame but is not that run";
	for (i = 0; i < free; i++) {
		if ((size_t)(p - run.base) >= FRAME_BYTES || !class_has_slot(class, p) ||
		    !chain_holds(p))
			return "a free slot's link in this run is overwritten";
		sum += (unsigned long)p;
		p = node_next(p);
	}
	if (p != CHAIN_END || (u16)sum != run_tail(run)->sum)
		return "this run's free slots do not match their count or sum";
	if (free && !run_is_filed(pool, class, run))
		return "this run has free slots but is on no list";
	return NULL;
}
