// SPDX-License-Identifier: GPL-2.0
/*
 * The fast paths: a block straight from, or straight to, this CPU's cache. They
 * make every check that the general paths make, but report nothing: whatever is
 * unusual, or wrong, is left to kalloc_general() and kalloc_free_general().
 */
#include <linux/export.h>

#include "alloc.h"
#include "trace.h"

static __always_inline bool alloc_cached(struct kalloc_arena *arena, size_t size, void **p)
{
	struct kalloc_cache *cache;
	bool hit;

	if (trace_kalloc_alloc_enabled() || !cache_enter(&arena->caches, &cache))
		return false;
	hit = bin_pop(cache, class_of(size), p);
	cache_leave(cache);
	return hit;
}

static noinline void *alloc_zeroed(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   unsigned long caller)
{
	void *p;

	if (size - 1 >= READ_ONCE(arena->zeroed_max) || gfp & GFP_REFUSED ||
	    !alloc_cached(arena, size, &p))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	sanitizer_open(p, class_size(class_of(size)));
	p = memset(p, 0, class_size(class_of(size)));
	sanitizer_alloc(p, size, class_size(class_of(size)));
	return p;
}

/* Tests both maximums with size - 1, so that size 0 fails them. */
static __always_inline void *alloc_fast(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	void *p;

	if (unlikely(size - 1 >= data_race(arena->fast_max) || gfp & (GFP_REFUSED | __GFP_ZERO)))
		return alloc_zeroed(arena, size, gfp, _RET_IP_);
	if (unlikely(!alloc_cached(arena, size, &p)))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, _RET_IP_);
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
	if (unlikely(!is_power_of_2(align) || align >= CHUNK_MAX)) {
		kalloc_admit(arena, size, align, gfp, _RET_IP_);
		return NULL;
	}
	return kalloc_general(arena, size, gfp, align, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_aligned);

/*
 * The bin for a caller's pointer in @chunk. A pointer or tag that fails a check
 * gives false; a size without a class gives bin 0, which never has room.
 */
static __always_inline bool bin_for_block(const struct kalloc_chunk *chunk, unsigned long *bin,
					  const void *p)
{
	u32 tag;

	if (*bin)
		return likely(class_has_slot(*bin, p));
	if (unlikely((unsigned long)p < chunk->shortcut.floor))
		return false;
	tag = tag_read(chunk, p);
	if (unlikely(tag & chunk->shortcut.slow_tags))
		return false;
	*bin = kalloc_classes.of_block[tag / BLOCK_ALIGN];
	return true;
}

static __always_inline bool free_cached(void *p)
{
	struct kalloc_leaf **slot = pagemap_slot(p), *leaf;
	struct kalloc_chunk *chunk;
	struct kalloc_gate *gate;
	unsigned long bin;
	bool done;

	if (unlikely(!slot) || trace_kalloc_free_enabled())
		return false;
	leaf = READ_ONCE(*slot);
	chunk = leaf_chunk(leaf, p);
	bin = leaf_label(leaf, p);
	if (!bin_for_block(chunk, &bin, p))
		return false;
	gate = raw_cpu_ptr(chunk->shortcut.gate);
	if (!gate_enter(gate))
		return false;
	done = bin_push(container_of(gate, struct kalloc_cache, gate), bin, p);
	if (done)
		sanitizer_free(p, class_size(bin));
	gate_leave(gate);
	return done;
}

void kalloc_free(const void *p)
{
	bool done;

	preempt_disable();
	done = free_cached((void *)p);
	preempt_enable();
	if (unlikely(!done))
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
