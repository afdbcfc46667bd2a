// SPDX-License-Identifier: GPL-2.0
/* The default policy. Its heap splits exactly, so a block's size is always the one asked for. */
#include "run.h"
#include "slab.h"

/* A fill stops early when its blocks lie scattered, to bound the time under the lock. */
#define MAX_CUTS	6

/* A class that can do without runs gets one for a batch this large, if it wastes no more. */
#define RUN_BATCH	24
#define RUN_WASTE	128

static void slab_init(struct kalloc_pool *pool)
{
	pool->min_block = BLOCK_ALIGN;
	pool->flags &= ~(KALLOC_DEFER_COALESCE | KALLOC_FOOTERS | KALLOC_NO_SPLIT);
	pool->flags |= KALLOC_SPLIT_FRONT;
}

void *kalloc_slab_take_slot(struct kalloc_pool *pool, u32 size)
{
	void *head = CHAIN_END, *p = NULL;

	if (kalloc_runs_take(pool, class_of(size), &head, 1, 0, true))
		chain_pop(&head, &p);
	return p;
}

u32 kalloc_slab_put_slot(struct kalloc_pool *pool, unsigned int class, void *p)
{
	struct kalloc_batch batch = { CHAIN_END, 1 };

	if (!class_has_slot(class, p) || chain_holds(p))
		return 0;
	chain_push(&batch.head, p);
	kalloc_runs_put(pool, class, &batch);
	return batch.left ? 0 : class_size(class);
}

/* Divide the used block @span into blocks of @size and chain them, lowest first. */
static u32 divide(struct kalloc_pool *pool, struct kalloc_grant span, u32 size, void **head)
{
	u32 n = span.size / size;
	void *chain = *head;

	if (n > 1) {
		const struct kalloc_chunk *chunk = pagemap_chunk(span.p);
		u32 code = tag_code(chunk, size);
		void *p;

		for (p = span.p + span.size - size; p > span.p; p -= size) {
			tag_store(p, code);
			chain_push(&chain, p);
		}
		tag_adjust(span.p, size - span.size);
		pool->splits += n - 1;
	}
	chain_push(&chain, span.p);
	*head = chain;
	return n;
}

/* Slots cost less to free than heap blocks, but the rest of their run serves no other size. */
static __always_inline bool deserves_runs(u32 size, u32 want)
{
	int slots = kalloc_classes.slots[class_of(size)], block = size + BLOCK_ALIGN;

	return want >= RUN_BATCH && slots * block >= (int)FRAME_BYTES - RUN_WASTE;
}

/*
 * Fill the empty chain at @head with about @want blocks of @size, and no more
 * than @most. Returns how many.
 */
u32 kalloc_slab_fill(struct kalloc_pool *pool, u32 size, u32 align, void **head, u32 want, u32 most)
{
	u32 got = 0, cuts, block = size + pool->overhead;

	if (slots_suit(size, align)) {
		bool may_make = slab_always_runs(pool, size) || deserves_runs(size, want);

		if (may_make || pool->now.partial[class_of(size)])
			got = kalloc_runs_take(pool, class_of(size), head, want, most, may_make);
	}
	if (got || !slab_has_rows(pool, size, align))
		return got;
	if (unlikely(align != pool->align)) {
		struct kalloc_grant span = kalloc_heap_find(pool, want * block, align);

		return span.p ? divide(pool, span, block, head) : 0;
	}
	for (cuts = 0; cuts < MAX_CUTS && got < want; cuts++) {
		struct kalloc_grant span = kalloc_heap_cut(pool, block, want - got);

		if (!span.p)
			break;
		got += divide(pool, span, block, head);
	}
	return got;
}

static void __cold give_up(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p, u32 tag,
			   u32 size)
{
	u32 n = tag_size(tag) / size;

	tag_write(chunk, p, tag | TAG_DEAD);
	pool_note_used(pool, n * (size - pool->overhead), n);
	pool_note_lost(pool, size - pool->overhead, n);
}

/*
 * Take the blocks that follow @p both on the chain and, @stride bytes apart, in
 * memory. They are joined as by pool_absorb(). Returns the last, and adds the
 * lowest one's TAG_PREV_FREE to *@tag. That one keeps its tag, since a free of
 * the block before it reads the tag without the lock.
 */
