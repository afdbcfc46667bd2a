/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Chains: the singly linked stacks of ready blocks in runs and caches.
 *
 * A block on a chain starts with a link, the next one's address times a secret, and
 * a seal, that address plus twice its own. The seal proves the link before it is
 * followed: without the secret, the only link that can be sealed is one to NULL. It also
 * marks the block as free, whichever chain or CPU has it. Every allocation clears it.
 */
#ifndef _KALLOC_CHAIN_H
#define _KALLOC_CHAIN_H

#include <linux/compiler.h>

#include "keys.h"

struct kalloc_node {
	u64 link, seal;
};

/* Every chain ends here. It is not sealed, so one test finds both the end and damage. */
extern const struct kalloc_node kalloc_chain_end;
#define CHAIN_END	((void *)&kalloc_chain_end)

static __always_inline u64 link_to(const void *next)
{
	return (unsigned long)next * kalloc_keys.chain_in;
}

/* Twice, or a block that holds NULL and its own address would pass for a free one. */
static __always_inline u64 seal_for(const void *p, u64 next)
{
	return next + 2ULL * (unsigned long)p;
}

static __always_inline u64 node_decode(const struct kalloc_node *node)
{
	return node->link * kalloc_keys.chain_out;
}

/* Not to be followed unless chain_holds(). */
static __always_inline void *node_next(const void *p)
{
	return (void *)(unsigned long)node_decode(p);
}

static __always_inline void node_link(struct kalloc_node *node, const void *next)
{
	node->seal = seal_for(node, (unsigned long)next);
	node->link = link_to(next);
}

/* Mark a block as free, whatever its first word is. */
static __always_inline void node_seal(struct kalloc_node *node)
{
	node->seal = seal_for(node, node_decode(node));
}

static __always_inline void node_unlink(struct kalloc_node *node)
{
	node->link = 0;
	node->seal = 0;
}

static __always_inline bool chain_holds(const void *p)
{
	return ((const struct kalloc_node *)p)->seal == seal_for(p, node_decode(p));
}

/* The same for a walk, which may meet the block while its owner is writing to it. */
static inline bool chain_seems_to_hold(const void *p)
{
	return data_race(chain_holds(p)); /* either answer will do then */
}

static __always_inline void chain_push(void **head, void *p)
{
	node_link(p, *head);
	*head = p;
}

/* False if the chain is empty or its first block has been overwritten. */
static __always_inline bool chain_pop(void **head, void **p)
{
	void *node = *head;

	if (unlikely(!chain_holds(node)))
		return false;
	*head = node_next(node);
	node_unlink(node);
	*p = node;
	return true;
}

#endif /* _KALLOC_CHAIN_H */
