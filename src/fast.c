// SPDX-License-Identifier: GPL-2.0
/*
 * The fast paths: a block straight from, or straight to, this CPU's cache. They
 * check the pointer, its tag and its seal, but report nothing: whatever is
 * unusual, or wrong, is left to kalloc_general() and kalloc_free_general().
 */
#include <linux/export.h>

#include "alloc.h"

/* The entered @cache has no block of this size. Leaves it. */
static noinline void *alloc_missed(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   struct kalloc_cache *cache, unsigned long caller)
{
	struct kalloc_grant block = { .size = class_size(class_of(size)) };

	block.p = kalloc_cache_refill(cache, class_of(size), block.size, caller);
	cache_leave(cache);
	if (unlikely(!block.p))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	keep_stocked(arena, gfp);
	hand_over(arena, block, size, 0, gfp, caller);
	return block.p;
}

/* Both maximums are tested with size - 1, so that size 0 fails the test. */
static noinline void *alloc_zeroed(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   unsigned long caller)
{
	struct kalloc_cache *cache;
	unsigned long class;
	void *p;

	if (size - 1 >= data_race(arena->zeroed_max) || gfp & GFP_REFUSED ||
	    !cache_enter(&arena->caches, &cache))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	class = class_of(size);
	if (unlikely(!bin_pop(cache, class, &p)))
		return alloc_missed(arena, size, gfp, cache, caller);
	cache_leave(cache);
	sanitizer_open(p, class_size(class));
	p = memset(p, 0, class_size(class));
	sanitizer_alloc(p, size, class_size(class));
	return p;
}

static __always_inline void *alloc_fast(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	struct kalloc_cache *cache;
	void *p;

	might_grow(gfp);
	if (unlikely(size - 1 >= data_race(arena->fast_max) || gfp & (GFP_REFUSED | __GFP_ZERO)))
		return alloc_zeroed(arena, size, gfp, _RET_IP_);
	if (unlikely(!cache_enter(&arena->caches, &cache)))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, _RET_IP_);
	if (unlikely(!bin_pop(cache, class_of(size), &p)))
		return alloc_missed(arena, size, gfp, cache, _RET_IP_);
	cache_leave(cache);
	sanitizer_alloc(p, size, class_size(class_of(size)));
	return p;
}

void *kalloc(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	return alloc_fast(arena, size, gfp);
}
EXPORT_SYMBOL_GPL(kalloc);

void *kalloc_aligned(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	might_grow(gfp);
	if (unlikely(!is_power_of_2(align) || align >= CHUNK_MAX)) {
		kalloc_admit(arena, size, align, gfp, _RET_IP_);
		return NULL;
	}
	return kalloc_general(arena, size, gfp, align, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_aligned);

/*
 * Turn a frame's label into the bin for a caller's pointer there. False if the
 * pointer fails a check. A tag that is not that of a class gives false or bin 0.
 */
static __always_inline bool bin_for_block(const struct kalloc_chunk *chunk, unsigned long *bin,
					  const void *p)
{
	u32 tag;

	if (likely(*bin))
		return likely(class_has_slot(*bin, p));
	if (unlikely((unsigned long)p < chunk->shortcut.floor))
		return false;
	tag = tag_read(chunk, p);
	if (unlikely(tag >= chunk->shortcut.tag_bound))
		return false;
	*bin = kalloc_classes.of_tag[tag];
	return true;
}

/* The entered @cache has no room in @bin; bin 0, for sizes without a class, never has. */
static noinline void free_missed(void *p, struct kalloc_cache *cache, unsigned long bin,
				 unsigned long caller)
{
	bool done;

	sanitizer_free(p, class_size(bin));
	done = kalloc_cache_overflow(cache, bin, p, class_size(bin), caller);
	cache_leave(cache);
	if (unlikely(!done))
		kalloc_free_general(p, caller);
}

void kalloc_free(const void *block)
{
	void *p = (void *)block;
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
	if (!bin_for_block(chunk, &bin, p))
		goto general;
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
EXPORT_SYMBOL_GPL(kalloc_free);

size_t kalloc_bulk(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t n, void **blocks)
{
	size_t i;

	for (i = 0; i < n; i++) {
		blocks[i] = alloc_fast(arena, size, gfp);
		if (unlikely(!blocks[i])) {
			kalloc_free_bulk(i, blocks);
			return 0;
		}
	}
	return n;
}
EXPORT_SYMBOL_GPL(kalloc_bulk);

void kalloc_free_bulk(size_t n, void **blocks)
{
	while (n)
		kalloc_free(blocks[--n]);
}
EXPORT_SYMBOL_GPL(kalloc_free_bulk);
