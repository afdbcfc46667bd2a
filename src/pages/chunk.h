/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A chunk is up to 4 MiB of contiguous memory that an arena took at one time.
 * Each of its frames is owned by one of the arena's heaps. A frame that has been
 * given back has no owner, and leaves a hole between two pieces of the chunk.
 *
 *   owner:  | 1 | 1 | 1 | 3 | 3 | 1 | - | - | 1 | 1 |
 *           '------- a piece -------'  hole '-------'
 *
 * A "ref" numbers the bytes of one arena's chunks, in units of 8. It is half the
 * size of a pointer, so that two links fit in a 16-byte block, and it can be
 * proved to lie inside the arena before it is followed. Ref 0 means none.
 * The refs of a hole may go to another chunk, or a long life of cutting would use them up.
 */
#ifndef _KALLOC_CHUNK_H
#define _KALLOC_CHUNK_H

#include <linux/atomic.h>
#include <linux/bitmap.h>
#include <linux/gfp.h>
#include <linux/sizes.h>

#include "pagemap.h"

#define CHUNK_MAX	SZ_4M
#define REF_UNIT	8
#define ROW_SHIFT	12	/* A row of the chunk table covers 32 KiB of refs. */
#define MAX_ROWS	((1U << (32 - ROW_SHIFT)) - 1)
#define ARENA_MAX	((u64)MAX_ROWS * REF_UNIT << ROW_SHIFT)
#define REGION_BYTES	SZ_64K
#define NR_REGIONS	(CHUNK_MAX / REGION_BYTES)

#define NO_OWNER	0
#define OWNER_MASK	0x7f
#define ENDS_FREE	0x80	/* With the owner: a free block ends where the frame does. */

struct kalloc_cache;
struct kalloc_chunks;
struct kalloc_pool;

/**
 * struct kalloc_span - contiguous memory on its way from or to a source
 * @base: its first byte
 * @size: whole pages
 * @node: the NUMA node that it is wanted from, and then the one that it is on
 * @bus: where a device finds @base, if it is DMA memory
 */
struct kalloc_span {
	void *base;
	size_t size;
	int node;
	dma_addr_t bus;
};

/**
 * struct kalloc_chunk - one chunk
 * @cache: its arena's per-CPU caches, if it has any and a freed block needs no wiping
 * @salt: part of the key of its tags
 * @overhead: its pool's
 * @stop: the ref just past its end
 * @origin: the address that ref 0 would have
 * @base: its first byte
 * @first: its first block, as the policy has laid it out
 * @end: where its blocks end
 * @brk: how far the heap has reached into it
 * @size: its bytes, holes included
 * @held: those that have not been given back
 * @live: its live blocks, if the policy counts them
 * @node: its NUMA node, as the pool numbers them
 * @reserve: it is part of the arena's reserve
 * @makeshift: it is that, but smaller than it should be, so its free pages may be traded
 * @is_dma: it is coherent DMA memory
 * @of_mapping: it has no memory, and only stands for a mapping; see api/mapping.h
 * @pool: set once it is in use
 * @among: likewise, to its arena's chunks
 * @bus: as in &struct kalloc_span
 * @clean: its regions that no cached block may touch; see region.c
 * @rcu: a stray free may still be looking at it when it goes
 * @owner: the heap of each frame, and ENDS_FREE
 */
struct kalloc_chunk {
	struct kalloc_cache __percpu *cache;
	u32 salt, overhead, stop;
	unsigned long origin;
	void *base, *first, *end, *brk;
	u32 size, held, live;
	u8 node;
	bool reserve, makeshift, is_dma, of_mapping;
	struct kalloc_pool *pool;
	const struct kalloc_chunks *among;
	dma_addr_t bus;
	DECLARE_BITMAP(clean, NR_REGIONS);
	struct rcu_head rcu;
	u8 owner[];
};

struct kalloc_table {
	u32 nr_rows;
	struct rcu_head rcu;
	struct kalloc_chunk *row[];
};

/**
 * struct kalloc_chunks - all the chunks of one arena. Changes need the pool's mutex.
 * @table: leads from a ref to its chunk
 * @first_gap: no row below this one is vacant
 * @held: the bytes of all pieces
 * @limit: the most that @held may grow to
 * @nr_pieces: how many pieces there are
 * @nr_leaves: the leaves of the page map that they touch
 * @bytes: what the chunks' own structures take
 * @nr_clean: the clean regions
 */
