/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Cached blocks of one size are chained through their own first bytes, so a chain
 * can be any length at no cost in memory.
 *
 * A caller can overwrite a block that it has freed, even with a link that was once
 * right. So whatever leads to a link also has that link's checksum, and the chain's
 * start is out of every caller's reach. No link is followed before it is checked.
 *
 *   chain: | first, proof | --> | next, proof | --> | next, proof | --> NULL
 *
 * A proof is about the block that the pointer beside it leads to. Its low half is the
 * checksum of that block's link. Its high half is the distance from the block to its
 * state. A state in the page map may be too far away for that, and then the high half
 * is its index among the frame's states. An empty chain has a proof of 0.
 */
#ifndef _KALLOC_CHAIN_H
#define _KALLOC_CHAIN_H

#include <linux/math64.h>

#include "../slab/state.h"

/**
 * struct kalloc_chain - cached blocks of one size
 * @first: the block that was freed last
 * @proof: for that block
 * @count: how many there are
 * @size: the usable size of each
 */
struct kalloc_chain {
	void *first;
	u64 proof;
	u32 count, size;
};

/* The start of a cached block. Both words are masked, so a new owner finds no address there. */
struct kalloc_link {
	u64 next, proof;
};

static_assert(sizeof(struct kalloc_link) <= CLASS_MIN);

/* The masks make both factors random, so a change to either one changes the product at random. */
static __always_inline u32 link_sum(struct kalloc_link link)
{
#ifdef CONFIG_X86_64
	/* User-Mode Linux has this multiplication too, but does not let math64.h use it. */
	u64 high = (__uint128_t)link.next * link.proof >> 64;

	return (u32)link.next * (u32)link.proof ^ high;
#else
	return link.next * link.proof ^ mul_u64_u64_shr(link.next, link.proof, 64);
#endif
}

static __always_inline long chain_bytes(const struct kalloc_chain *chain)
{
	return (long)chain->count * chain->size;
}

static inline void chain_forget(struct kalloc_chain *chain)
{
	*chain = (struct kalloc_chain){ .size = chain->size };
}

/* No state lies within its own block, so an index cannot be taken for a distance. */
static __always_inline bool state_is_near(const struct kalloc_chain *chain)
{
	return likely((u64)((s64)chain->proof >> 32) >= FRAME_STATES);
}

/* The first block of a chain that is not empty, and its state. Preemption is off. */
static __always_inline struct kalloc_entry chain_first(const struct kalloc_chain *chain)
{
	struct kalloc_entry entry = { chain->first, (s64)chain->proof >> 32 };

	if (state_is_near(chain))
		return entry;
	return make_entry(entry.p, kalloc_frame_of(entry.p)->states + entry.state_at);
}

/* The words are written one by one, since a load that spans two stores has to wait for both. */
static __always_inline void chain_push(struct kalloc_chain *chain, struct kalloc_entry entry)
{
	struct kalloc_link link = { (unsigned long)chain->first ^ kalloc_keys.mask[0],
				    chain->proof ^ kalloc_keys.mask[1] };
	struct kalloc_link *first = entry.p;
	long state_at = entry.state_at;

	if (unlikely(state_at != (s32)state_at)) {
		/* This keeps the rare case a branch, which costs less than a conditional move. */
		barrier();
		state_at = (unsigned long)entry_state(entry) % FRAME_STATES;
	}
	WRITE_ONCE(first->next, link.next);
	WRITE_ONCE(first->proof, link.proof);
	WRITE_ONCE(chain->first, first);
	WRITE_ONCE(chain->proof, (u64)state_at << 32 | link_sum(link));
	chain->count++;
}

/* Read the first link of a chain that is not empty. False if it is overwritten. */
static __always_inline bool chain_peek(const struct kalloc_chain *chain, struct kalloc_link *link)
{
	const struct kalloc_link *first = chain->first;

	link->next = READ_ONCE(first->next);
	link->proof = READ_ONCE(first->proof);
	return likely(link_sum(*link) == (u32)chain->proof);
}

/* Take off the first block, whose link has passed chain_peek(). */
static __always_inline void chain_advance(struct kalloc_chain *chain, struct kalloc_link link)
{
	chain->first = (void *)(unsigned long)(link.next ^ kalloc_keys.mask[0]);
	chain->proof = link.proof ^ kalloc_keys.mask[1];
	chain->count--;
}

#endif /* _KALLOC_CHAIN_H */
