/* SPDX-License-Identifier: GPL-2.0 */
/*
 * kalloc: private, capped heaps that work in any context.
 *
 * An arena holds whole pages and serves blocks of any size from them. A call
 * whose gfp may block can grow the arena up to its limit. Any other call is
 * served from pages that the arena already holds and never enters the page
 * allocator, so it is legal in hard IRQ, in NMI, under a raw spinlock and in a
 * probe on the scheduler or on kalloc itself, on PREEMPT_RT too. "Any context"
 * below means all of those.
 *
 * What is said of time and of callers' bugs is for the default policy with no flag
 * set. docs/interface.md has the promises with their exact limits.
 */
#ifndef _KALLOC_H
#define _KALLOC_H

#include <linux/bits.h>
#include <linux/cleanup.h>
#include <linux/err.h>
#include <linux/gfp.h>
#include <linux/overflow.h>
#include <linux/rcupdate.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/types.h>

struct device;
struct kalloc_arena;

/* The largest block without KALLOC_VIRTUAL, and the longest arena name with its NUL. */
#define KALLOC_MAX_SIZE		(SZ_4M - PAGE_SIZE)
#define KALLOC_NAME_MAX		64

/* Arena flags. The names that kalloc_parse_flags() takes are in quotes. */
#define KALLOC_NO_CACHE		BIT(0)	/* "no-cache": no per-CPU caches */
#define KALLOC_DEBUG		BIT(1)	/* "debug": red zones and poisoning */
#define KALLOC_TRACK		BIT(2)	/* "track": record each block's call site */
#define KALLOC_DMA		BIT(3)	/* "dma": blocks are safe to DMA-map */
#define KALLOC_BIND_NODE	BIT(4)	/* "bind-node": pages come from config->node */
/* These each undo one technique of the boundary-tag policies; others ignore what they lack. */
#define KALLOC_DEFER_COALESCE	BIT(5)	/* "defer-coalesce": merge when a search fails */
#define KALLOC_FOOTERS		BIT(6)	/* "footers": a footer on live blocks too */
#define KALLOC_NO_SPLIT		BIT(7)	/* "no-split": hand out whole free blocks */
#define KALLOC_COPY_REALLOC	BIT(8)	/* "copy-realloc": never grow in place */
#define KALLOC_SPLIT_FRONT	BIT(9)	/* "split-front": always cut from a block's front */
#define KALLOC_EAGER_BREAK	BIT(10)	/* "eager-break": move the break by whole requests */
/* These say where an arena's memory comes from, and who pays for it. */
#define KALLOC_VIRTUAL		BIT(11)	/* "virtual": any size; contiguous only virtually */
#define KALLOC_ACCOUNT		BIT(12)	/* "account": charged to the creator's cgroup */
#define KALLOC_ALL_FLAGS	GENMASK(12, 0)

/**
 * struct kalloc_config - how to set up an arena
 * @reserve: bytes taken at creation and kept until the arena is destroyed
 * @limit: the arena never holds more; 0: same as @reserve; SIZE_MAX: no limit
 * @max_block: creation fails unless the reserve can serve a block of this size;
 *	0: best effort
 * @policy: a name from kalloc_policy_name(); NULL: "slab"
 * @align: alignment of every block's start and length, a power of two up to
 *	1 MiB; 0: 8. At 8, the textbook's policies count their 4-byte tag in the
 *	length. Under those, and with KALLOC_DEBUG or KALLOC_TRACK, a large
 *	alignment lowers the largest block, to 4 MiB less three times @align at worst.
 * @flags: KALLOC_* arena flags
 * @node: the NUMA node, read only with KALLOC_BIND_NODE
 * @min_free: the arena grows, from its creation on and within its limit, to keep this
 *	much free for calls that cannot block, up to 1 MiB of it in one piece. Trimming
 *	leaves it. 0: such calls have the worker keep an eighth free, and at most 4 MiB.
 * @reclaim: optional. When the arena cannot grow, a call that may block calls this and
 *	tries again, until it returns 0 or has freed nothing 32 times. It is told how
 *	many bytes are wanted, frees what it can, at once or by RCU, and returns how
 *	many bytes that was. It runs under the caller's locks and none of kalloc's, in
 *	several tasks at once, and must not reset or destroy the arena. If it
 *	allocates, it is not called again for that.
 * @data: passed to @reclaim
 *
 * @reserve and @limit are rounded up to whole pages. A field that is not used must be 0.
 */
