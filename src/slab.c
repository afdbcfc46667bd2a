// SPDX-License-Identifier: GPL-2.0
/* The default policy. Its heap splits exactly, so a block's size is always the one asked for. */
#include "run.h"
#include "slab.h"

/*
 * A batch stops early when its blocks lie scattered, to bound the time under
 * the lock: a flush after this much work, where moving a block costs 1.
 */
#define FLUSH_WORK	96
#define RELEASE_WORK	8
#define RUN_WORK	4
#define MAX_CUTS	8

static void slab_init(struct kalloc_pool *pool)
{
	pool->min_block = BLOCK_ALIGN;
	pool->flags &= ~(KALLOC_DEFER_COALESCE | KALLOC_FOOTERS | KALLOC_NO_SPLIT);
	pool->flags |= KALLOC_SPLIT_FRONT;
}

static noinline void *take_slot(struct kalloc_pool *pool, u32 size)
{
	u64 head = chain_empty();
	void *p = NULL;

	if (kalloc_runs_take(pool, class_of(size), &head, 1, 0))
		chain_pop(&head, &p);
	return p;
}

/* A small block for which no run can be made comes from the heap like any other. */
struct kalloc_grant kalloc_slab_alloc(struct kalloc_pool *pool, u32 size, u32 align)
{
	void *p = slab_uses_runs(size, align) ? take_slot(pool, size) : NULL;

	if (!p) {
		p = kalloc_heap_cut(pool, size + pool->overhead, align, 1).p;
		if (p)
			node_unlink(p);
	}
	return (struct kalloc_grant){ p, size };
}

static noinline u32 put_slot(struct kalloc_pool *pool, unsigned int class, void *p)
{
	u64 head = chain_empty();

	if (!class_has_slot(class, p) || chain_holds(p))
		return 0;
	chain_push(&head, p);
	return kalloc_run_put(pool, class, &head, 1) ? class_size(class) : 0;
}

u32 kalloc_slab_free(struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	unsigned int class = pagemap_label(p);

	return class ? put_slot(pool, class, p) : kalloc_heap_free(pool, chunk, p);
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
		struct kalloc_grant span = kalloc_heap_cut(pool, block, pool->align, want - got);

		if (!span.p)
			break;
		got += divide(pool, span, block, head);
	}
	return got;
}

/*
 * Free the first block on the chain at @head, and with it those that follow it
 * there and adjoin it in memory, up to @most in all, as one. Returns how many;
 * 0 if the first is overwritten.
 */
static __always_inline u32 put_adjoining(struct kalloc_pool *pool, u32 size, u64 *head, u32 most)
{
	void *low = chain_node(*head), *high = low + size, *p;
	struct kalloc_chunk *chunk = pagemap_chunk(low);
	u64 handle = *head;
	u32 n = 1, tag;

	if (unlikely(!node_sealed(low, handle) || !chunk->pool))
		return 0;
	tag = tag_read(chunk, low);
	if (unlikely((tag & ~TAG_PREV_FREE) != size))
		return 0;

	for (handle = chain_node(handle)->next; n < most; handle = chain_node(handle)->next, n++) {
		u32 its_tag;

		p = chain_node(handle);
		if ((p != high && p + size != low) || unlikely(!node_sealed(p, handle)))
			break;
		its_tag = tag_read(chunk, p);
		if (unlikely((its_tag & ~TAG_PREV_FREE) != size))
			break;
		if (p == high) {
			pool_absorb(pool, chunk, p, low);
			high += size;
		} else {
			pool_absorb(pool, chunk, low, p);
			low = p;
			tag = its_tag;
		}
	}
	*head = handle;

	tag = (high - low) | (tag & TAG_PREV_FREE);
	if (unlikely(!kalloc_heap_release(pool, chunk, low, tag))) {
		tag_write(chunk, low, tag | TAG_DEAD);
		pool_note_used(pool, n * (size - pool->overhead), n);
		pool_note_lost(pool, size - pool->overhead, n);
	}
	return n;
}

/* Free up to @most blocks of @size from the chain at @head. 0: the first is overwritten. */
u32 kalloc_slab_flush(struct kalloc_pool *pool, u32 size, u64 *head, u32 most)
{
	u32 done = 0, work = 0, n;

	do {
		u32 limit = min(most - done, FLUSH_WORK - work);

		if (size <= RUN_MAX) {
			u64 merges = pool->merges;

			n = kalloc_run_put(pool, class_of(size), head, limit);
			work += n + RUN_WORK + (pool->merges - merges) * RELEASE_WORK / 2;
		} else {
			n = put_adjoining(pool, size + pool->overhead, head, limit);
			work += n + RELEASE_WORK;
		}
		done += n;
	} while (n && done < most && work < FLUSH_WORK);
	return done;
}

static u32 slab_roundup_op(const struct kalloc_pool *pool, u32 size)
{
	return slab_roundup(pool, size);
}

static u32 slab_usable_op(const struct kalloc_pool *pool, struct kalloc_chunk *chunk, void *p)
{
	return slab_usable(pool, chunk, p);
}

static struct kalloc_grant slab_resize(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
				       void *p, u32 size)
{
	return pagemap_label(p) ? NO_GRANT : kalloc_heap_resize(pool, chunk, p, size);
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
	if (data_race(chain_holds(block.p)))
		info->state = KALLOC_CACHED;
	return fault;
}

const struct kalloc_ops kalloc_slab_ops = {
	.init = slab_init,
	.round = slab_roundup_op,
	.chunk_for = kalloc_heap_chunk_for,
	.add_chunk = kalloc_heap_add_chunk,
	.is_empty = kalloc_heap_is_empty,
	.remove_chunk = kalloc_heap_remove_chunk,
	.alloc = kalloc_slab_alloc,
	.usable = slab_usable_op,
	.free = kalloc_slab_free,
	.resize = slab_resize,
	.tidy = kalloc_runs_tidy,
	.largest_free = slab_largest_free,
	.relist = kalloc_heap_relist,
	.inspect = slab_inspect,
	.side_bytes = sizeof(struct kalloc_run),
};