struct kalloc_chunks {
	struct kalloc_table __rcu *table;
	u32 first_gap;
	size_t held, limit;
	size_t nr_pieces, nr_leaves, bytes;
	atomic_t nr_clean;
};

struct kalloc_chunk *kalloc_chunk_create(const struct kalloc_span *span, gfp_t gfp);
void kalloc_chunk_discard(struct kalloc_chunk *chunk);
bool kalloc_chunk_holds(const struct kalloc_chunk *chunk, const void *p);
bool kalloc_chunk_next_piece(const struct kalloc_chunk *chunk, void **start, void **end);

void kalloc_chunks_init(struct kalloc_chunks *chunks, size_t limit);
void kalloc_chunks_exit(struct kalloc_chunks *chunks);
struct kalloc_table *kalloc_table_create(u32 nr_rows, gfp_t gfp);
long kalloc_chunks_find_refs(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			     struct kalloc_table **spare);
void kalloc_chunks_add(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk);
void kalloc_chunks_cut(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk, void *start,
		       void *end);
void kalloc_chunks_remove(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk);
struct kalloc_chunk *kalloc_chunks_next(const struct kalloc_chunks *chunks, u32 ref);
size_t kalloc_chunks_metadata(const struct kalloc_chunks *chunks);

/* In the order of their first refs. The caller holds the pool's mutex or a heap's lock. */
#define for_each_chunk(chunk, chunks)				\
	for (chunk = kalloc_chunks_next(chunks, 0); chunk;	\
	     chunk = kalloc_chunks_next(chunks, chunk_first_ref(chunk) + 1))

#define for_each_piece(start, end, chunk)			\
	for (end = (chunk)->base; kalloc_chunk_next_piece(chunk, &(start), &(end));)

static __always_inline void *chunk_limit(const struct kalloc_chunk *chunk)
{
	return chunk->base + chunk->size;
}

static inline struct kalloc_span chunk_span(const struct kalloc_chunk *chunk, void *start,
					    void *end)
{
	dma_addr_t bus = chunk->bus + (start - chunk->base);

	return (struct kalloc_span){ start, end - start, .bus = bus };
}

static __always_inline u8 *owner_byte(const struct kalloc_chunk *chunk, const void *p)
{
	return (u8 *)&chunk->owner[(size_t)(p - chunk->base) >> FRAME_SHIFT];
}

/* @p is inside @chunk. The answer can change to or from a heap only under that heap's lock. */
static __always_inline u8 chunk_owner(const struct kalloc_chunk *chunk, const void *p)
{
	return READ_ONCE(*owner_byte(chunk, p)) & OWNER_MASK;
}

static inline void chunk_set_owner(struct kalloc_chunk *chunk, void *p, size_t size, u8 owner)
{
	/* Neighbouring heaps read these bytes, but only to see that they are not theirs. */
	data_race(memset(owner_byte(chunk, p), owner, size >> FRAME_SHIFT));
}

static __always_inline u32 chunk_ref(const struct kalloc_chunk *chunk, const void *p)
{
	return ((unsigned long)p - chunk->origin) / REF_UNIT;
}

static inline u32 chunk_first_ref(const struct kalloc_chunk *chunk)
{
	return chunk_ref(chunk, chunk->base);
}

static __always_inline void *chunk_at(const struct kalloc_chunk *chunk, u32 ref)
{
	return (void *)(chunk->origin + (unsigned long)ref * REF_UNIT);
}

/* The chunk that @ref lies in, or NULL. Any value is safe to ask about. */
static __always_inline struct kalloc_chunk *chunks_find(const struct kalloc_chunks *chunks, u32 ref)
{
	const struct kalloc_table *table = rcu_dereference_raw(chunks->table);
	struct kalloc_chunk *chunk;

	if (unlikely(ref >> ROW_SHIFT >= table->nr_rows))
		return NULL;
	chunk = READ_ONCE(table->row[ref >> ROW_SHIFT]);
	return likely(chunk && ref < chunk->stop) ? chunk : NULL;
}

/* How much more the arena may take. Without the mutex this is an estimate. */
static inline size_t chunks_headroom(const struct kalloc_chunks *chunks)
{
	size_t held = READ_ONCE(chunks->held), limit = READ_ONCE(chunks->limit);

	return limit - min(limit, held);
}

#endif /* _KALLOC_CHUNK_H */
