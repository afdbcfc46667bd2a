/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Chains: the singly linked stacks of ready blocks in runs and caches.
 *
 * A chain knows a block by its handle, the address plus a secret. A block on a
 * chain starts with the next one's handle and a seal, the sum of both handles.
 * The seal proves the link before it is followed, and it marks the block as
 * free, whichever chain or CPU has it. Every allocation clears it.
 */
#ifndef _KALLOC_CHAIN_H
#define _KALLOC_CHAIN_H

#include <linux/compiler.h>

#include "keys.h"

struct kalloc_node {
	u64 next, seal;
};

/* Every chain ends here. It is not sealed, so one test finds both the end and damage. */
extern const struct kalloc_node kalloc_chain_end;

static __always_inline u64 chain_handle(const void *p)
{
	return (unsigned long)p + kalloc_keys.chain;
}

static __always_inline struct kalloc_node *chain_node(u64 handle)
{
	return (void *)(unsigned long)(handle - kalloc_keys.chain);
}

static __always_inline u64 chain_empty(void)
{
	return chain_handle(&kalloc_chain_end);
}

static __always_inline bool node_sealed(const struct kalloc_node *node, u64 handle)
{
	return node->next + handle == node->seal;
}

static __always_inline void node_link(struct kalloc_node *node, u64 handle, u64 next)
{
	node->next = next;
	node->seal = next + handle;
}

static __always_inline void node_unlink(struct kalloc_node *node)
{
	node->next = 0;
	node->seal = 0;
}

static __always_inline bool chain_holds(const void *p)
{
	return node_sealed(p, chain_handle(p));
}

/* The same for a walk, which may meet the block while its owner is writing to it. */
static inline bool chain_seems_to_hold(const void *p)
{
	return data_race(chain_holds(p)); /* either answer will do then */
}

static __always_inline void chain_push(u64 *head, void *p)
{
	u64 handle = chain_handle(p);

	node_link(p, handle, *head);
	*head = handle;
}

/* False if the chain is empty or its first block has been overwritten. */
static __always_inline bool chain_pop(u64 *head, void **p)
{
	struct kalloc_node *node = chain_node(*head);

	if (unlikely(!node_sealed(node, *head)))
		return false;
	*head = node->next;
	node_unlink(node);
	*p = node;
	return true;
}

#endif /* _KALLOC_CHAIN_H */