struct kalloc_config {
	size_t reserve;
	size_t limit;
	size_t max_block;
	const char *policy;
	unsigned int align;
	unsigned int flags;
	int node;
	size_t min_free;
	size_t (*reclaim)(struct kalloc_arena *arena, size_t bytes, void *data);
	void *data;
};

/**
 * struct kalloc_stats - an arena's state
 * @reserved_bytes: pages held now; on a quiet arena, the sum of @used_bytes,
 *	@cached_bytes, @free_bytes and @overhead_bytes
 * @limit_bytes: the most that the arena may hold
 * @used_bytes: usable size of live blocks
 * @cached_bytes: usable size of the freed blocks that are kept ready for reuse, a
 *	virtual arena's mapped ones included
 * @free_bytes: memory that is neither live nor cached and can be allocated
 * @overhead_bytes: tags, padding and other bookkeeping inside the arena's pages
 * @metadata_bytes: bookkeeping outside the arena's pages, its part of the page map included
 * @peak_used_bytes: high-water mark of @used_bytes plus @cached_bytes, plus what
 *	KALLOC_DEBUG and KALLOC_TRACK add. It may be off by 16 KiB for each further heap.
 * @peak_extent_bytes: high-water mark of the heap's extent, each chunk counted
 *	up to its break
 * @largest_free: a size that a quiet arena serves without growing, at most 1/8
 *	below its largest free block
 * @fragmentation_pct: external fragmentation: how far @largest_free falls short
 *	of @free_bytes, or of KALLOC_MAX_SIZE if that is less, in percent
 * @live_blocks: blocks allocated and not yet freed
 * @chunks: contiguous pieces that the arena holds; pages given back can cut one in two
 * @allocs: blocks handed out; a realloc counts if it takes a second block
 * @frees: blocks taken back; @allocs less @live_blocks
 * @failures: calls that returned NULL, other than for a bad pointer
 * @busy_failures: those of @failures that were turned away from a lock, in NMI or
 *	in a probe on kalloc itself
 * @bad_frees: caller bugs caught: bad pointers, second frees, overwritten tags and
 *	links, and kfree() of a block
 * @splits: free blocks cut in two
 * @merges: pairs of free blocks joined
 * @searches: searches for a free block
 * @blocks_examined: blocks looked at by @searches
 * @lock_acquisitions: times that any of its heaps' locks was taken, other than to look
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

/**
 * kalloc_arena_create() - create an arena and take its reserve
 * @name: copied; up to 63 characters without '/' or white space. NULL picks "arena-N".
 * @config: copied
 *
 * Context: may sleep.
 * Return: the arena, or an ERR_PTR after one log line that names the cause:
 * -EINVAL for a bad name or config, -EEXIST if the name is taken, -ENOMEM.
 */
struct kalloc_arena *kalloc_arena_create(const char *name, const struct kalloc_config *config);

/**
 * devm_kalloc_arena_create() - create an arena that is destroyed when a device is unbound
 * @dev: the device
 * @name: as for kalloc_arena_create()
 * @config: as for kalloc_arena_create()
 *
 * Context: may sleep.
 * Return: as for kalloc_arena_create().
 */
struct kalloc_arena *devm_kalloc_arena_create(struct device *dev, const char *name,
					      const struct kalloc_config *config);

