/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Doubly linked lists through the payloads of free blocks. Links are refs,
 * encoded with a secret. None is followed before it is proved to lie in the
 * pool, and none is written through before the block there has linked back.
 */
#ifndef _KALLOC_FREELIST_H
#define _KALLOC_FREELIST_H

#include <linux/bitops.h>

#include "pool.h"

struct kalloc_links {
	u32 next, prev;
};

void kalloc_unlist_chunk(struct kalloc_pool *pool, struct kalloc_chunk *chunk,
			 u32 (*list_of)(const struct kalloc_pool *, struct kalloc_block));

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

/* The last marked list, or 0. */
static inline u32 lists_last(const struct kalloc_bitmap *map)
{
	u32 group;

	if (!map->groups)
		return 0;
	group = __fls(map->groups);
	return (group << GROUP_SHIFT) + __fls(map->lists[group]);
}

/* Encodes a ref, and decodes a link. */
static __always_inline u32 link_code(u32 value)
{
	return value ^ kalloc_keys.link;
}

static __always_inline struct kalloc_links *links_at(struct kalloc_pool *pool, u32 ref)
{
	return table_at(&pool->table, ref);
}

static __always_inline struct kalloc_block block_numbered(struct kalloc_pool *pool, u32 ref)
{
	return block_at(table_chunk(&pool->table, ref), table_at(&pool->table, ref));
}

/* The links of the block at @next, if it is in the pool and links back to @ref. */
static __always_inline bool next_links_back(struct kalloc_pool *pool, u32 next, u32 ref,
					    struct kalloc_links **links)
{
	if (!table_holds(&pool->table, next))
		return false;
	*links = links_at(pool, next);
	return likely((*links)->prev == link_code(ref));
}

static __always_inline bool prev_links_back(struct kalloc_pool *pool, u32 prev, u32 ref,
					    struct kalloc_links **links)
{
	if (!table_holds(&pool->table, prev))
		return false;
	*links = links_at(pool, prev);
	return likely((*links)->next == link_code(ref));
}

/* While the lists are being rebuilt, the blocks not yet reached are left off them. */
static __always_inline bool freelist_covers(const struct kalloc_pool *pool, u32 ref)
{
	return likely(ref < pool->listed);
}

/* Put @block on @list between @prev and @next, which are neighbours there, or 0. */
static __always_inline void freelist_insert(struct kalloc_pool *pool, u32 list,
					    struct kalloc_block block, u32 prev, u32 next)
{
	struct kalloc_links *links = block.p;
	u32 ref = block_ref(block);

	links->next = link_code(next);
	links->prev = link_code(prev);
	if (prev)
		links_at(pool, prev)->next = link_code(ref);
	else
		pool->lists.head[list] = ref;
	if (next)
		links_at(pool, next)->prev = link_code(ref);
	else if (!prev)
		lists_mark(&pool->lists.nonempty, list);
}

static __always_inline void freelist_push(struct kalloc_pool *pool, u32 list,
					  struct kalloc_block block)
{
	if (freelist_covers(pool, block_ref(block)))
		freelist_insert(pool, list, block, 0, pool->lists.head[list]);
}

/* Take the listed @block off @list. False, with nothing changed, if a link is overwritten. */
static __always_inline bool freelist_unlink(struct kalloc_pool *pool, u32 list,
					    struct kalloc_block block)
{
	const struct kalloc_links links = *(struct kalloc_links *)block.p;
	u32 ref = block_ref(block), next = link_code(links.next), prev = link_code(links.prev);
	struct kalloc_links *after = NULL, *before;

	if (next && !next_links_back(pool, next, ref, &after))
		return false;
	if (prev) {
		if (!prev_links_back(pool, prev, ref, &before))
			return false;
		before->next = links.next;
	} else {
		if (unlikely(pool->lists.head[list] != ref))
			return false;
		pool->lists.head[list] = next;
		if (!next)
			lists_unmark(&pool->lists.nonempty, list);
	}
	if (next)
		after->prev = links.prev;
	return true;
}

/*
 * Always leaves @block off the lists, if need be by giving them up. Its links are
 * wiped, or they could vouch for an overwritten one that leads here.
 */
static __always_inline void freelist_remove(struct kalloc_pool *pool, u32 list,
					    struct kalloc_block block)
{
	if (freelist_covers(pool, block_ref(block)) &&
	    unlikely(!freelist_unlink(pool, list, block)))
		pool_distrust_lists(pool, "overwritten link in a free block", block.p);
	*(struct kalloc_links *)block.p = (struct kalloc_links){};
}

/* Load the listed block at @ref. False at the end of a list, and on damage. */
static __always_inline bool freelist_load(struct kalloc_pool *pool, u32 ref,
					  struct kalloc_block *block)
{
	if (!ref)
		return false;
	*block = block_numbered(pool, ref);
	if (block_is_free(*block))
		return true;
	kalloc_pool_damaged(pool, "overwritten tag of a free block", block->p);
	return false;
}

/* The ref after @block's on its list. 0 at the end, and on damage. */
static inline u32 freelist_next(struct kalloc_pool *pool, struct kalloc_block block)
{
	u32 next = link_code(((struct kalloc_links *)block.p)->next);
	struct kalloc_links *after;

	if (!next || next_links_back(pool, next, block_ref(block), &after))
		return next;
	kalloc_pool_damaged(pool, "overwritten link in a free block", block.p);
	return 0;
}

#define for_each_listed(block, ref, pool, list)					\
	for (ref = (pool)->lists.head[list]; freelist_load(pool, ref, &(block));	\
	     ref = freelist_next(pool, block))

/* For the checker: what is wrong with a free block that belongs on @list, or NULL. */
static inline const char *freelist_check(struct kalloc_pool *pool, u32 list,
					 struct kalloc_block block)
{
	struct kalloc_links *links = block.p;
	u32 ref = block_ref(block), next = link_code(links->next), prev = link_code(links->prev);

	if (!freelist_covers(pool, ref))
		return NULL;
	if (next && !next_links_back(pool, next, ref, &links))
		return "its next link leads to no block that links back";
	if (prev ? !prev_links_back(pool, prev, ref, &links) : pool->lists.head[list] != ref)
		return "its prev link leads to no block that links back, nor to its list's head";
	return NULL;
}

#endif /* _KALLOC_FREELIST_H */
