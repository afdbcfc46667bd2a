/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fast paths: a block straight from, or straight to, this CPU's cache. They
 * check the pointer, its tag and its seal, but report nothing: whatever is
 * unusual, or wrong, is left to the general paths in alloc.c and realloc.c.
 * paths.c turns them on only where there is no guard, tracing or injection.
 *
 * The rarer cases are functions of their own so that the common ones need no
 * stack frame.
 */
#ifndef _KALLOC_FAST_H
#define _KALLOC_FAST_H

#include "alloc.h"

static __always_inline size_t fast_bound(const size_t *bound)
{
	/* Either value will do while it changes, and READ_ONCE() would cost an instruction. */
	return data_race(*bound);
}

/*
 * An entry point passes OWN_CALLER to the helpers that it inlines. The return address
 * is then loaded only on the branches that use it.
 */
#define OWN_CALLER	0

static __always_inline unsigned long caller_ip(unsigned long caller)
{
	return __builtin_constant_p(caller) ? _RET_IP_ : caller;
}

enum sighting { IN_CLASS, ABOVE_CLASSES, DOUBTFUL };

/*
 * What the caller's pointer @p is, short of checking its seal. In a class of 0, it is
 * doubtful after all. Needs preemption off.
 */
static __always_inline enum sighting sight(void *p, struct kalloc_chunk **chunk,
					   unsigned long *class)
{
	struct kalloc_leaf *leaf;
	u32 tag;

	if (!pagemap_find(p, &leaf))
		return DOUBTFUL;
	*chunk = leaf_chunk(leaf, p);
	*class = leaf_label(leaf, p);
	if (likely(*class))
		return likely(class_has_slot(*class, p)) ? IN_CLASS : DOUBTFUL;
	if (unlikely((unsigned long)p < (*chunk)->shortcut.floor))
		return DOUBTFUL;
	tag = tag_decode(tag_load(p), (*chunk)->shortcut.salt);
	if (unlikely(tag >= (*chunk)->shortcut.tag_bound))
		return ABOVE_CLASSES;
	*class = ENTRY_OF(kalloc_classes.of_tag, tag);
	return IN_CLASS;
}

/* The usable size of a heap block that has no class, by its tag alone; 0 if it is not live. */
static __always_inline u32 classless_size(struct kalloc_chunk *chunk, void *p)
{
	struct kalloc_block block = block_at(chunk, p);

	if (unlikely(block.tag & (TAG_FREE | TAG_DEAD)) || !block_sane(block) ||
	    unlikely(chain_holds(p)))
		return 0;
	return tag_size(block.tag) - chunk->pool->overhead;
}

void kalloc_free_sized(struct kalloc_arena *arena, void *p, u32 usable, unsigned long caller);

#endif /* _KALLOC_FAST_H */
