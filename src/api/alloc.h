/* SPDX-License-Identifier: GPL-2.0 */
/* The way of every allocation: the cache, then the heaps, then whatever is left to try. */
#ifndef _KALLOC_ALLOC_H
#define _KALLOC_ALLOC_H

#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "../debug/stacks.h"
#include "../debug/trace.h"
#include "arena.h"

/* Flags that an arena cannot honour. */
#define GFP_REFUSED	(__GFP_NOFAIL | GFP_ZONEMASK)

/**
 * struct kalloc_request - an allocation that the cache could not serve at once
 * @arena: from where
 * @asked: the size that the caller gave
 * @size: the usable size that the block needs
 * @align: at least the arena's
 * @gfp: the caller's
 * @call: the caller, and the effort that is left
 * @old: a block that may be resized instead, or NULL
 * @resized: the result is @old, in place or moved down
 * @maps: it is for a mapping, and no block of a heap can serve it
 * @mapping: that mapping
 * @part_of: the request for a mapping that this one gathers pages for, or NULL
 */
struct kalloc_request {
	struct kalloc_arena *arena;
	size_t asked;
	u32 size, align;
	gfp_t gfp;
	struct kalloc_call call;
	void *old;
	bool resized, maps;
	struct kalloc_mapping *mapping;
	const struct kalloc_request *part_of;
};

void *kalloc_alloc_slowly(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp,
			  unsigned long caller);
struct kalloc_grant kalloc_take(struct kalloc_request *req, bool from_cache);
struct kalloc_grant kalloc_take_first(struct kalloc_request *req);
struct kalloc_grant kalloc_take_larger(struct kalloc_request *req);
struct kalloc_grant kalloc_resize(struct kalloc_request *req, void *p);
struct kalloc_grant kalloc_shrink(struct kalloc_request *req, struct kalloc_grant block);
struct kalloc_grant kalloc_find_easily(struct kalloc_request *req);
struct kalloc_grant kalloc_find_block(struct kalloc_request *req);
void *kalloc_deliver(const struct kalloc_request *req, struct kalloc_grant block);

static inline u64 request_code(const struct kalloc_request *req)
{
	return (u64)req->size << 32 | req->align;
}

static inline bool align_is_valid(size_t align)
{
	return is_power_of_2(align) && align < CHUNK_MAX;
}

/* Most calls never sleep, so say at once that this one may. It costs nothing unless debugging. */
static __always_inline void might_grow(gfp_t gfp)
{
	if (IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP))
		might_alloc(gfp);
}

static __always_inline struct kalloc_request make_request(struct kalloc_arena *arena, size_t size,
							  u32 align, gfp_t gfp,
							  unsigned long caller)
{
	struct kalloc_request req = {
		.arena = arena,
		.asked = size,
		.align = max(align, arena->pool.align),
		.gfp = gfp,
		.call = { caller, CALL_EFFORT, gfpflags_allow_blocking(gfp) },
	};

	if (req.call.patient)
		req.call.effort = PATIENT_EFFORT;
	if (align > arena->pool.align && is_slab(&arena->pool))
		size = slab_pad(size + arena->guard_bytes, align) - arena->guard_bytes;
	req.size = arena_round(arena, size);
	if (takes_whole_pages(arena, req.size))
		req.align = max_t(u32, req.align, PAGE_SIZE);
	return req;
}

static __always_inline bool wants_zeroes(const struct kalloc_arena *arena, gfp_t gfp)
{
	return (gfp | arena->added_gfp) & __GFP_ZERO;
}

/*
 * Make a block ready for a caller who asked for @size, of which the first @kept
 * bytes are the caller's already. Zeroing goes on to the end of the block, so
 * that a later realloc finds zeroes there.
 */
static __always_inline void *prepare(struct kalloc_grant block, size_t size, size_t kept, bool zero)
{
	if (zero) {
		sanitizer_open(block.p, block.size);
		block.p = memset(block.p + kept, 0, block.size - kept) - kept;
	}
	sanitizer_alloc(block.p, size, block.size);
	return block.p;
}