/**
 * kalloc_arena_create_in() - create an arena in memory that stays the caller's
 * @name: as for kalloc_arena_create()
 * @config: as for kalloc_arena_create(), with a reserve and a limit of 0; or NULL
 * @base: page-aligned normal memory, which needs no struct page
 * @size: its size, in whole pages
 *
 * The arena never grows, and the memory has to stay mapped until it is destroyed. It is
 * taken in chunks of 4 MiB, and no block spans two. KALLOC_BIND_NODE, KALLOC_VIRTUAL
 * and KALLOC_ACCOUNT are refused, as is KALLOC_DMA outside the kernel's linear map.
 *
 * Context: may sleep.
 * Return: as for kalloc_arena_create(); -EBUSY if the memory is in an arena already.
 */
struct kalloc_arena *kalloc_arena_create_in(const char *name, const struct kalloc_config *config,
					    void *base, size_t size);

/**
 * dmam_kalloc_arena_create() - create an arena of coherent DMA memory for a device
 * @dev: the device. The arena is destroyed when it is unbound.
 * @name: as for kalloc_arena_create()
 * @config: as for kalloc_arena_create(), with the default policy
 *
 * Memory goes back to the DMA layer only as whole empty chunks, and never to the shrinker.
 * KALLOC_BIND_NODE, KALLOC_VIRTUAL and KALLOC_ACCOUNT are refused.
 *
 * Context: may sleep.
 * Return: as for kalloc_arena_create(); -EINVAL if @dev has no coherent DMA mask.
 */
struct kalloc_arena *dmam_kalloc_arena_create(struct device *dev, const char *name,
					      const struct kalloc_config *config);

/**
 * kalloc_dma_addr() - the address at which a device reaches a block
 * @p: a block of an arena from dmam_kalloc_arena_create(), or a byte inside one
 *
 * The address has the block's alignment, up to a page.
 *
 * Context: any.
 * Return: the bus address, or DMA_MAPPING_ERROR for any other pointer.
 */
dma_addr_t kalloc_dma_addr(const void *p);

/**
 * kalloc_arena_destroy() - give back all of an arena's pages, live blocks too
 * @arena: no longer in use by anyone. NULL and an ERR_PTR are ignored, and the
 *	default arena is refused.
 *
 * Context: may sleep.
 */
void kalloc_arena_destroy(struct kalloc_arena *arena);

/**
 * kalloc_default_arena() - the arena that the module's parameters set up
 *
 * Context: any.
 * Return: the arena, which all of its users share.
 */
struct kalloc_arena *kalloc_default_arena(void);

/**
 * kalloc_arena_set_limit() - change the most that an arena may hold
 * @arena: may be in use
 * @limit: as in &struct kalloc_config
 *
 * Lowering the limit gives back what free pages it can and stops growth. Live
 * blocks are untouched, so the arena may stay above the limit until it is trimmed.
 *
 * Context: may sleep.
 * Return: 0, or -EINVAL if @limit is below the reserve, or above it in an arena from
 * kalloc_arena_create_in().
 */
int kalloc_arena_set_limit(struct kalloc_arena *arena, size_t limit);

/**
 * kalloc_arena_set_policy() - switch an arena between two boundary-tag policies
 * @arena: may be in use; its blocks stay where they are
 * @policy: an implicit, explicit or segregated-fits policy's name
 *
 * Context: may sleep. Takes time linear in the number of blocks.
 * Return: 0, or -EINVAL after a log line that says why not.
 */
int kalloc_arena_set_policy(struct kalloc_arena *arena, const char *policy);

/**
 * kalloc_arena_reset() - free every block, and give back all but the reserve and min_free
 * @arena: not to be allocated from or freed to until this returns. Callers may be asleep
 *	in kalloc_wait(); they are served afterwards.
 *
 * Context: may sleep. Only with KALLOC_DEBUG does it look at each block.
 */
void kalloc_arena_reset(struct kalloc_arena *arena);

/**
 * kalloc_arena_trim() - empty the caches and give back free pages
 * @arena: may be in use
 *
 * The reserve and min_free stay. The textbook's policies give back only empty chunks.
 *
 * Context: may sleep. Takes time linear in the number of blocks.
 * Return: the bytes given back.
 */
