// SPDX-License-Identifier: GPL-2.0
/*
 * The fast paths: a block straight from, or straight to, this CPU's cache. They
 * check the pointer, its tag and its seal, but report nothing: whatever is
 * unusual, or wrong, is left to kalloc_general() and kalloc_free_general().
 */
#include <linux/export.h>

#include "alloc.h"

/* Blocks of a bulk free that are taken one by one before a run is looked for again. */
#define SINGLES	8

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

/* A size above the classes, in an arena whose fast paths are on. */
static noinline void *alloc_large(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				  unsigned long caller)
{
	struct kalloc_grant block = { .size = ALIGN(size, BLOCK_ALIGN) };
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_cache *cache;

	if (block.size <= data_race(arena->caches.share) / 2 &&
	    likely(cache_enter(&arena->caches, &cache))) {
		unsigned long bin = large_bin_to_alloc(cache, block.size, caller);

		if (bin && !bin_pop(cache, bin, &block.p))
			block.p = kalloc_cache_refill(cache, bin, block.size, caller);
		cache_leave(cache);
	}
	if (!block.p && likely(pool_trylock(pool))) {
		block.p = slab_take_block(pool, block.size, pool->align);
		if (likely(block.p))
			pool_note_alloc(pool, block.size);
		pool_unlock(pool, caller);
	}
	if (unlikely(!block.p))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	keep_stocked(arena, gfp);
	return prepare(block.p, size, block.size, gfp);
}

/* A block that may need zeroing, or is large. Size 0 fails the tests, by wrapping round. */
static noinline void *alloc_other(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				  unsigned long caller)
{
	struct kalloc_cache *cache;
	void *p;

	if (size - CLASS_MAX - 1 < data_race(arena->large_span))
		return alloc_large(arena, size, gfp, caller);
	if (size - 1 >= data_race(arena->class_max) || !cache_enter(&arena->caches, &cache))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	if (unlikely(!bin_pop(cache, class_of(size), &p)))
		return alloc_missed(arena, size, gfp, cache, caller);
	cache_leave(cache);
	return prepare(p, size, class_size(class_of(size)), gfp);
}

