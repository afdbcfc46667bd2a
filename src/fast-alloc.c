// SPDX-License-Identifier: GPL-2.0
/* The fast paths of allocating. See fast.h. */
#include <linux/export.h>

#include "fast.h"

/* As hand_over(), for a fresh block of an arena without a guard. */
static __always_inline void *prepare(void *p, size_t size, size_t usable, gfp_t gfp)
{
	if (want_init_on_alloc(gfp)) {
		sanitizer_open(p, usable);
		p = memset(p, 0, usable);
	}
	sanitizer_alloc(p, size, usable);
	return p;
}

/* The entered @cache has no block of this size. Leaves it. */
static noinline void *alloc_missed(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   struct kalloc_cache *cache, unsigned long caller)
{
	unsigned long class = class_of(size), larger = class;
	struct kalloc_grant block;

	if (bin_pop_larger(cache, &larger, &block.p))
		class = larger;
	else
		block.p = kalloc_cache_refill(cache, class, class_size(class), caller);
	block.size = class_size(class);
	cache_leave(cache);
	if (unlikely(!block.p))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	keep_stocked(arena, gfp);
	return prepare(block.p, size, block.size, gfp);
}

/* A size above the classes that no bin had ready. */
static noinline void *alloc_large(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				  unsigned long caller)
{
	struct kalloc_pool *pool = &arena->pool;
	u32 usable = ALIGN(size, BLOCK_ALIGN);
	void *p = NULL;

	if (likely(pool_trylock(pool))) {
		p = slab_take_block(pool, usable, pool->align);
		if (likely(p))
			pool_note_alloc(pool, usable);
		pool_unlock(pool, caller);
	}
	if (unlikely(!p))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	keep_stocked(arena, gfp);
	return prepare(p, size, usable, gfp);
}

/* The entered @cache has no block of a large size that is in demand. Leaves it. */
static noinline void *large_missed(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   struct kalloc_cache *cache, unsigned long caller)
{
	u32 usable = ALIGN(size, BLOCK_ALIGN);
	void *p = kalloc_cache_refill_large(cache, usable, caller);

	cache_leave(cache);
	if (!p)
		return alloc_large(arena, size, gfp, caller);
	keep_stocked(arena, gfp);
	return prepare(p, size, usable, gfp);
}

static noinline void *alloc_above_classes(struct kalloc_arena *arena, size_t size, gfp_t gfp,
					  unsigned long caller)
{
	u32 usable = ALIGN(size, BLOCK_ALIGN);
	struct kalloc_cache *cache;
	unsigned long bin;
	void *p;

	if (unlikely(!cache_enter(&arena->caches, &cache)))
		return alloc_large(arena, size, gfp, caller);
	bin = large_bin(cache, usable);
	if (!bin && !large_asked_again(cache, usable)) {
		cache_leave(cache);
		return alloc_large(arena, size, gfp, caller);
	}
	if (!bin || !bin_pop(cache, bin, &p))
		return large_missed(arena, size, gfp, cache, caller);
	cache->large_used[bin - NR_CLASSES] = true;
	cache_leave(cache);
	return prepare(p, size, usable, gfp);
}

/* A block that may need zeroing, or is large. Size 0 fails the tests, by wrapping round. */
static noinline void *alloc_other(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				  unsigned long caller)
{
	struct kalloc_cache *cache;
	void *p;

	if (size - CLASS_MAX - 1 < fast_bound(&arena->large_span))
		return alloc_above_classes(arena, size, gfp, caller);
	if (size - 1 >= fast_bound(&arena->class_max) || !cache_enter(&arena->caches, &cache))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	if (unlikely(!bin_pop(cache, class_of(size), &p)))
		return alloc_missed(arena, size, gfp, cache, caller);
	cache_leave(cache);
	return prepare(p, size, class_size(class_of(size)), gfp);
}

