/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Doubly linked lists through the payloads of free blocks. Links are refs,
 * encoded with a secret. None is followed before it is proved to lie in the
 * heap. None is written through before the block there has linked back and its
 * tag says that it is free, since a caller may put back links that were right once.
 */
#ifndef _KALLOC_FREELIST_H
#define _KALLOC_FREELIST_H

#include <linux/bitops.h>

#include "heap.h"

struct kalloc_links {
	u32 next, prev;
};

static __always_inline void lists_mark(struct kalloc_bitmap *map, u32 list)
{
	map->lists[list >> GROUP_SHIFT] |= 1U << (list % GROUP_LISTS);
	map->groups |= 1U << (list >> GROUP_SHIFT);
}

static __always_inline void lists_unmark(struct kalloc_bitmap *map, u32 list)
{
	map->lists[list >> GROUP_SHIFT] &= ~(1U << (list % GROUP_LISTS));
	if (!map->lists[list >> GROUP_SHIFT])
		map->groups &= ~(1U << (list >> GROUP_SHIFT));
}

/* The first marked list above @list, or NR_LISTS. */
static __always_inline u32 lists_above(const struct kalloc_bitmap *map, u32 list)
{
	u32 group = list >> GROUP_SHIFT;
	u32 bits = map->lists[group] & (~1U << (list % GROUP_LISTS));

	if (!bits) {
		bits = map->groups & (~1U << group);
		if (!bits)
			return NR_LISTS;
		group = __ffs(bits);
		bits = map->lists[group];
	}
	return (group << GROUP_SHIFT) + __ffs(bits);
}

/* The last marked list, or 0. Without the lock this is an estimate. */
static inline u32 lists_last(const struct kalloc_bitmap *map)
{
	u32 group = __fls(data_race(map->groups) | 1); /* see above */

	return (group << GROUP_SHIFT) + __fls(data_race(map->lists[group]) | 1); /* likewise */
}

/* Whether @list or one above it is marked. Without the lock this is an estimate too. */
static __always_inline bool lists_reach(const struct kalloc_bitmap *map, u32 list)
{
	u32 group = list >> GROUP_SHIFT, groups = data_race(map->groups) >> group; /* see above */

	if (groups != 1)
		return groups;
	return data_race(map->lists[group]) >> list % GROUP_LISTS; /* likewise */
}

/* A free block that is too small for links is filed nowhere. It waits for a neighbour. */
static __always_inline bool block_has_links(const struct kalloc_heap *heap,
					    struct kalloc_block block)
{
	return likely(block_size(block) >=
		      heap->pool->header + sizeof(struct kalloc_links) + TAG_BYTES);
}

/* With its top bit set, a key makes zeroed memory an impossible link. */
static inline u32 next_link_key(u32 key)
{
	return (key + kalloc_keys.tag_in) | BIT(31);
}

/* Encodes a ref, and decodes a link. */
static __always_inline u32 link_code(const struct kalloc_heap *heap, u32 value)
{
	return value ^ heap->link_key;
}

/* For a ref that is known to be good, such as a list's head. */
static __always_inline struct kalloc_chunk *chunk_of_ref(const struct kalloc_heap *heap, u32 ref)
{
	return rcu_dereference_raw(heap->pool->chunks.table)->row[ref >> ROW_SHIFT];
}

static __always_inline void *address_of_ref(const struct kalloc_heap *heap, u32 ref)
{
	return chunk_at(chunk_of_ref(heap, ref), ref);
}

/* For a ref that a caller may have overwritten: the links of the free block there, or NULL. */
static __always_inline struct kalloc_links *links_if_free(const struct kalloc_heap *heap, u32 ref)
{
	struct kalloc_chunk *chunk = chunks_find(&heap->pool->chunks, ref);
	struct kalloc_block block;

	if (unlikely(!chunk || chunk_owner(chunk, chunk_at(chunk, ref)) != heap->id))
		return NULL;
	block = block_at(chunk, chunk_at(chunk, ref));
	return likely(block.tag & TAG_FREE) && block_fits_chunk(block) ? block.p : NULL;
}

/* The links of the block at @next, or NULL unless it links back to @ref. */
static __always_inline struct kalloc_links *links_after(const struct kalloc_heap *heap, u32 ref,
							u32 next)
{
	struct kalloc_links *links = links_if_free(heap, next);

	return likely(links && links->prev == link_code(heap, ref)) ? links : NULL;
}

