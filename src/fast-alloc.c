// SPDX-License-Identifier: GPL-2.0
/* The fast paths of allocating. See fast.h. */
#include <linux/export.h>

#include "fast.h"

/* As hand_over(), for a fresh block of an arena without a guard. */
static __always_inline void *prepare(void *p, size_t size, size_t usable, bool zero)
{
	if (zero) {
		sanitizer_open(p, usable);
		p = memset(p, 0, usable);
	}
	sanitizer_alloc(p, size, usable);
	return p;
}

/* The block @p, or NULL, has come from the pool. */
static __always_inline void *finish(struct kalloc_arena *arena, void *p, size_t size, u32 usable,
				    gfp_t gfp, unsigned long caller)
{
	if (unlikely(!p))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	keep_stocked(arena, gfp);
	return prepare(p, size, usable, want_init_on_alloc(gfp));
}

/* The entered @cache has nothing to give for @class, which is 0 for size 0. Leaves it. */
static noinline void *class_refill(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   struct kalloc_cache *cache, unsigned long class,
				   unsigned long caller)
{
	u32 usable = class_size(class);
	void *p = NULL;

	if (likely(class))
		p = kalloc_cache_refill(cache, class, usable, arena->pool.align, caller);
	cache_leave(cache);
	return finish(arena, p, size, usable, gfp, caller);
}

/* The entered @cache has no block of @class. Leaves it. */
static noinline void *class_missed(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   struct kalloc_cache *cache, unsigned long class,
				   unsigned long caller)
{
	unsigned long lender = class_lender(cache, class);
	void *p;

	if (!lender || !class_pop(cache, lender, &p))
		return class_refill(arena, size, gfp, cache, class, caller);
	cache_leave(cache);
	return prepare(p, size, class_size(lender), want_init_on_alloc(gfp));
}

enum zeroing { NEVER, ALWAYS, AS_ASKED };

/* @padded is @size rounded up, by as much as the class table does not. */
static __always_inline void *alloc_class(struct kalloc_arena *arena, size_t size, size_t padded,
					 gfp_t gfp, enum zeroing zeroing, unsigned long caller)
{
	struct kalloc_cache *cache;
	unsigned long class;
	void *p;

	if (unlikely(!cache_enter(&arena->caches, &cache)))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller_ip(caller));
	class = class_of(padded);
	if (unlikely(!class_pop(cache, class, &p)))
		return class_missed(arena, size, gfp, cache, class, caller_ip(caller));
	cache_leave(cache);
	return prepare(p, size, class_size(class),
		       zeroing == ALWAYS || (zeroing == AS_ASKED && want_init_on_alloc(gfp)));
}

/* The entered @cache has no block of a large size, whose @bin may be 0. Leaves it. */
static noinline void *large_missed(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   struct kalloc_cache *cache, unsigned long bin,
				   unsigned long caller)
{
	u32 usable = ALIGN(size, BLOCK_ALIGN);
	void *p;

	bin = bin ?: large_bin_if_wanted(cache, usable, caller);
	if (bin)
		p = kalloc_cache_refill(cache, bin, usable, BLOCK_ALIGN, caller);
	else
		p = arena_take(arena, usable, BLOCK_ALIGN, caller).p;
	cache_leave(cache);
	return finish(arena, p, size, usable, gfp, caller);
}

static noinline void *alloc_large(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				  unsigned long caller)
{
	u32 usable = ALIGN(size, BLOCK_ALIGN);
	struct kalloc_cache *cache;
	unsigned long bin;
	void *p;

	if (unlikely(!cache_enter(&arena->caches, &cache)))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	bin = large_bin(cache, usable);
	if (!bin || !bin_pop(cache, bin, usable, &p))
		return large_missed(arena, size, gfp, cache, bin, caller);
	cache_leave(cache);
	return prepare(p, size, usable, want_init_on_alloc(gfp));
}

static noinline void *alloc_padded(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				   unsigned long caller)
{
	if (size >= fast_bound(&arena->padded_bound))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	return alloc_class(arena, size, slab_roundup(&arena->pool, size), gfp, AS_ASKED, caller);
}

/* A block that may need zeroing or padding, or is large. */
static noinline void *alloc_other(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				  unsigned long caller)
{
	if (size < fast_bound(&arena->class_bound))
		return alloc_class(arena, size, size, gfp, AS_ASKED, caller);
	if (size < fast_bound(&arena->large_bound) && size > CLASS_MAX)
		return alloc_large(arena, size, gfp, caller);
	return alloc_padded(arena, size, gfp, caller);
}

