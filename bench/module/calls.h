/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each allocator's calls behind one name. Timed loops pass a constant kind and
 * call, so that only the allocator's own call is left in the code.
 */
#ifndef _KALLOC_BENCH_CALLS_H
#define _KALLOC_BENCH_CALLS_H

#include "peer.h"

static __always_inline gfp_t gfp_of(enum peer_call call)
{
	switch (call) {
	case CALL_NOWARN:
		return GFP_KERNEL | __GFP_NOWARN;
	case CALL_ATOMIC:
		return GFP_ATOMIC;
	case CALL_ZEROED:
		return GFP_KERNEL | __GFP_ZERO;
	default:
		return GFP_KERNEL;
	}
}

/* Stands for a call and its result, and takes no instruction. */
static __always_inline void *no_call(void)
{
	void *p;

	asm volatile("" : "=r" (p) : : "memory");
	return p;
}

static __always_inline void *alloc_one(const struct peer *peer, enum peer_kind kind,
				       enum peer_call call, size_t size)
{
	gfp_t gfp = gfp_of(call);

	switch (kind) {
	case PEER_KALLOC:
		if (call == CALL_ALIGNED)
			return kalloc_aligned(peer->arena, size, peer->align, gfp);
		return kalloc(peer->arena, size, gfp);
	case PEER_KMALLOC:
		return kmalloc(call == CALL_ALIGNED ? ALIGN(size, peer->align) : size, gfp);
	case PEER_NOLOCK:
		return kmalloc_nolock(size, gfp & __GFP_ZERO, NUMA_NO_NODE);
	case PEER_KMEM_CACHE:
		return kmem_cache_alloc(peer->cache, gfp);
	case PEER_MEMPOOL:
		return mempool_alloc(peer->mempool, gfp);
	case PEER_GEN_POOL:
		return (void *)gen_pool_alloc(peer->gen_pool, size);
	default:
		return no_call();
	}
}

static __always_inline void *realloc_one(const struct peer *peer, enum peer_kind kind,
					 enum peer_call call, void **slot, size_t size)
{
	switch (kind) {
	case PEER_KALLOC:
		return kalloc_realloc(peer->arena, *slot, size, gfp_of(call));
	case PEER_KMALLOC:
		return krealloc(*slot, size, gfp_of(call));
	default:
		/* peer_choose() gives the others no trace with a realloc. */
		asm volatile("# unlike an alloc, so that the test for a realloc stays");
		return no_call();
	}
}

static __always_inline void free_one(const struct peer *peer, enum peer_kind kind, void **slot,
				     size_t size)
{
	void *p = *slot;

	switch (kind) {
	case PEER_KALLOC:
		kalloc_free(p);
		break;
	case PEER_KMALLOC:
		kfree(p);
		break;
	case PEER_NOLOCK:
		kfree_nolock(p);
		break;
	case PEER_KMEM_CACHE:
		kmem_cache_free(peer->cache, p);
		break;
	case PEER_MEMPOOL:
		mempool_free(p, peer->mempool);
		break;
	case PEER_GEN_POOL:
		gen_pool_free(peer->gen_pool, (unsigned long)p, size);
		break;
	default:
		no_call();
	}
}

/* Returns the first block, like alloc_one(). */
static __always_inline void *alloc_bulk(const struct peer *peer, enum peer_kind kind, size_t size,
					void **blocks)
{
	bool ok = true;

	if (kind == PEER_KALLOC)
		ok = kalloc_bulk(peer->arena, size, GFP_KERNEL, BULK_BLOCKS, blocks);
	else if (kind == PEER_KMEM_CACHE)
		ok = kmem_cache_alloc_bulk(peer->cache, GFP_KERNEL, BULK_BLOCKS, blocks);
	else
		no_call();
	if (!ok)
		blocks[0] = NULL;
	return ok ? blocks[0] : NULL;
}

static __always_inline void free_bulk(const struct peer *peer, enum peer_kind kind, void **blocks)
{
	if (kind == PEER_KALLOC)
		kalloc_free_bulk(BULK_BLOCKS, blocks);
	else if (kind == PEER_KMEM_CACHE)
		kmem_cache_free_bulk(peer->cache, BULK_BLOCKS, blocks);
	else
		no_call();
}

#endif /* _KALLOC_BENCH_CALLS_H */