static __always_inline struct kalloc_links *links_before(const struct kalloc_heap *heap, u32 ref,
							 u32 prev)
{
	struct kalloc_links *links = links_if_free(heap, prev);

	return likely(links && links->next == link_code(heap, ref)) ? links : NULL;
}

/* Put @block on @list between @prev and @next, which are neighbours there, or 0. */
static __always_inline void freelist_insert(struct kalloc_heap *heap, u32 list,
					    struct kalloc_block block, u32 prev, u32 next)
{
	struct kalloc_links *links = block.p;
	u32 ref = block_ref(block);

	links->next = link_code(heap, next);
	links->prev = link_code(heap, prev);
	if (prev)
		((struct kalloc_links *)address_of_ref(heap, prev))->next = link_code(heap, ref);
	else
		heap->lists.head[list] = ref;
	if (next)
		((struct kalloc_links *)address_of_ref(heap, next))->prev = link_code(heap, ref);
	else if (!prev)
		lists_mark(&heap->lists.nonempty, list);
}

static __always_inline void freelist_push(struct kalloc_heap *heap, u32 list,
					  struct kalloc_block block)
{
	u32 head = heap->lists.head[list];

	if (head && unlikely(!links_if_free(heap, head))) {
		kalloc_heap_damaged(heap, "overwritten tag of a free block", block.p);
		head = heap->lists.head[list];
	}
	freelist_insert(heap, list, block, 0, head);
}

/* Take @block off @list. False, with nothing changed, if its links are no good. */
static __always_inline bool freelist_unlink(struct kalloc_heap *heap, u32 list,
					    struct kalloc_block block)
{
	const struct kalloc_links links = *(struct kalloc_links *)block.p;
	u32 next = link_code(heap, links.next), prev = link_code(heap, links.prev);
	struct kalloc_links *after = NULL, *before;
	u32 ref = block_ref(block);

	if (next) {
		after = links_after(heap, ref, next);
		if (!after)
			return false;
	}
	if (heap->lists.head[list] == ref) {
		if (unlikely(prev))
			return false;
		heap->lists.head[list] = next;
		if (!next)
			lists_unmark(&heap->lists.nonempty, list);
	} else {
		before = links_before(heap, ref, prev);
		if (!before)
			return false;
		before->next = links.next;
	}
	if (next)
		after->prev = links.prev;
	return true;
}

/*
 * This always leaves @block off the lists, if need be by dropping them. Its links
 * are wiped, or they could vouch for an overwritten one that leads here.
 */
static __always_inline void freelist_remove(struct kalloc_heap *heap, u32 list,
					    struct kalloc_block block)
{
	/* While the lists are being filled again, a block with void links is simply on none. */
	if (unlikely(!freelist_unlink(heap, list, block)) &&
	    (!heap->relisting || heap->lists.head[list] == block_ref(block)))
		kalloc_heap_damaged(heap, "overwritten link in a free block", block.p);
	*(struct kalloc_links *)block.p = (struct kalloc_links){};
}

/* Load the listed block at @ref. False at the end of a list, and on damage. */
static __always_inline bool freelist_load(struct kalloc_heap *heap, u32 ref,
					  struct kalloc_block *block)
{
	if (!ref)
		return false;
	*block = heap_block(heap, chunk_of_ref(heap, ref), address_of_ref(heap, ref));
	if (block_is_free(heap, *block))
		return true;
	kalloc_heap_damaged(heap, "overwritten tag of a free block", block->p);
	return false;
}

/* The ref after @block's on its list. 0 at the end, and on damage. */
static inline u32 freelist_next(struct kalloc_heap *heap, struct kalloc_block block)
{
	u32 next = link_code(heap, ((struct kalloc_links *)block.p)->next);

	if (!next || links_after(heap, block_ref(block), next))
		return next;
	kalloc_heap_damaged(heap, "overwritten link in a free block", block.p);
	return 0;
}

#define for_each_listed(block, ref, heap, list)					\
	for (ref = (heap)->lists.head[list]; freelist_load(heap, ref, &(block));	\
	     ref = freelist_next(heap, block))

const char *kalloc_check_links(struct kalloc_heap *heap, u32 list, struct kalloc_block block);

#endif /* _KALLOC_FREELIST_H */
