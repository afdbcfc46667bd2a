/* SPDX-License-Identifier: GPL-2.0 */
/*
 * kalloc: private, capped heaps that work in any context.
 *
 * An arena holds whole pages and serves blocks of any size from them. A call
 * whose gfp may block can grow the arena up to its limit. Any other call is
 * served from pages that the arena already holds and never enters the page
 * allocator, so it is legal in hard IRQ, in NMI and under a raw spinlock, on
 * PREEMPT_RT too. "Any context" below means all of those.
 */
#ifndef _KALLOC_H
#define _KALLOC_H

#include <linux/bits.h>
#include <linux/cleanup.h>
#include <linux/gfp.h>
#include <linux/overflow.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/types.h>

struct device;
struct kalloc_arena;

/* The largest block, and the longest arena name with its NUL. */
#define KALLOC_MAX_SIZE		(SZ_4M - PAGE_SIZE)
#define KALLOC_NAME_MAX		64

/* Arena flags. The names that kalloc_parse_flags() takes are in quotes. */
#define KALLOC_NO_CACHE		BIT(0)	/* "no-cache": no per-CPU caches */
#define KALLOC_DEBUG		BIT(1)	/* "debug": red zones and poisoning */
#define KALLOC_TRACK		BIT(2)	/* "track": record each block's call site */
#define KALLOC_DMA		BIT(3)	/* "dma": blocks are safe to DMA-map */
#define KALLOC_BIND_NODE	BIT(4)	/* "bind-node": pages come from config->node */
/* These each undo one technique of the boundary-tag policies. */
#define KALLOC_DEFER_COALESCE	BIT(5)	/* "defer-coalesce": merge when a search fails */
#define KALLOC_FOOTERS		BIT(6)	/* "footers": a footer on live blocks too */
#define KALLOC_NO_SPLIT		BIT(7)	/* "no-split": hand out whole free blocks */
#define KALLOC_COPY_REALLOC	BIT(8)	/* "copy-realloc": never grow in place */
#define KALLOC_SPLIT_FRONT	BIT(9)	/* "split-front": always cut from a block's front */

/**
 * struct kalloc_config - how to set up an arena
 * @reserve: bytes taken at creation and kept until the arena is destroyed
 * @limit: the arena never holds more; 0: same as @reserve; SIZE_MAX: no limit
 * @max_block: creation fails unless the reserve can serve a block of this size;
 *	0: best effort
 * @policy: a name from kalloc_policy_name(); NULL: "slab"
 * @align: alignment of every block's start and length, a power of two; 0: 8
 * @flags: KALLOC_* arena flags
 * @node: the NUMA node, read only with KALLOC_BIND_NODE
 *
 * @reserve and @limit are rounded up to whole pages.
 */
struct kalloc_config {
	size_t reserve;
	size_t limit;
	size_t max_block;
	const char *policy;
	unsigned int align;
	unsigned int flags;
	int node;
};

/**
 * struct kalloc_stats - an arena's state
 * @reserved_bytes: pages held now; on a quiet arena, the sum of @used_bytes,
 *	@cached_bytes, @free_bytes and @overhead_bytes
 * @limit_bytes: the most that the arena may hold
 * @used_bytes: usable size of live blocks
 * @cached_bytes: usable size of the blocks that wait in per-CPU caches
 * @free_bytes: memory that is neither live nor cached and can be allocated
 * @overhead_bytes: tags, padding and other bookkeeping inside the arena's pages
 * @metadata_bytes: bookkeeping outside the arena's pages
 * @peak_used_bytes: high-water mark of @used_bytes plus @cached_bytes
 * @peak_extent_bytes: high-water mark of the heap's extent, each chunk counted
 *	up to its break
 * @largest_free: a size that a quiet arena serves without growing, at most 1/8
 *	below its largest free block
 * @fragmentation_pct: share of @free_bytes that lies outside the largest free
 *	block of a chunk's size, in percent
 * @live_blocks: blocks allocated and not yet freed
 * @chunks: physically contiguous pieces that the arena holds
 * @allocs: blocks handed out; a realloc that moves its block counts
 * @frees: blocks taken back; a realloc that moves its block counts
 * @failures: calls that returned NULL
 * @busy_failures: those of @failures that found the arena's lock busy in NMI
 * @bad_frees: caller bugs caught: bad pointers, second frees, overwritten tags
 * @splits: free blocks cut in two
 * @merges: pairs of free blocks joined
 * @searches: searches for a free block
 * @blocks_examined: blocks looked at by @searches
 * @lock_acquisitions: times that the arena's shared lock was taken
 */
struct kalloc_stats {
	u64 reserved_bytes;
	u64 limit_bytes;
	u64 used_bytes;
	u64 cached_bytes;
	u64 free_bytes;
	u64 overhead_bytes;
	u64 metadata_bytes;
	u64 peak_used_bytes;
	u64 peak_extent_bytes;
	u64 largest_free;
	u64 fragmentation_pct;
	u64 live_blocks;
	u64 chunks;
	u64 allocs;
	u64 frees;
	u64 failures;
	u64 busy_failures;
	u64 bad_frees;
	u64 splits;
	u64 merges;
	u64 searches;
	u64 blocks_examined;
	u64 lock_acquisitions;
};

struct kalloc_arena *kalloc_arena_create(const char *name, const struct kalloc_config *config);
struct kalloc_arena *devm_kalloc_arena_create(struct device *dev, const char *name,
					      const struct kalloc_config *config);
void kalloc_arena_destroy(struct kalloc_arena *arena);
struct kalloc_arena *kalloc_default_arena(void);
int kalloc_arena_set_limit(struct kalloc_arena *arena, size_t limit);
int kalloc_arena_set_policy(struct kalloc_arena *arena, const char *policy);
void kalloc_arena_reset(struct kalloc_arena *arena);
size_t kalloc_arena_trim(struct kalloc_arena *arena);
int kalloc_arena_check(struct kalloc_arena *arena);
void kalloc_arena_stats(struct kalloc_arena *arena, struct kalloc_stats *stats);
void kalloc_arena_inject_faults(struct kalloc_arena *arena, unsigned int nth, unsigned int every);

/* The i-th policy's name, NULL past the last. */
const char *kalloc_policy_name(unsigned int i);
/* "footers,no-split" to KALLOC_* flags: 0, or -EINVAL and a log line. */
int kalloc_parse_flags(const char *names, unsigned int *flags);

void *kalloc(struct kalloc_arena *arena, size_t size, gfp_t gfp);
void *kalloc_array(struct kalloc_arena *arena, size_t n, size_t size, gfp_t gfp);
void *kalloc_aligned(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp);
void *kalloc_realloc(struct kalloc_arena *arena, const void *p, size_t size, gfp_t gfp);
void kalloc_free(const void *p);
size_t kalloc_usable_size(const void *p);
size_t kalloc_size_roundup(struct kalloc_arena *arena, size_t size);

/* All @n blocks or none: returns @n or 0, as kmem_cache_alloc_bulk() does. */
size_t kalloc_bulk(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t n, void **blocks);
void kalloc_free_bulk(size_t n, void **blocks);

#endif /* _KALLOC_H */