void *__kalloc_plain(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	struct kalloc_cache *cache;
	unsigned long class;
	void *p;

	might_grow(gfp);
	if (unlikely(size - 1 >= data_race(arena->fast_max)))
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
EXPORT_SYMBOL_GPL(__kalloc_plain);

static __always_inline void *alloc_any(struct kalloc_arena *arena, size_t size, gfp_t gfp,
				       unsigned long caller)
{
	might_grow(gfp);
	if (unlikely(gfp & GFP_REFUSED))
		return kalloc_general(arena, size, gfp, BLOCK_ALIGN, caller);
	return alloc_other(arena, size, gfp, caller);
}

void *__kalloc(struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	return alloc_any(arena, size, gfp, _RET_IP_);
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

	if (class && class_size(class) <= data_race(arena->class_max) && !(gfp & GFP_REFUSED) &&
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

/* @p has a @tag above every class's. Preemption is off, and is turned on. */
static noinline void free_large(void *p, struct kalloc_chunk *chunk, u32 tag, unsigned long caller)
{
	struct kalloc_gate *gate = raw_cpu_ptr(READ_ONCE(chunk->shortcut.gate));
	struct kalloc_cache *cache = container_of(gate, struct kalloc_cache, gate);
	u32 size = slab_tag_usable((struct kalloc_block){ chunk, p, tag });
	struct kalloc_pool *pool = chunk->pool;
	unsigned long bin;
	bool done = false;

	if (!size || chain_holds(p) || !gate_enter(gate))
		goto out;
	bin = large_bin(cache, size);
	if (bin) {
		sanitizer_free(p, size);
		done = bin_push(cache, bin, p, chain_handle(p)) ||
		       kalloc_cache_overflow(cache, bin, p, size, caller);
	} else if (likely(pool_trylock(pool))) {
		/* Only TAG_PREV_FREE can have changed, unless two CPUs free the block at once. */
		tag = tag_read(chunk, p);
		if (likely((tag & ~TAG_PREV_FREE) == size + BLOCK_ALIGN &&
			   kalloc_heap_release(pool, chunk, p, tag))) {
			sanitizer_free(p, size);
			pool_note_freed(pool, size, 1);
		}
		pool_unlock(pool, caller);
		done = true;
	}
	gate_leave(gate);
out:
	preempt_enable();
	if (unlikely(!done))
		kalloc_free_general(p, caller);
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

/* Grow a block that cannot do so in place. */
static noinline void *move_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				 u32 usable, unsigned long caller)
{
	void *copy = alloc_any(arena, size, gfp, caller);

	if (copy) {
		sanitizer_open(p, usable);
		memcpy(copy, p, usable);
		kalloc_free(p);
	}
	return copy;
}

/* Grow the live heap block @p. Its neighbours are read without the lock, as a hint. */
static noinline void *grow_block(struct kalloc_arena *arena, void *p, size_t size, gfp_t gfp,
				 struct kalloc_chunk *chunk, unsigned long caller)
{
	struct kalloc_block block = block_at(chunk, p), next = block_at(chunk, block_end(block));
	u32 usable = tag_size(block.tag) - BLOCK_ALIGN, rounded;
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_grant grown;

	if (unlikely(size > KALLOC_MAX_SIZE || gfp & GFP_REFUSED || !follows_used(next)))
		goto general;
	rounded = slab_roundup(pool, size);
	if (!(next.tag & TAG_FREE) || usable + tag_size(next.tag) < rounded) {
		/* Sliding into a free block before it costs more than a move, but saves room. */
		if (block.tag & TAG_PREV_FREE && !arena_is_roomy(arena))
			goto general;
		return move_block(arena, p, size, gfp, usable, caller);
	}

	if (unlikely(!pool_trylock(pool)))
		goto general;
	grown = kalloc_heap_resize(pool, chunk, p, rounded, false);
	if (likely(grown.p))
		pool_note_used(pool, grown.size - usable, 0);
	pool_unlock(pool, caller);
	if (likely(grown.p)) {
		hand_over(arena, grown, size, usable, gfp, caller);
		return p;
	}
general:
	return kalloc_realloc_general(arena, p, size, gfp, caller);
}

void *kalloc_realloc(struct kalloc_arena *arena, const void *block, size_t size, gfp_t gfp)
{
	void *p = (void *)block;
	struct kalloc_chunk *chunk;
	struct kalloc_leaf *leaf;
	unsigned long class;
	size_t usable;

	might_grow(gfp);
	preempt_disable();
	if (unlikely(!data_race(arena->class_max)) || !pagemap_find(p, &leaf))
		goto general;
	chunk = leaf_chunk(leaf, p);
	class = leaf_label(leaf, p);
	if (unlikely(chunk->pool != &arena->pool))
		goto general;
	if (class) {
		if (unlikely(!class_has_slot(class, p) || chain_holds(p)))
			goto general;
		usable = class_size(class);
		if (size > usable) {
			preempt_enable();
			return move_block(arena, p, size, gfp, usable, _RET_IP_);
		}
	} else {
		if (unlikely((unsigned long)p < chunk->shortcut.floor))
			goto general;
		usable = slab_tag_usable(block_at(chunk, p));
		if (unlikely(!usable || chain_holds(p)))
			goto general;
		if (size > usable) {
			preempt_enable();
			return grow_block(arena, p, size, gfp, chunk, _RET_IP_);
		}
		if (!keeps_its_tail(arena, usable, size))
			goto general;
	}
	if (unlikely(!size) || want_init_on_alloc(gfp))
		goto general;
	preempt_enable();
	sanitizer_alloc(p, size, usable);
	return p;

general:
	preempt_enable();
	return kalloc_realloc_general(arena, p, size, gfp, _RET_IP_);
}
EXPORT_SYMBOL_GPL(kalloc_realloc);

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

/* The same for the first of @n blocks and those after it that are slots of the same run. */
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
			if ((size_t)(p - run) >= FRAME_BYTES || !class_has_slot(class, p) || chain_holds(p))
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

size_t kalloc_bulk(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t n, void **blocks)
{
	size_t done = 0;

	might_grow(gfp);
	while (done < n) {
		if (size - 1 < data_race(arena->class_max) && !(gfp & GFP_REFUSED)) {
			size_t got = pop_many(arena, size, n - done, blocks + done);

			if (want_init_on_alloc(gfp) || IS_ENABLED(CONFIG_KASAN_GENERIC))
				for (; got; got--)
					prepare(blocks[done++], size, class_size(class_of(size)), gfp);
			done += got;
			if (done == n)
				break;
		}
		blocks[done] = alloc_any(arena, size, gfp, _RET_IP_);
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