size_t kalloc_arena_trim(struct kalloc_arena *arena);

/**
 * kalloc_arena_check() - verify every tag, link and count
 * @arena: may be in use; the totals are then not compared
 *
 * It also finds out whether kfree() has been called on a block since the last look.
 *
 * Context: may sleep. Takes time linear in the number of blocks.
 * Return: 0, or -EUCLEAN after a log line that says which block broke which rule.
 */
int kalloc_arena_check(struct kalloc_arena *arena);

/**
 * kalloc_arena_stats() - read an arena's counters, without walking it
 * @arena: may be in use; the figures then need not add up
 * @stats: filled in
 *
 * Context: any. Takes no lock, and time linear in the number of CPUs.
 */
void kalloc_arena_stats(struct kalloc_arena *arena, struct kalloc_stats *stats);

/**
 * kalloc_arena_reset_peak() - start an arena's high-water marks afresh
 * @arena: may be in use
 *
 * Context: any but NMI.
 */
void kalloc_arena_reset_peak(struct kalloc_arena *arena);

/**
 * kalloc_arena_inject_faults() - make allocations fail, to test error paths
 * @arena: may be in use
 * @nth: fail the @nth call from now, counting from 1; 0: none
 * @every: also fail one call in @every; 0: none
 *
 * A call is each block asked for, and each realloc that needs a larger block.
 * The fast path is off until both numbers are set back to 0.
 *
 * Context: may sleep.
 */
void kalloc_arena_inject_faults(struct kalloc_arena *arena, unsigned int nth, unsigned int every);

/**
 * kalloc_policy_name() - list the policies
 * @i: from 0, which is the default
 *
 * Context: any.
 * Return: the name, or NULL past the last.
 */
const char *kalloc_policy_name(unsigned int i);

/**
 * kalloc_parse_flags() - turn names such as "footers,no-split" into arena flags
 * @names: separated by commas or white space, in any letter case
 * @flags: set on success
 *
 * Context: any in which printk() is safe.
 * Return: 0, or -EINVAL after a log line with the known names.
 */
int kalloc_parse_flags(const char *names, unsigned int *flags);

/**
 * kalloc() - allocate a block
 * @arena: from where
 * @size: up to KALLOC_MAX_SIZE; with KALLOC_VIRTUAL, up to the limit
 * @gfp: whether the call may sleep to grow the arena, and how hard to try.
 *	__GFP_ZERO and __GFP_NOWARN are honoured, and __GFP_ACCOUNT charges the growth
 *	that the call causes. __GFP_NOFAIL and zone flags warn once and give NULL.
 *
 * The block has the arena's alignment and, without KALLOC_VIRTUAL, is physically
 * contiguous. Before it fails, a call that may sleep takes back what all caches hold,
 * trades free pages for a larger chunk, and calls the arena's reclaim function. Any
 * other call does what it has the time for and leaves the rest to a worker, so it can
 * fail where a later one succeeds. In NMI, or in a probe on kalloc itself, it also
 * fails if every heap that has room is locked; a small part of the arena is kept in a heap
 * of its own for such calls, until others need it.
 *
 * Context: any, if @gfp cannot block. Such a call does a bounded amount of work,
 * served or refused, zeroing and waiting for a lock aside.
 * Return: the block, ZERO_SIZE_PTR for size 0, or NULL.
 */
void *kalloc(struct kalloc_arena *arena, size_t size, gfp_t gfp) __alloc_size(2);

/**
 * kalloc_wait() - allocate a block, and if the arena is full wait for a free
 * @arena: from where
 * @size: as for kalloc()
 * @gfp: as for kalloc(). If it cannot block, the call does not wait.
 * @timeout: in jiffies, or MAX_SCHEDULE_TIMEOUT
 *
 * Waiters are served in the order in which they came, except that smaller requests may
 * pass one that has waited for a second. If other calls keep taking the room that the
 * first waiter needs, freed blocks are saved for it for as long as the arena keeps
 * emptying. Other calls then have only what was free before. Beyond that, one that
 * cannot block fails, and so does one that may if the arena was refusing calls already;
 * otherwise it sleeps for up to 5 seconds. While anyone waits, the caches are off and
 * a free also pays for a wake-up.
 *
 * Context: may sleep, uninterruptibly. From the reclaim function it does not wait.
 * Return: as for kalloc(). NULL after @timeout, or at once if no free could ever help.
 */