/* @gfp has no flag that needs a look. */
static __always_inline void *alloc_plain(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	struct kalloc_cache *cache;
	unsigned long class;
	void *p;

	might_grow(gfp);
	if (unlikely(size - 1 >= fast_bound(&arena->fast_max)))
		return alloc_other(arena, size, gfp, _RET_IP_);
	if (unlikely(!cache_enter(&arena->caches, &cache)))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, _RET_IP_);
	class = class_of(size);
	if (unlikely(!bin_pop(cache, class, &p)))
		return alloc_missed(arena, size, gfp, cache, _RET_IP_);
	cache_leave(cache);
	sanitizer_alloc(p, size, class_size(class));
	return p;
}

void *__kalloc_plain(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	return alloc_plain(arena, size, gfp);
}
EXPORT_SYMBOL_GPL(__kalloc_plain);

/* For any gfp, on behalf of @caller. */
void *kalloc_flagged(struct kalloc_arena *arena, size_t size, gfp_t gfp, unsigned long caller)
{
	might_grow(gfp);
	if (unlikely(gfp & GFP_REFUSED))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	return alloc_other(arena, size, gfp, caller);
}

void *__kalloc(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	if (unlikely(gfp & (GFP_REFUSED | __GFP_ZERO)))
		return kalloc_flagged(arena, size, gfp, _RET_IP_);
	return alloc_plain(arena, size, gfp);
}
EXPORT_SYMBOL_GPL(__kalloc);

void *kalloc_aligned(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	struct kalloc_cache *cache;
	unsigned long class = 0;
	void *p;

	might_grow(gfp);
	if (unlikely(!align_is_valid(align))) {
		kalloc_admit(arena, size, align, gfp, _RET_IP_);
		return NULL;
	}
	if (size - 1 < CLASS_MAX)
		class = class_of(slab_aligned_size(size, align));

	if (class && class_size(class) <= fast_bound(&arena->class_max) && !(gfp & GFP_REFUSED) &&
	    cache_enter(&arena->caches, &cache)) {
		bool hit = IS_ALIGNED((unsigned long)chain_node(cache->head[class]), align) &&
			   bin_pop(cache, class, &p);

		cache_leave(cache);
		if (hit)
			return prepare(p, size, class_size(class), gfp);
	}
	return kalloc_general(arena, size, gfp, align, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_aligned);

/* Whatever the bin has, up to @n blocks, with the cache entered once. */
static __always_inline size_t pop_many(struct kalloc_arena *arena, size_t size, size_t n,
				       void **blocks)
{
	unsigned long class = class_of(size);
	struct kalloc_cache *cache;
	size_t got = 0;
	u64 head;

	if (!cache_enter(&arena->caches, &cache))
		return 0;
	head = cache->head[class];
	while (got < n && chain_pop(&head, &blocks[got]))
		got++;
	cache->head[class] = head;
	cache->room[class] += got;
	cache->allocs += got;
	cache_leave(cache);
	return got;
}

size_t kalloc_bulk(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t n, void **blocks)
{
	size_t done = 0;

	might_grow(gfp);
	while (done < n) {
		if (size - 1 < fast_bound(&arena->class_max) && !(gfp & GFP_REFUSED)) {
			u32 usable = class_size(class_of(size));
			size_t end = done + pop_many(arena, size, n - done, blocks + done);

			if (want_init_on_alloc(gfp) || IS_ENABLED(CONFIG_KASAN_GENERIC))
				while (done < end)
					prepare(blocks[done++], size, usable, gfp);
			done = end;
			if (done == n)
				break;
		}
		blocks[done] = kalloc_flagged(arena, size, gfp, _RET_IP_);
		if (unlikely(!blocks[done])) {
			while (done)
				kalloc_free_general(blocks[--done], _RET_IP_);
			return 0;
		}
		done++;
	}
	return n;
}
EXPORT_SYMBOL_GPL(kalloc_bulk);
