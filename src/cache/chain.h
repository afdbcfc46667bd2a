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
 * @state_at: the offset of this block's state in its frame or, from FRAME_BYTES on, among
 *	that frame's states in the page map
 */
struct kalloc_link {
	unsigned long next;
	u32 sum, state_at;
};

static_assert(sizeof(struct kalloc_link) <= CLASS_MIN);

static __always_inline u32 link_sum(struct kalloc_link link)
{
	return (link.next * kalloc_keys.sum[0] + link.sum * kalloc_keys.sum[1] +
		link.state_at * kalloc_keys.sum[2]) >> 32;
}

static __always_inline void chain_push(struct kalloc_chain *chain, struct kalloc_entry entry)
{
	unsigned long state = (unsigned long)entry.state;
	struct kalloc_link link = {
		.next = (unsigned long)chain->first ^ kalloc_keys.mask,
		.sum = chain->sum,
		.state_at = (state ^ (unsigned long)entry.p) < FRAME_BYTES ?
			    state % FRAME_BYTES : FRAME_BYTES + state % FRAME_STATES,
	};

	chain->first = entry.p;
	chain->sum = link_sum(link);
	chain->count++;
	*(struct kalloc_link *)entry.p = link;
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
	if (likely(link.state_at < FRAME_BYTES))
		return (struct kalloc_entry){ p, frame_start(p) + link.state_at };
	return (struct kalloc_entry){ p, pagemap_frame(p)->states + link.state_at - FRAME_BYTES };
}

/* Take off the first block, whose link has passed chain_peek(). */
static __always_inline void chain_advance(struct kalloc_chain *chain, struct kalloc_link link)
{
	chain->first = (void *)(link.next ^ kalloc_keys.mask);
	chain->sum = link.sum;
	chain->count--;
}

#endif /* _KALLOC_CHAIN_H */
