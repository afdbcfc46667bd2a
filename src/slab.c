// SPDX-License-Identifier: GPL-2.0
/* The default policy. Its heap splits exactly, so a block's size is always the one asked for. */
#include "run.h"
#include "slab.h"

/* A batch stops early when its blocks lie scattered, to bound the time under the lock. */
#define MAX_CUTS	6

static void slab_init(struct kalloc_pool *pool)
{
	pool->min_block = BLOCK_ALIGN;
	pool->flags &= ~(KALLOC_DEFER_COALESCE | KALLOC_FOOTERS | KALLOC_NO_SPLIT);
	pool->flags |= KALLOC_SPLIT_FRONT;
}

void *kalloc_slab_take_slot(struct kalloc_pool *pool, u32 size)
{
	u64 head = chain_empty();
	void *p = NULL;

	if (kalloc_runs_take(pool, class_of(size), &head, 1, 0))
		chain_pop(&head, &p);
	return p;
}

u32 kalloc_slab_put_slot(struct kalloc_pool *pool, unsigned int class, void *p)
{
	u64 head = chain_empty();

	if (!class_has_slot(class, p) || chain_holds(p))
		return 0;
	chain_push(&head, p);
	return kalloc_runs_put(pool, class, &head, 1) ? class_size(class) : 0;
}

/* Divide the used block @span into blocks of @size and chain them, lowest first. */
static u32 divide(struct kalloc_pool *pool, struct kalloc_grant span, u32 size, u64 *head)
{
	u32 n = span.size / size;
	u64 chain = *head;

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

/*
 * Fill the empty chain at @head with about @want blocks of @size, and no more
 * than @most. Returns how many.
 */
u32 kalloc_slab_fill(struct kalloc_pool *pool, u32 size, u32 align, u64 *head, u32 want, u32 most)
{
	u32 got = 0, cuts, block = size + pool->overhead;

	if (size <= RUN_MAX)
		return kalloc_runs_take(pool, class_of(size), head, want, most);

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

/* Blocks of one size on their way from a chain to the heap. */
struct flush {
	u64 handle;	/* of the next one */
	u32 left;
};

/*
 * Take the blocks that follow @p both on the chain and, @stride bytes apart, in
 * memory. They are joined as by pool_absorb(). Returns the last, and adds the
 * lowest one's TAG_PREV_FREE to *@tag.
 */
static __always_inline void *join(struct flush *flush, struct kalloc_chunk *chunk, void *p,
				  long stride, u32 *tag)
{
	u32 code = tag_code(chunk, tag_size(*tag)), wiped = tag_code(chunk, 0);
	u64 handle = flush->handle, next;

	tag_store(p, wiped);
	do {
		struct kalloc_node *node = p + stride;

		if (unlikely(!node_sealed(node, handle)))
			break;
		if (unlikely(tag_load(node) != code)) {
			if (tag_read(chunk, node) != (tag_size(*tag) | TAG_PREV_FREE))
				break;
			*tag |= TAG_PREV_FREE;
		}
		next = handle + stride;
		handle = node->next;
		p = node;
		tag_store(p, wiped);
	} while (--flush->left && handle == next);
	flush->handle = handle;
	return p;
}

/* Blocks that follow one another on the chain and adjoin in memory are freed as one. */
static __always_inline u32 flush_blocks(struct kalloc_pool *pool, u32 size, u64 *head, u32 most,
					u32 places)
{
	struct flush flush = { *head, most };

	do {
		struct kalloc_node *first = chain_node(flush.handle);
		struct kalloc_chunk *chunk = pagemap_chunk(first);
		void *low = first, *last;
		long stride;
		u32 tag;

		if (unlikely(!node_sealed(first, flush.handle) || !chunk->pool))
			break;
		tag = tag_read(chunk, first);
		if (unlikely((tag & ~TAG_PREV_FREE) != size))
			break;
		stride = first->next - flush.handle;
		flush.handle = first->next;
		if (--flush.left && (stride == size || stride == -(long)size)) {
			pool->merges += flush.left;
			last = join(&flush, chunk, first, stride, &tag);
			pool->merges -= flush.left;
			low = min(low, last);
			tag += abs(last - (void *)first);
			if (unlikely((size_t)(pool->now.cursor - low) < tag_size(tag)))
				pool->now.cursor = low;
		}
		if (unlikely(!kalloc_heap_release(pool, chunk, low, tag)))
			give_up(pool, chunk, low, tag, size);
	} while (--places && flush.left);

	*head = flush.handle;
	return most - flush.left;
}

/* Free up to @most blocks of @size from the chain at @head. 0: the first is overwritten. */
u32 kalloc_slab_flush(struct kalloc_pool *pool, u32 size, u64 *head, u32 most, u32 places)
{
	if (size <= RUN_MAX)
		return kalloc_runs_put(pool, class_of(size), head, most);
	return flush_blocks(pool, size + pool->overhead, head, most, places);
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
		size -= pool->align;
	for (class = NR_RUN_CLASSES - 1; class_size(class) > size; class--)
		if (pool->now.partial[class] || pool->now.idle[class])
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
