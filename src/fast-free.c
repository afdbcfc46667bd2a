// SPDX-License-Identifier: GPL-2.0
/* The fast paths of freeing. See fast.h. */
#include <linux/export.h>

#include "fast.h"

/* Blocks of a bulk free that are taken one by one before a run is looked for again. */
#define SINGLES	8

/* The entered @cache has no room in @bin; bin 0, for sizes without a class, never has. */
static noinline void free_missed(void *p, struct kalloc_cache *cache, unsigned long bin,
				 unsigned long caller)
{
	u32 size = bin_size(cache, bin);
	bool done;

	sanitizer_free(p, size);
	done = kalloc_cache_overflow(cache, bin, p, size, caller);
	cache_leave(cache);
	if (unlikely(!done))
		kalloc_free_general(p, caller);
}

/* The live heap block @p, of @size, has no bin. */
static noinline void free_to_heap(void *p, struct kalloc_chunk *chunk, u32 size,
				  unsigned long caller)
{
	struct kalloc_pool *pool = chunk->pool;
	u32 tag;

	if (unlikely(!pool_trylock(pool)))
		return kalloc_free_general(p, caller);
	/* Only TAG_PREV_FREE can have changed, unless two CPUs free the block at once. */
	tag = tag_read(chunk, p);
	if (unlikely((tag & ~TAG_PREV_FREE) != size + BLOCK_ALIGN)) {
		kalloc_pool_fault(pool, "second free", p);
	} else if (likely(kalloc_heap_release(pool, chunk, p, tag))) {
		sanitizer_free(p, size);
		pool_note_freed(pool, size, 1);
	}
	pool_unlock(pool, caller);
}

/* @p has a @tag above every class's. Preemption is off, and is turned on. */
static noinline void free_large(void *p, struct kalloc_chunk *chunk, u32 tag, unsigned long caller)
{
	struct kalloc_gate *gate = raw_cpu_ptr(READ_ONCE(chunk->shortcut.gate));
	struct kalloc_cache *cache = container_of(gate, struct kalloc_cache, gate);
	u32 size = slab_tag_usable((struct kalloc_block){ chunk, p, tag });
	u64 handle = chain_handle(p);
	unsigned long bin;

	if (unlikely(!size || node_sealed(p, handle)) || !gate_enter(gate)) {
		preempt_enable();
		return kalloc_free_general(p, caller);
	}
	bin = large_bin(cache, size);
	if (!bin) {
		cache_leave(cache);
		return free_to_heap(p, chunk, size, caller);
	}
	if (!bin_push(cache, bin, p, handle))
		return free_missed(p, cache, bin, caller);
	sanitizer_free(p, size);
	cache_leave(cache);
}

static __always_inline void free_fast(void *p)
{
	struct kalloc_cache *cache;
	struct kalloc_chunk *chunk;
	struct kalloc_gate *gate;
	struct kalloc_leaf *leaf;
	unsigned long bin;
	u64 handle;

	preempt_disable();
	if (!pagemap_find(p, &leaf))
		goto general;
	chunk = leaf_chunk(leaf, p);
	bin = leaf_label(leaf, p);
	if (likely(bin)) {
		if (unlikely(!class_has_slot(bin, p)))
			goto general;
	} else {
		u32 tag;

		if (unlikely((unsigned long)p < chunk->shortcut.floor))
			goto general;
		tag = tag_read(chunk, p);
		if (unlikely(tag >= chunk->shortcut.tag_bound))
			return free_large(p, chunk, tag, _RET_IP_);
		bin = ENTRY_OF(kalloc_classes.of_tag, tag);
	}
	handle = chain_handle(p);
	if (unlikely(node_sealed(p, handle)))
		goto general;
	gate = raw_cpu_ptr(READ_ONCE(chunk->shortcut.gate));
	if (!gate_enter(gate))
		goto general;
	cache = container_of(gate, struct kalloc_cache, gate);
	if (!bin_push(cache, bin, p, handle))
		return free_missed(p, cache, bin, _RET_IP_);
	sanitizer_free(p, class_size(bin));
	cache_leave(cache);
	return;

general:
	preempt_enable();
	kalloc_free_general(p, _RET_IP_);
}

void kalloc_free(const void *p)
{
	free_fast((void *)p);
}
EXPORT_SYMBOL_GPL(kalloc_free);

/* Cache the first of @n blocks and those after it that are slots of its run. Returns how many. */
static __always_inline size_t push_many(size_t n, void **blocks)
{
	void *p = blocks[0], *run = PTR_ALIGN_DOWN(p, FRAME_BYTES);
	struct kalloc_cache *cache;
	struct kalloc_gate *gate;
	struct kalloc_leaf *leaf;
	unsigned long class;
	size_t done = 0;

	preempt_disable();
	leaf = pagemap_leaf(p);
	class = leaf_label(leaf, p);
	gate = raw_cpu_ptr(READ_ONCE(leaf_chunk(leaf, p)->shortcut.gate));
	if (class && gate_enter(gate)) {
		u64 head;

		cache = container_of(gate, struct kalloc_cache, gate);
		head = cache->head[class];
		for (n = min_t(size_t, n, cache->room[class]); done < n; done++) {
			p = blocks[done];
			if ((size_t)(p - run) >= FRAME_BYTES || !class_has_slot(class, p) ||
			    chain_holds(p))
				break;
			chain_push(&head, p);
			sanitizer_free(p, class_size(class));
		}
		cache->head[class] = head;
		cache->room[class] -= done;
		gate_leave(gate);
	}
	preempt_enable();
	return done;
}

void kalloc_free_bulk(size_t n, void **blocks)
{
	void **end = blocks + n;

	while (blocks < end) {
		n = push_many(end - blocks, blocks);
		if (n) {
			blocks += n;
			continue;
		}
		/* These are no slots, or no room is left for them. The next may be the same. */
		for (n = min_t(size_t, end - blocks, SINGLES); n; n--)
			free_fast(*blocks++);
	}
}
EXPORT_SYMBOL_GPL(kalloc_free_bulk);