void *kalloc_wait(struct kalloc_arena *arena, size_t size, gfp_t gfp, long timeout) __alloc_size(2);

/**
 * kalloc_aligned() - allocate a block at a multiple of an alignment
 * @arena: from where
 * @size: as for kalloc()
 * @align: a power of two below 4 MiB
 * @gfp: as for kalloc()
 *
 * A block that is aligned to more than a page is physically contiguous and at most
 * KALLOC_MAX_SIZE, with KALLOC_VIRTUAL too.
 *
 * Context: as for kalloc().
 * Return: as for kalloc().
 */
void *kalloc_aligned(struct kalloc_arena *arena, size_t size, size_t align, gfp_t gfp)
	__alloc_size(2);

/**
 * kalloc_realloc() - change a block's size, and keep its contents
 * @arena: the block's arena
 * @p: the block; NULL or ZERO_SIZE_PTR to allocate one
 * @size: the new size; 0 to free the block
 * @gfp: as for kalloc(). __GFP_ZERO zeroes what the block gains, if every call
 *	on the block has passed it.
 *
 * Shrinking never fails. A block that moves keeps only the arena's alignment; see
 * kalloc_realloc_aligned().
 *
 * Context: as for kalloc(), copying aside.
 * Return: the block, ZERO_SIZE_PTR for size 0, or NULL with @p left as it was.
 */
void *kalloc_realloc(struct kalloc_arena *arena, const void *p, size_t size, gfp_t gfp)
	__realloc_size(3);

/**
 * kalloc_realloc_aligned() - change a block's size, and have it aligned afterwards
 * @arena: the block's arena
 * @p: as for kalloc_realloc()
 * @size: as for kalloc_realloc()
 * @align: as for kalloc_aligned()
 * @gfp: as for kalloc_realloc()
 *
 * A block that lacks the alignment has to move, so then even shrinking can fail.
 *
 * Context: as for kalloc().
 * Return: as for kalloc_realloc().
 */
void *kalloc_realloc_aligned(struct kalloc_arena *arena, const void *p, size_t size, size_t align,
			     gfp_t gfp) __realloc_size(3);

/**
 * kalloc_free() - free a block of any arena
 * @p: the block, NULL or ZERO_SIZE_PTR
 *
 * A second free before the block is reused is refused, logged and counted in bad_frees,
 * whatever has been written to the block since. So is a pointer of no arena, and so are
 * an interior pointer and an overwritten tag, unless they pass a keyed check by chance.
 *
 * Context: any. Does a bounded amount of work, zeroing and waiting for a lock aside.
 */
void kalloc_free(const void *p);

/* For "__free(kalloc_free)" on a pointer variable. */
DEFINE_FREE(kalloc_free, void *, IS_ERR_OR_NULL(_T) ? (void)0 : kalloc_free(_T))

/**
 * kalloc_usable_size() - the bytes that a block is counted as
 * @p: the block
 *
 * This is for accounting. To use the slack, ask for kalloc_size_roundup().
 *
 * Context: any.
 * Return: at least the size asked for; 0 if @p is no live block.
 */
size_t kalloc_usable_size(const void *p);

/**
 * kalloc_size_roundup() - the largest request that costs no more than a given one
 * @arena: whose policy decides
 * @size: the request
 *
 * Context: any.
 * Return: at least @size; @size itself if that is 0 or too large to allocate.
 */
size_t kalloc_size_roundup(struct kalloc_arena *arena, size_t size);

