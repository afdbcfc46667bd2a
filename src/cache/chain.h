/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Cached blocks of one class are chained through their own first bytes, so a chain
 * can be any length at no cost in memory.
 *
 * A caller can overwrite a block that it has freed, even with a link that was once
 * right. So whatever leads to a link also has that link's checksum, and the chain's
 * start is out of every caller's reach. No link is followed before it is checked.
 *
 *   chain: | first, sum | --> | next, sum, state_at | --> | next, sum, state_at | --> NULL
 */
#ifndef _KALLOC_CHAIN_H
#define _KALLOC_CHAIN_H

#include "../slab/state.h"

struct kalloc_chain {
	void *first;
	u32 sum, count;
};

/**
 * struct kalloc_link - the start of a cached block
 * @next: the next block, masked so that a new owner finds no address in its block
 * @sum: of the next block's link
 * @state_at: the distance from this block to its state. A state in the page map may be too
 *	far away for that, and then this is its index among the frame's states.
 */
struct kalloc_link {
	unsigned long next;
	u32 sum;
	s32 state_at;
};

static_assert(sizeof(struct kalloc_link) <= CLASS_MIN);

static __always_inline u32 link_sum(struct kalloc_link link)
{
	return (link.next * kalloc_keys.sum[0] + link.sum * kalloc_keys.sum[1] +
		(s64)link.state_at * kalloc_keys.sum[2]) >> 32;
}

/* No state lies within its own block, so an index cannot be taken for a distance. */
static __always_inline bool state_is_near(struct kalloc_link link)
{
	return likely((u32)link.state_at >= FRAME_STATES);
}

/* The fields are written one by one, since a load that spans two stores has to wait for both. */
static __always_inline void chain_push(struct kalloc_chain *chain, struct kalloc_entry entry)
{
	struct kalloc_link link = { (unsigned long)chain->first ^ kalloc_keys.mask, chain->sum };
	struct kalloc_link *first = entry.p;

	link.state_at = entry.state - (u8 *)entry.p;
	if (unlikely(link.state_at != entry.state - (u8 *)entry.p))
		link.state_at = (unsigned long)entry.state % FRAME_STATES;
	WRITE_ONCE(first->next, link.next);
	WRITE_ONCE(first->sum, link.sum);
	WRITE_ONCE(first->state_at, link.state_at);
	WRITE_ONCE(chain->first, first);
	WRITE_ONCE(chain->sum, link_sum(link));
	chain->count++;
}

/* Read the first link of a chain that is not empty. False if it is overwritten. */
static __always_inline bool chain_peek(const struct kalloc_chain *chain, struct kalloc_link *link)
{
	const struct kalloc_link *first = chain->first;

	link->next = READ_ONCE(first->next);
	link->sum = READ_ONCE(first->sum);
	link->state_at = READ_ONCE(first->state_at);
	return likely(link_sum(*link) == chain->sum);
}

/* The block @p, whose link has passed chain_peek(), and its state. Preemption is off. */
static __always_inline struct kalloc_entry link_entry(void *p, struct kalloc_link link)
{
	u8 *base = state_is_near(link) ? p : pagemap_frame(p)->states;

	return (struct kalloc_entry){ p, base + link.state_at };
}

/* Take off the first block, whose link has passed chain_peek(). */
static __always_inline void chain_advance(struct kalloc_chain *chain, struct kalloc_link link)
{
	chain->first = (void *)(link.next ^ kalloc_keys.mask);
	WRITE_ONCE(chain->sum, link.sum);
	chain->count--;
}

#endif /* _KALLOC_CHAIN_H */
