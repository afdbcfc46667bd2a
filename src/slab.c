// SPDX-License-Identifier: GPL-2.0
/* The default policy. Its heap splits exactly, so a block's size is always the one asked for. */
#include "run.h"
#include "slab.h"

/* A batch stops early when its blocks lie scattered, to bound the time under the lock. */
#define MAX_CUTS	6
#define MAX_RELEASES	7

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
u32 kalloc_slab_fill(struct kalloc_pool *pool, u32 size, u64 *head, u32 want, u32 most)
{
	u32 got = 0, cuts, block = size + pool->overhead;

	if (size <= RUN_MAX)
		return kalloc_runs_take(pool, class_of(size), head, want, most);

	for (cuts = 0; cuts < MAX_CUTS && got < want; cuts++) {
		struct kalloc_grant span = kalloc_heap_cut(pool, block, want - got);

		if (!span.p)
			break;
		got += divide(pool, span, block, head);
	}
	return got;
}

/* The tag of the chained block @p, if it is intact and of @size; else 0. */
static __always_inline u32 chained_tag(struct kalloc_chunk *chunk, void *p, u64 handle, u32 size)
{
	u32 tag = tag_read(chunk, p);

	return likely((tag & ~TAG_PREV_FREE) == size && node_sealed(p, handle)) ? tag : 0;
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
 * Blocks that follow one another on the chain and adjoin in memory are freed as one.
 * They are joined as by pool_absorb(), but for the whole span at once.
 */
static __always_inline u32 flush_blocks(struct kalloc_pool *pool, u32 size, u64 *head, u32 most)
{
	u32 left = most, spans = 0;
	u64 handle = *head;

	do {
		void *low = chain_node(handle), *high = low + size, *p;
		struct kalloc_chunk *chunk = pagemap_chunk(low);
		u32 tag = likely(chunk->pool) ? chained_tag(chunk, low, handle, size) : 0;
		u32 its_tag, wiped = tag_code(chunk, 0);

		if (unlikely(!tag))
			break;
		for (p = low; handle = ((struct kalloc_node *)p)->next, --left;) {
			p = chain_node(handle);
			if (p == high && chained_tag(chunk, p, handle, size)) {
				tag_store(p, wiped);
				high += size;
				continue;
			}
			its_tag = p + size == low ? chained_tag(chunk, p, handle, size) : 0;
			if (!its_tag)
				break;
			tag_store(low, wiped);
			low = p;
			tag = its_tag;
		}
		if (unlikely(pool->now.cursor) && pool->now.cursor > low && pool->now.cursor < high)
			pool->now.cursor = low;
		tag = (high - low) | (tag & TAG_PREV_FREE);
		if (unlikely(!kalloc_heap_release(pool, chunk, low, tag)))
			give_up(pool, chunk, low, tag, size);
	} while (++spans < MAX_RELEASES && left);

	*head = handle;
	pool->merges += most - left - spans;
	return most - left;
}

/* Free up to @most blocks of @size from the chain at @head. 0: the first is overwritten. */
u32 kalloc_slab_flush(struct kalloc_pool *pool, u32 size, u64 *head, u32 most)
{
	if (size <= RUN_MAX)
		return kalloc_runs_put(pool, class_of(size), head, most);
	return flush_blocks(pool, size + pool->overhead, head, most);
}

static struct kalloc_grant slab_resize(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p, u32 size)
{
	return pagemap_label(p) ? NO_GRANT : kalloc_heap_resize(pool, chunk, p, size, true);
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
