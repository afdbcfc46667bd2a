// SPDX-License-Identifier: GPL-2.0
/* The fast paths of freeing. See fast.h. */
#include <linux/export.h>

#include "fast.h"

/* Blocks of a bulk free that are taken one by one before a row is looked for again. */
#define SINGLES	8

/* With preemption off. Fails for a chunk whose frees are not fast. */
static __always_inline bool enter_cache_of(struct kalloc_chunk *chunk, struct kalloc_cache **cache)
{
	struct kalloc_gate *gate = raw_cpu_ptr(READ_ONCE(chunk->shortcut.gate));

	*cache = container_of(gate, struct kalloc_cache, gate);
	return gate_enter(gate);
}

/* The entered @cache has no room for @p, of @size. Bin 0, for doubtful blocks, never has. */
static noinline void free_missed(void *p, struct kalloc_cache *cache, unsigned long bin, u32 size,
				 unsigned long caller)
{
	bool done = false;

	if (likely(bin)) {
		sanitizer_free(p, size);
		done = kalloc_cache_overflow(cache, bin, p, size, caller);
	} else {
		cache->room += class_weight(0);
	}
	cache_leave(cache);
	if (unlikely(!done))
		kalloc_free_general(p, caller);
}

/* Leaves the entered @cache. */
static __always_inline void push_class(struct kalloc_cache *cache, unsigned long class, void *p,
				       unsigned long caller)
{
	if (!bin_push(cache, class, class_weight(class), p))
		return free_missed(p, cache, class, class_size(class), caller_ip(caller));
	sanitizer_free(p, class_size(class));
	cache_leave(cache);
}

/* @p is live, in an @arena whose frees are fast. */
void kalloc_free_sized(struct kalloc_arena *arena, void *p, u32 usable, unsigned long caller)
{
	struct kalloc_cache *cache;

	if (usable >= fast_bound(&arena->class_bound))
		return kalloc_free(p);
	if (unlikely(!is_class_size(usable)) || !cache_enter(&arena->caches, &cache))
		return kalloc_free_general(p, caller);
	push_class(cache, class_of(usable), p, caller);
}

/* The entered @cache has no bin for the heap block @p, whose tag says @size. Leaves it. */
static noinline void free_to_heap(void *p, struct kalloc_chunk *chunk, u32 size,
				  unsigned long caller, struct kalloc_cache *cache)
{
	struct kalloc_pool *pool = chunk->pool;
	u32 tag;

	if (unlikely(!seems_live(chunk, p, size) || !pool_trylock(pool))) {
		cache_leave(cache);
		return kalloc_free_general(p, caller);
	}
	/* Only TAG_PREV_FREE can have changed, unless two CPUs free the block at once. */
	tag = tag_read(chunk, p);
	if (unlikely((tag & ~TAG_PREV_FREE) != size + pool->overhead)) {
		kalloc_pool_fault(pool, "second free", p);
	} else if (likely(kalloc_heap_release(pool, chunk, p, tag))) {
		sanitizer_free(p, size);
		pool_note_freed(pool, size, 1);
	}
	pool_unlock(pool, caller);
	cache_leave(cache);
}

/* Preemption is off, and is turned on. */
static noinline void free_large(void *p, struct kalloc_chunk *chunk, u32 size, unsigned long caller)
{
	struct kalloc_cache *cache;
	unsigned long bin;

	if (!enter_cache_of(chunk, &cache)) {
		preempt_enable();
		return kalloc_free_general(p, caller);
	}
	bin = large_bin(cache, size);
	if (!bin || unlikely(chain_holds(p)))
		return free_to_heap(p, chunk, size, caller, cache);
	if (!bin_push(cache, bin, WEIGHT(size), p))
		return free_missed(p, cache, bin, size, caller);
	sanitizer_free(p, size);
	cache_leave(cache);
}

static __always_inline void free_fast(void *p)
{
	struct kalloc_cache *cache;
	struct kalloc_chunk *chunk;
	enum sighting sighting;
	unsigned long class;
	u32 tag;

	preempt_disable();
	sighting = sight(p, &chunk, &class, &tag);
	if (likely(sighting == IN_CLASS)) {
		if (likely(!chain_holds(p)) && enter_cache_of(chunk, &cache))
			return push_class(cache, class, p, OWN_CALLER);
	} else if (sighting == ABOVE_CLASSES) {
		return free_large(p, chunk, size_by_tag(tag), _RET_IP_);
	}
	preempt_enable();
	kalloc_free_general(p, _RET_IP_);
}

void kalloc_free(const void *p)
{
	free_fast((void *)p);
}
EXPORT_SYMBOL_GPL(kalloc_free);

/* Whether @p is a live block of @class near one that is: in its run, or else in its chunk. */
static __always_inline bool is_alike(void *p, unsigned long class, bool slots, void *run,
				     struct kalloc_chunk *chunk)
{
	if (slots)
		return (size_t)(p - run) < FRAME_BYTES && class_has_slot(class, p) &&
		       !chain_holds(p);
	/* A run's first slot has the run's tag before it. */
	return p >= chunk->first && p < chunk->end && !IS_ALIGNED((unsigned long)p, FRAME_BYTES) &&
	       size_by_tag(shortcut_tag(chunk, p)) == class_size(class) && !chain_holds(p);
}

/* Cache the first of @n blocks and those after it that are alike. Returns how many. */
static __always_inline size_t push_alike(struct kalloc_cache *cache, unsigned long class, size_t n,
					 void **blocks, bool slots, struct kalloc_chunk *chunk)
{
	void *run = PTR_ALIGN_DOWN(blocks[0], FRAME_BYTES);
	void *head = cache->head[class];
	size_t done;

	n = min_t(size_t, n, cache_room(cache) / class_size(class));
	for (done = 0; done < n; done++) {
		void *p = blocks[done];

		if (!is_alike(p, class, slots, run, chunk))
			break;
		chain_push(&head, p);
		sanitizer_free(p, class_size(class));
	}
	cache->head[class] = head;
	cache->room -= done * class_weight(class);
	return done;
}

static __always_inline size_t push_many(size_t n, void **blocks)
{
	struct kalloc_cache *cache;
	struct kalloc_chunk *chunk;
	unsigned long class;
	size_t done = 0;
	u32 tag = 0;

	preempt_disable();
	if (sight(blocks[0], &chunk, &class, &tag) == IN_CLASS && class &&
	    enter_cache_of(chunk, &cache)) {
		done = tag ? push_alike(cache, class, n, blocks, false, chunk) :
			     push_alike(cache, class, n, blocks, true, chunk);
		gate_leave(&cache->gate);
	}
	preempt_enable();
	return done;
}

void kalloc_free_bulk(size_t n, void **blocks)
{
	void **end = blocks + n;

	while (blocks < end) {
		n = push_many(min_t(size_t, end - blocks, BULK_STEP), blocks);
		blocks += n;
		if (n > 1)
			continue;
		/* These differ, or no room is left for them. The next may be the same. */
		for (n = min_t(size_t, end - blocks, SINGLES); n; n--)
			free_fast(*blocks++);
	}
}
EXPORT_SYMBOL_GPL(kalloc_free_bulk);