/**
 * kalloc_bulk() - allocate several blocks of one size, all or none
 * @arena: from where
 * @size: of each, as for kalloc()
 * @gfp: as for kalloc()
 * @n: how many
 * @blocks: room for @n pointers
 *
 * Context: as for kalloc(), whose bound holds for each block.
 * Return: @n, or 0.
 */
size_t kalloc_bulk(struct kalloc_arena *arena, size_t size, gfp_t gfp, size_t n, void **blocks);

/**
 * kalloc_free_bulk() - free several blocks
 * @n: how many
 * @blocks: whatever kalloc_free() takes, of any sizes and arenas
 *
 * Context: as for kalloc_free(), whose bound holds for each block.
 */
void kalloc_free_bulk(size_t n, void **blocks);

/**
 * kalloc_array() - allocate an array
 * @arena: from where
 * @n: the number of elements
 * @size: of each
 * @gfp: as for kalloc()
 *
 * Context: as for kalloc().
 * Return: as for kalloc(); NULL if the product overflows.
 */
static __always_inline __alloc_size(2, 3) void *kalloc_array(struct kalloc_arena *arena, size_t n,
							     size_t size, gfp_t gfp)
{
	size_t bytes = size_mul(n, size);

	/* The compiler would warn of a constant that it knows is too large. */
	OPTIMIZER_HIDE_VAR(bytes);
	return kalloc(arena, bytes, gfp);
}

/**
 * kalloc_zalloc() - allocate a block of zeroes
 * @arena: from where
 * @size: as for kalloc()
 * @gfp: as for kalloc()
 *
 * Context: as for kalloc().
 * Return: as for kalloc().
 */
static __always_inline __alloc_size(2) void *kalloc_zalloc(struct kalloc_arena *arena, size_t size,
							   gfp_t gfp)
{
	return kalloc(arena, size, gfp | __GFP_ZERO);
}

/**
 * kalloc_memdup() - allocate a copy of some bytes
 * @arena: from where
 * @from: the bytes
 * @size: how many
 * @gfp: as for kalloc()
 *
 * Context: as for kalloc().
 * Return: as for kalloc().
 */
static __always_inline __realloc_size(3) void *kalloc_memdup(struct kalloc_arena *arena,
							     const void *from, size_t size,
							     gfp_t gfp)
{
	void *p = kalloc(arena, size, gfp);

	if (p)
		memcpy(p, from, size);
	return p;
}

/**
 * kalloc_strdup() - allocate a copy of a string
 * @arena: from where
 * @s: the string, or NULL
 * @gfp: as for kalloc()
 *
 * Context: as for kalloc().
 * Return: the copy; NULL on failure and for NULL.
 */
static __always_inline char *kalloc_strdup(struct kalloc_arena *arena, const char *s, gfp_t gfp)
{
	return s ? kalloc_memdup(arena, s, strlen(s) + 1, gfp) : NULL;
}

/**
 * struct kalloc_rcu_head - what a block embeds in order to be freed by kalloc_free_rcu()
 * @rcu: private
 * @block: private
 */
struct kalloc_rcu_head {
	struct rcu_head rcu;
	const void *block;
};

/* Only for kalloc_free_rcu(). */
void __kalloc_free_rcu(const void *p, size_t offset);

/**
 * kalloc_free_rcu() - free a block after an RCU grace period
 * @p: the block, or NULL
 * @field: the name of its &struct kalloc_rcu_head
 *
 * From this call on, any other free of the block is refused. Its &struct kalloc_rcu_head
 * belongs to RCU until the block is gone: a write to it, such as a wipe of the whole
 * block, corrupts RCU's list of callbacks, and kalloc cannot contain that.
 *
 * Destroying or resetting the arena waits for these frees, and the callback is
 * kalloc's own, so the caller's module needs no rcu_barrier().
 *
 * Context: as for call_rcu(): any but NMI.
 */
#define kalloc_free_rcu(p, field)							\
	do {										\
		typeof(p) __p = (p);							\
											\
		if (__p)								\
			__kalloc_free_rcu(__p, offsetof(typeof(*__p), field.rcu));	\
	} while (0)

#endif /* _KALLOC_H */
