/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tag in front of a block, which every policy uses.
 *
 *          p                                  p + size
 *   +------+---------------------------+------+
 *   | tag  | payload                   | tag  | ...
 *   +------+---------------------------+------+
 *    4 bytes
 *
 * A block is known by its payload's address, a multiple of 8. Its size is the
 * distance to the next block's payload, which leaves three bits for flags. From
 * chunk->first, the sizes lead to chunk->end.
 *
 * A tag is stored multiplied by a secret and offset by its address and a salt.
 * Anything that was not written as this tag decodes to a random number, and
 * seldom to a size that fits in the chunk.
 */
#ifndef _KALLOC_TAG_H
#define _KALLOC_TAG_H

#include "chunk.h"
#include "keys.h"

#define TAG_BYTES	4
#define BLOCK_ALIGN	8
#define BLOCK_MIN	16

#define TAG_FREE	1U
#define TAG_PREV_FREE	2U	/* the block before is free, so it has a footer */
#define TAG_DEAD	4U	/* neither in use nor to be used again */
#define TAG_FLAGS	7U

struct kalloc_block {
	struct kalloc_chunk *chunk;
	void *p;
	u32 tag;
};

static __always_inline u32 tag_size(u32 tag)
{
	return tag & ~TAG_FLAGS;
}

/* A neighbour changes TAG_PREV_FREE under the lock while the owner reads the tag without. */
static __always_inline u32 *tag_word(const void *p)
{
	return (u32 *)p - 1;
}

/* The tag at @p as tag_code() gives it. */
static __always_inline u32 tag_load(const void *p)
{
	return READ_ONCE(*tag_word(p)) - (u32)(unsigned long)p;
}

static __always_inline u32 tag_decode(u32 code, u32 salt)
{
	return (code - salt) * kalloc_keys.tag_out;
}

static __always_inline u32 tag_read(const struct kalloc_chunk *chunk, const void *p)
{
	return tag_decode(tag_load(p), chunk->salt);
}

/* The part of the encoding that is the same wherever in @chunk the tag goes. */
static __always_inline u32 tag_code(const struct kalloc_chunk *chunk, u32 tag)
{
	return tag * kalloc_keys.tag_in + chunk->salt;
}

static __always_inline void tag_store(void *p, u32 code)
{
	WRITE_ONCE(*tag_word(p), code + (u32)(unsigned long)p);
}

static __always_inline void tag_write(const struct kalloc_chunk *chunk, void *p, u32 tag)
{
	tag_store(p, tag_code(chunk, tag));
}

/* The encoding is linear, so a flag can be set or cleared without decoding. */
static __always_inline void tag_adjust(void *p, int delta)
{
	WRITE_ONCE(*tag_word(p), *tag_word(p) + delta * kalloc_keys.tag_in);
}

/* A footer is the size and TAG_FREE again, in the 4 bytes before the next block's tag. */
static __always_inline u32 footer_read(const struct kalloc_chunk *chunk, const void *next)
{
	return tag_read(chunk, next - TAG_BYTES);
}

static __always_inline void footer_write(const struct kalloc_chunk *chunk, void *next, u32 tag)
{
	tag_write(chunk, next - TAG_BYTES, tag);
}

static __always_inline struct kalloc_block block_at(struct kalloc_chunk *chunk, void *p)
{
	return (struct kalloc_block){ .chunk = chunk, .p = p, .tag = tag_read(chunk, p) };
}

static __always_inline void *block_end(struct kalloc_block block)
{
	return block.p + tag_size(block.tag);
}

static __always_inline u32 block_ref(struct kalloc_block block)
{
	return chunk_ref(block.chunk, block.p);
}

/* Whether the size is above zero and ends inside the chunk. Not for a p past chunk->end. */
static __always_inline bool block_sane(struct kalloc_block block)
{
	return likely(tag_size(block.tag) - 1UL < READ_ONCE(block.chunk->end) - block.p);
}

/* One garbled tag in a thousand is sane by chance. The next one then seldom is. */
static inline bool block_borne_out(struct kalloc_block block)
{
	return block_sane(block) && (block_end(block) == READ_ONCE(block.chunk->end) ||
				     block_sane(block_at(block.chunk, block_end(block))));
}

static __always_inline bool block_is_free(struct kalloc_block block)
{
	return block_sane(block) && likely(block.tag & TAG_FREE);
}

/* The tag of the live block at a caller's pointer @p, or 0. Needs no lock. */
static __always_inline u32 tag_if_live(struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block;

	if (p < chunk->first || p >= READ_ONCE(chunk->end) ||
	    !IS_ALIGNED((unsigned long)p, BLOCK_ALIGN))
		return 0;
	block = block_at(chunk, p);
	return block_sane(block) && !(block.tag & (TAG_FREE | TAG_DEAD)) ? block.tag : 0;
}

#endif /* _KALLOC_TAG_H */
