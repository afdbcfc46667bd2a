/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every policy puts a tag in front of a block.
 *
 *          p                                  p + size
 *   +------+---------------------------+------+
 *   | tag  | payload                   | tag  | ...
 *   +------+---------------------------+------+
 *    4 bytes
 *
 * A block is known by its payload's address, a multiple of 8. Its size is the
 * distance to the next block's payload, which leaves three bits for flags.
 *
 * A block that starts where a frame does has its tag in the page map instead. So
 * a block of whole pages needs no byte outside them, and a heap can begin or end
 * at any page.
 *
 * A tag is stored multiplied by a secret and offset by its address and a salt.
 * Anything that was not written as this tag decodes to a random number, and
 * seldom to a size that fits in the chunk.
 */
#ifndef _KALLOC_TAG_H
#define _KALLOC_TAG_H

#include <linux/bits.h>

#include "../pages/chunk.h"
#include "keys.h"

#define TAG_BYTES	4
#define BLOCK_ALIGN	8
#define BLOCK_MIN	16

#define TAG_FREE	1U
#define TAG_PREV_FREE	2U	/* The block before is free, so it has a footer. */
#define TAG_DEAD	4U	/* It is neither in use nor to be used again. */
#define TAG_PENDING	((u32)BIT(23))	/* Its free is put off; for policies with no state byte. */
#define TAG_FLAGS	(7U | TAG_PENDING)

static_assert(TAG_PENDING > CHUNK_MAX);

struct kalloc_block {
	struct kalloc_chunk *chunk;
	void *p;
	u32 tag;
};

static __always_inline u32 tag_size(u32 tag)
{
	return tag & ~TAG_FLAGS;
}

/* The frame at @p belongs to the caller's arena. */
static __always_inline u32 *tag_word(const void *p)
{
	return unlikely(starts_frame(p)) ? &kalloc_frame_of(p)->tag : (u32 *)p - 1;
}

static __always_inline u32 tag_decode(const struct kalloc_chunk *chunk, const void *p, u32 word)
{
	return (word - (u32)(unsigned long)p - chunk->salt) * kalloc_keys.tag_out;
}

/* A neighbour changes TAG_PREV_FREE under the lock while the block's user reads the tag without. */
static __always_inline u32 tag_read(const struct kalloc_chunk *chunk, const void *p)
{
	return tag_decode(chunk, p, READ_ONCE(*tag_word(p)));
}

static __always_inline void tag_write(const struct kalloc_chunk *chunk, void *p, u32 tag)
{
	WRITE_ONCE(*tag_word(p), tag * kalloc_keys.tag_in + chunk->salt + (u32)(unsigned long)p);
}

/* The encoding is linear, so a flag can be set or cleared without decoding. */
static __always_inline void tag_adjust(void *p, int delta)
{
	u32 *word = tag_word(p);

	WRITE_ONCE(*word, *word + delta * kalloc_keys.tag_in);
}

/* The same, for a tag whose TAG_PENDING may be changing without the lock. */
static inline void tag_adjust_atomic(void *p, int delta)
{
	atomic_add(delta * kalloc_keys.tag_in, (atomic_t *)tag_word(p));
}

static __always_inline struct kalloc_block block_at(struct kalloc_chunk *chunk, void *p)
{
	return (struct kalloc_block){ .chunk = chunk, .p = p, .tag = tag_read(chunk, p) };
}

static __always_inline u32 block_size(struct kalloc_block block)
{
	return tag_size(block.tag);
}

static __always_inline void *block_end(struct kalloc_block block)
{
	return block.p + block_size(block);
}

static __always_inline u32 block_ref(struct kalloc_block block)
{
	return chunk_ref(block.chunk, block.p);
}

/* Whether the size is above zero and ends inside the chunk. Not for a p past chunk->end. */
static __always_inline bool block_fits_chunk(struct kalloc_block block)
{
	return likely(block_size(block) - 1UL < READ_ONCE(block.chunk->end) - block.p);
}

#endif /* _KALLOC_TAG_H */