static __always_inline void *join(struct kalloc_batch *batch, struct kalloc_chunk *chunk, void *p,
				  long stride, u32 *tag)
{
	u32 code = tag_code(chunk, tag_size(*tag)), wiped = tag_code(chunk, 0), left = batch->left;
	long higher = max(stride, 0L);
	void *next = batch->head;

	do {
		void *after = node_next(next);

		if (unlikely(!chain_holds(next)))
			break;
		if (unlikely(tag_load(next) != code)) {
			if (tag_read(chunk, next) != (tag_size(*tag) | TAG_PREV_FREE))
				break;
			*tag |= TAG_PREV_FREE;
		}
		tag_store(p + higher, wiped);
		p = next;
		next = after;
	} while (--left && next == p + stride);
	chunk->pool->merges += batch->left - left;
	batch->head = next;
	batch->left = left;
	return p;
}

/*
 * Free the heap block of @size that the chain starts with, and as one with it those
 * that adjoin. Does nothing if it is overwritten.
 */
static __always_inline void flush_span(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       u32 size, struct kalloc_batch *batch)
{
	void *first = batch->head, *low = first, *last;
	long stride;
	u32 tag;

	if (unlikely(!chain_holds(first) || !chunk->pool))
		return;
	tag = tag_read(chunk, first);
	if (unlikely((tag & ~TAG_PREV_FREE) != size))
		return;
	batch->head = node_next(first);
	stride = batch->head - first;
	if (--batch->left && (stride == size || stride == -(long)size)) {
		last = join(batch, chunk, first, stride, &tag);
		low = min(low, last);
		tag += abs(last - first);
		if (unlikely((size_t)(pool->now.cursor - low) < tag_size(tag)))
			pool->now.cursor = low;
	}
	if (unlikely(!kalloc_heap_release(pool, chunk, low, tag)))
		give_up(pool, chunk, low, tag, size);
	batch->effort -= RELEASE_EFFORT;
}

/* Free up to @most blocks of @size from the chain at @head. 0: the first is overwritten. */
u32 kalloc_slab_flush(struct kalloc_pool *pool, u32 size, void **head, u32 most, int effort)
{
	struct kalloc_batch batch = { *head, most, effort };
	u32 left;

	do {
		void *p = batch.head;
		struct kalloc_leaf *leaf = pagemap_leaf(p);

		left = batch.left;
		if (size <= SLOT_MAX && leaf_label(leaf, p))
			kalloc_runs_put(pool, class_of(size), &batch);
		else
			flush_span(pool, leaf_chunk(leaf, p), size + pool->overhead, &batch);
	} while (batch.left && batch.left != left && batch.effort > 0);

	*head = batch.head;
	return most - batch.left;
}

static struct kalloc_grant slab_resize(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p, u32 size)
{
	if (pagemap_label(p))
		return NO_GRANT;
	return kalloc_heap_resize(pool, chunk, p, size, RESIZE_FREELY);
}

static u32 slab_largest_free(struct kalloc_pool *pool)
{
	u32 size = kalloc_heap_largest_block(pool), class;

	size = size > pool->overhead ? round_down(size - pool->overhead, pool->align) : 0;
	while (size && slab_roundup(pool, size) > size)
		size = round_down(class_size(class_of(size) - 1), pool->align);
	for (class = NR_SLOT_CLASSES - 1; class_size(class) > size; class--)
		if (pool->now.partial[class] || (class < NR_RUN_CLASSES && pool->now.idle[class]))
			return class_size(class);
	return size;
}

static const char *slab_inspect(struct kalloc_pool *pool, struct kalloc_block block,
				struct kalloc_info *info)
{
	const char *fault = kalloc_heap_inspect(pool, block, info);

	if (info->state != KALLOC_USED)
		return fault;
	if (pagemap_label(block.p))
		return kalloc_run_inspect(pool, block, info) ?: fault;
	if (chain_seems_to_hold(block.p))
		info->state = KALLOC_CACHED;
	return fault;
}

/* dispatch.h inlines round, alloc, usable and free from slab.h. */
const struct kalloc_ops kalloc_slab_ops = {
	.init = slab_init,
	.chunk_for = kalloc_heap_chunk_for,
	.add_chunk = kalloc_heap_add_chunk,
	.is_empty = kalloc_heap_is_empty,
	.remove_chunk = kalloc_heap_remove_chunk,
	.resize = slab_resize,
	.tidy = kalloc_runs_tidy,
	.largest_free = slab_largest_free,
	.relist = kalloc_heap_relist,
	.inspect = slab_inspect,
	.side_bytes = sizeof(struct kalloc_run),
};