/* The same for a block of any arena. One with a guard has no caches, so only this meets it. */
static __always_inline void *hand_over(struct kalloc_arena *arena, struct kalloc_grant block,
				       size_t size, size_t kept, gfp_t gfp, unsigned long caller)
{
	prepare(block, size, kept, wants_zeroes(arena, gfp));
	if (unlikely(arena->guard))
		kalloc_guard_stamp(arena->guard, block.p, block.size, size, caller);
	return block.p;
}

/* A size above the classes takes steps that most calls can skip. */
static __always_inline bool is_plain(const struct kalloc_arena *arena, size_t size, gfp_t gfp)
{
	/* Either value of a plain_max that is changing will do. */
	return likely(size - 1 < data_race(arena->plain_max) && !(gfp & GFP_REFUSED));
}

/*
 * Whether a request looks in the cache first, and if so in which bin and for what usable
 * size. @plain says that is_plain() holds, and that @align is 1.
 */
static __always_inline bool tries_cache(const struct kalloc_arena *arena, size_t size, size_t align,
					gfp_t gfp, bool plain, unsigned long *bin, u32 *usable)
{
	if (!plain) {
		if (unlikely(size - 1 >= READ_ONCE(arena->cached_max) || gfp & GFP_REFUSED))
			return false;
		if (align > 1)
			size = slab_pad(size, align);
	}
	size = ((size - 1) | arena->align_mask) + 1;
	if (plain || likely(size <= CLASS_MAX)) {
		*bin = class_of(size);
		*usable = class_size(*bin);
	} else {
		*usable = takes_whole_pages(arena, size) ? PAGE_ALIGN(size) : size;
		*bin = large_bin(*usable);
	}
	return true;
}

/* Up to @n blocks that the cache of @cpu, which is this one, has ready. Returns how many. */
static __always_inline size_t take_cached(struct kalloc_arena *arena, unsigned int cpu,
					  unsigned long bin, u32 usable, size_t align, bool plain,
					  size_t n, void **blocks)
{
	struct kalloc_cache *cache = per_cpu_ptr(arena->caches.cpu, cpu);
	size_t got = 0;

	if (!cache_enter(cache))
		return 0;
	if (plain || likely(!cache_is_closed(cache) && cache_bin(cache, bin)->size == usable))
		while (got < n && !cache_ends_lap(cache) &&
		       likely(cache_pop(cache, bin, align, plain, &blocks[got])))
			got++;
	cache_leave(cache);
	return got;
}

/*
 * Every allocation starts here. An @align of 1 stands for the arena's own. With @plain,
 * only a request that is_plain() is served.
 */
static __always_inline bool allocate_cached(struct kalloc_arena *arena, size_t size, size_t align,
					    gfp_t gfp, bool plain, void **p)
{
	unsigned long bin;
	unsigned int cpu;
	u32 usable;
	bool got;

	might_grow(gfp);
	/* Asking can take a call, and at this point there is little to save around one. */
	cpu = get_cpu();
	got = (!plain || is_plain(arena, size, gfp)) &&
	      tries_cache(arena, size, align, gfp, plain, &bin, &usable) &&
	      !trace_kalloc_alloc_enabled() &&
	      take_cached(arena, cpu, bin, usable, align, plain, 1, p);
	put_cpu();
	if (unlikely(!got))
		return false;
	*p = prepare((struct kalloc_grant){ *p, usable }, size, 0, wants_zeroes(arena, gfp));
	return true;
}

static __always_inline void *allocate(struct kalloc_arena *arena, size_t size, size_t align,
				      gfp_t gfp, unsigned long caller)
{
	void *p;

	if (likely(allocate_cached(arena, size, align, gfp, false, &p)))
		return p;
	return kalloc_alloc_slowly(arena, size, align, gfp, caller_ip(caller));
}

#endif /* _KALLOC_ALLOC_H */
