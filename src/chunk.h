/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Chunks: physically contiguous pages from the page allocator, and the table
 * that numbers the bytes of one arena's chunks.
 *
 * A "ref" is such a number, in units of 8 bytes. It is half a pointer's size,
 * so that two links fit in a 16-byte block, and unlike a pointer it can be
 * proved to lie inside the arena before it is followed. Ref 0 means none.
 */
#ifndef _KALLOC_CHUNK_H
#define _KALLOC_CHUNK_H

#include <linux/gfp.h>
#include <linux/sizes.h>

#include "pagemap.h"

#define CHUNK_MAX	SZ_4M
#define REF_UNIT	8
#define SLOT_SHIFT	12			/* a table slot covers 32 KiB of refs */
#define TABLE_MAX	((1U << (32 - SLOT_SHIFT)) - 1)
#define ARENA_MAX	((u64)TABLE_MAX * REF_UNIT << SLOT_SHIFT)

/* All that the fast path of a free needs, beside the page map; see fast-free.c. */
struct kalloc_shortcut {
	struct kalloc_gate __percpu *gate;
	unsigned long floor;	/* no tag is read for an address below this */
	u32 salt;		/* decodes a tag as if it took only 8 bytes of the block */
	u32 tag_bound;		/* a tag from this up has no bin */
};

struct kalloc_chunk {
	struct kalloc_shortcut shortcut;
	u32 salt;		/* of its tags */
	u32 stop;		/* the ref past its end */
	unsigned long origin;	/* the address that ref 0 would have */
	void *first, *end;	/* its blocks, as the policy has laid them out */
	void *brk;		/* how far the heap has reached */
	void *base;
	u32 size;
	u32 live;		/* blocks in use, for the policies that count them */
	struct kalloc_pool *pool;
	void *side;		/* side_bytes for each frame, the policy's to use */
	bool reserve;		/* kept until the arena is destroyed */
	struct rcu_head rcu;
};

struct kalloc_table {
	struct kalloc_chunk **slot;
	u32 nr;
	u32 first_gap;		/* no slot below is vacant */
};

/* Stands in vacant slots and for addresses that no arena owns. It has no bytes and no pool. */
extern struct kalloc_chunk kalloc_no_chunk;

struct kalloc_chunk *kalloc_chunk_alloc(size_t want, size_t need, size_t side_bytes, gfp_t gfp,
					int node);
void kalloc_chunk_free(struct kalloc_chunk *chunk);

u32 kalloc_table_find_gap(const struct kalloc_table *table, const struct kalloc_chunk *chunk);
void kalloc_table_copy(struct kalloc_table *to, const struct kalloc_table *from);
void kalloc_table_add(struct kalloc_table *table, struct kalloc_chunk *chunk, u32 gap);
void kalloc_table_remove(struct kalloc_table *table, struct kalloc_chunk *chunk);
struct kalloc_chunk *kalloc_table_next(const struct kalloc_table *table, u32 ref);

/* In the order of their refs. The body may remove @chunk, but not free it. */
#define for_each_chunk(chunk, table)				\
	for (chunk = kalloc_table_next(table, 0); chunk;	\
	     chunk = kalloc_table_next(table, chunk->stop))

static inline u32 chunk_slots(const struct kalloc_chunk *chunk)
{
	return DIV_ROUND_UP(chunk->size, REF_UNIT << SLOT_SHIFT);
}

static inline void *chunk_limit(const struct kalloc_chunk *chunk)
{
	return chunk->base + chunk->size;
}

static __always_inline u32 chunk_ref(const struct kalloc_chunk *chunk, const void *p)
{
	return ((unsigned long)p - chunk->origin) / REF_UNIT;
}

static __always_inline void *chunk_at(const struct kalloc_chunk *chunk, u32 ref)
{
	return (void *)(chunk->origin + (unsigned long)ref * REF_UNIT);
}

/* For a ref that is known to be good. */
static __always_inline struct kalloc_chunk *table_chunk(const struct kalloc_table *table, u32 ref)
{
	return table->slot[ref >> SLOT_SHIFT];
}

static __always_inline void *table_at(const struct kalloc_table *table, u32 ref)
{
	return chunk_at(table_chunk(table, ref), ref);
}

/* Whether a ref read from memory that callers can overwrite lies inside a chunk. */
static __always_inline bool table_holds(const struct kalloc_table *table, u32 ref)
{
	return likely(ref >> SLOT_SHIFT < table->nr) && likely(ref < table_chunk(table, ref)->stop);
}

#endif /* _KALLOC_CHUNK_H */
