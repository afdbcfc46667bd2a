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

/* A bulk call moves no more blocks than this with preemption off. */
#define BULK_STEP	512

/* The tag at @p as it would be in an arena of the default alignment. */
static __always_inline u32 shortcut_tag(const struct kalloc_chunk *chunk, const void *p)
{
	return tag_decode(tag_load(p), chunk->shortcut.salt);
}

enum sighting { IN_CLASS, ABOVE_CLASSES, DOUBTFUL };

/*
 * What the caller's pointer @p is, short of checking its seal. In a class of 0, it is
 * doubtful after all. *@tag is set for a heap block only. Needs preemption off.
 */
static __always_inline enum sighting sight(void *p, struct kalloc_chunk **chunk,
					   unsigned long *class, u32 *tag)
{
	struct kalloc_leaf *leaf;

	if (!pagemap_find(p, &leaf))
		return DOUBTFUL;
	*chunk = leaf_chunk(leaf, p);
	*class = leaf_label(leaf, p);
	if (likely(*class))
		return likely(class_has_slot(*class, p)) ? IN_CLASS : DOUBTFUL;
	if (unlikely((unsigned long)p < (*chunk)->shortcut.floor))
		return DOUBTFUL;
	*tag = shortcut_tag(*chunk, p);
	if (unlikely(*tag >= (*chunk)->shortcut.tag_bound))
		return ABOVE_CLASSES;
	*class = ENTRY_OF(kalloc_classes.of_tag, *tag);
	return IN_CLASS;
}

/* The usable size of a live block with a @tag from sight(). No multiple of 8 if it is not live. */
static __always_inline u32 size_by_tag(u32 tag)
{
	return (tag & ~TAG_PREV_FREE) - BLOCK_ALIGN;
}

/* Whether a heap block that no bin vouches for can be a live one of @size. */
static __always_inline bool seems_live(struct kalloc_chunk *chunk, void *p, u32 size)
{
	return likely(IS_ALIGNED(size, BLOCK_ALIGN) && size >= CLASS_MIN &&
		      size < READ_ONCE(chunk->end) - p && !chain_holds(p));
}

void kalloc_free_sized(struct kalloc_arena *arena, void *p, u32 usable, unsigned long caller);

#endif /* _KALLOC_FAST_H */