/* @gfp has no flag that needs a look. */
static __always_inline void *alloc_plain(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	might_grow(gfp);
	if (unlikely(size >= fast_bound(&arena->plain_bound)))
		return alloc_other(arena, size, gfp, _RET_IP_);
	return alloc_class(arena, size, size, gfp, NEVER, OWN_CALLER);
}

void *__kalloc_plain(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	return alloc_plain(arena, size, gfp);
}
EXPORT_SYMBOL_GPL(__kalloc_plain);

void *__kalloc_zeroed(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	might_grow(gfp);
	if (unlikely(size >= fast_bound(&arena->class_bound)))
		return alloc_other(arena, size, gfp, _RET_IP_);
	return alloc_class(arena, size, size, gfp, ALWAYS, OWN_CALLER);
}
EXPORT_SYMBOL_GPL(__kalloc_zeroed);

/* For any gfp, on behalf of @caller. */
static __always_inline void *alloc_flagged(struct kalloc_arena *arena, size_t size, gfp_t gfp,
					   unsigned long caller)
{
	might_grow(gfp);
	if (unlikely(gfp & GFP_REFUSED))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	return alloc_other(arena, size, gfp, caller);
}

void *__kalloc(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	if (unlikely(gfp & (GFP_REFUSED | __GFP_ZERO)))
		return alloc_flagged(arena, size, gfp, _RET_IP_);
	return alloc_plain(arena, size, gfp);
}
EXPORT_SYMBOL_GPL(__kalloc);

static noinline void *aligned_general(struct kalloc_arena *arena, size_t size, size_t align,
				      gfp_t gfp, unsigned long caller)
{
	if (likely(align_is_valid(align)))
		return kalloc_general(arena, size, gfp, align, caller);
	kalloc_admit(arena, size, align, gfp, caller);
	return NULL;
}

void *kalloc_aligned(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp)
{
	struct kalloc_cache *cache;
	unsigned long class;
	size_t padded;
	void *p;

	might_grow(gfp);
	padded = slab_aligned_size(size, align, true);
	if (unlikely(padded >= fast_bound(&arena->class_bound) || gfp & GFP_REFUSED ||
		     !align_is_valid(align)) || !cache_enter(&arena->caches, &cache))
		return aligned_general(arena, size, align, gfp, _RET_IP_);
	class = class_of(padded);
	if (unlikely(!bin_is_aligned(cache, class, align) || !class_pop(cache, class, &p))) {
		cache_leave(cache);
		return aligned_general(arena, size, align, gfp, _RET_IP_);
	}
	cache_leave(cache);
	return prepare(p, size, class_size(class), want_init_on_alloc(gfp));
}
EXPORT_SYMBOL_GPL(kalloc_aligned);

/* Whatever the bin has, up to @n blocks, with the cache entered once. */
static __always_inline size_t pop_many(struct kalloc_arena *arena, size_t size, size_t n,
				       void **blocks)
{
	unsigned long class = class_of(size);
	struct kalloc_cache *cache;
	size_t got = 0;
	void *head;

	if (!cache_enter(&arena->caches, &cache))
		return 0;
	head = cache->head[class];
	while (got < n && chain_pop(&head, &blocks[got]))
		got++;
	cache->head[class] = head;
	cache->room += got * class_weight(class);
	cache->allocs[class] += got;
	cache_leave(cache);
	return got;
}

size_t kalloc_bulk(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t n, void **blocks)
{
	size_t done = 0;

	might_grow(gfp);
	while (done < n) {
		if (size < fast_bound(&arena->class_bound) && !(gfp & GFP_REFUSED)) {
			u32 usable = class_size(class_of(size));
			size_t step = min_t(size_t, n - done, BULK_STEP);
			size_t end = done + pop_many(arena, size, step, blocks + done);
			bool zero = want_init_on_alloc(gfp);

			if (zero || IS_ENABLED(CONFIG_KASAN_GENERIC))
				while (done < end)
					prepare(blocks[done++], size, usable, zero);
			done = end;
			if (done == n)
				break;
		}
		blocks[done] = alloc_flagged(arena, size, gfp, _RET_IP_);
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
