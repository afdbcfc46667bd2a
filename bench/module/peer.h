/* SPDX-License-Identifier: GPL-2.0 */
/* The allocators under test: kalloc and the kernel's own. */
#ifndef _KALLOC_BENCH_PEER_H
#define _KALLOC_BENCH_PEER_H

#include <linux/genalloc.h>
#include <linux/mempool.h>

#include "command.h"

/* The names in debugfs of the arenas that commands create. */
#define BENCH_ARENA_NAME	"bench"
#define OPEN_ARENA_NAME		"open"
/* Blocks per call with CALL_BULK, and the size that CALL_CONSTANT compiles in. */
#define BULK_BLOCKS		16
#define CONSTANT_SIZE		64

/* Before Linux 6.18 there is no such call, and peer_describe() refuses the peer. */
#ifdef kmalloc_nolock
#define NOLOCK_MAX_SIZE		KMALLOC_MAX_CACHE_SIZE
#else
#define NOLOCK_MAX_SIZE		0
#define kmalloc_nolock(...)	NULL
#define kfree_nolock		kfree
#endif

enum peer_kind {
	PEER_NONE,		/* does nothing: what the loop costs by itself */
	PEER_KALLOC,
	PEER_KMALLOC,
	PEER_NOLOCK,		/* kmalloc_nolock() */
	PEER_KMEM_CACHE,
	PEER_MEMPOOL,
	PEER_GEN_POOL,
	NR_PEERS
};

enum peer_call {
	CALL_PLAIN,		/* GFP_KERNEL */
	CALL_NOWARN,		/* the same, where failure is expected */
	CALL_ATOMIC,
	CALL_ZEROED,
	CALL_ALIGNED,
	CALL_CONSTANT,
	CALL_BULK,
	NR_CALLS
};

/**
 * struct peer - an allocator, set up for one workload
 * @kind: which one
 * @call: how it is called
 * @align: the alignment that CALL_ALIGNED asks for
 * @object_size: the size of every block; 0 if they differ
 * @config: kalloc's arena, the default one if it has no size. The pools take
 *	their size from its reserve.
 * @arena: between peer_create() and peer_destroy(), as are the rest
 * @cache: the dedicated cache, which also backs @mempool
 * @mempool: the mempool
 * @gen_pool: the gen_pool
 * @gen_pool_memory: what @gen_pool hands out
 */
struct peer {
	enum peer_kind kind;
	enum peer_call call;
	size_t align;
	size_t object_size;
	struct kalloc_config config;
	struct kalloc_arena *arena;
	struct kmem_cache *cache;
	mempool_t *mempool;
	struct gen_pool *gen_pool;
	void *gen_pool_memory;
};

const char *peer_name(const struct peer *peer);
int peer_describe(struct peer *peer, const char *name, const struct args *args,
		  const struct trace *trace);
int peer_choose(struct peer *peer, const struct args *args, const struct trace *trace);
bool peer_owns_arena(const struct peer *peer);
int peer_create(struct peer *peer);
void peer_destroy(struct peer *peer);

#endif /* _KALLOC_BENCH_PEER_H */
