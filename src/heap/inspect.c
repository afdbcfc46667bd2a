// SPDX-License-Identifier: GPL-2.0
/* What one block is, and which rule of the heap it breaks. */
#include "freelist.h"
#include "walk.h"

/* Describe a block by its tag alone. */
void kalloc_describe(const struct kalloc_pool *pool, struct kalloc_block block,
		     struct kalloc_info *info)
{
	*info = (struct kalloc_info){ .payload = block.p };
	if (block.tag & TAG_FREE) {
		info->kind = KALLOC_FREE;
		info->free_bytes = block_size(block);
	} else if (block.tag & TAG_DEAD) {
		info->kind = KALLOC_DEAD;
	} else {
		info->kind = KALLOC_USED;
		info->usable = block_size(block) - pool->overhead;
		info->slots = 1;
		info->taken = 1;
	}
}

/* What is wrong with the links of a free block that belongs on @list, or NULL. */
const char *kalloc_check_links(struct kalloc_heap *heap, u32 list, struct kalloc_block block)
{
	const struct kalloc_links *links = block.p;
	u32 next = link_code(heap, links->next), prev = link_code(heap, links->prev);
	u32 ref = block_ref(block);

	if (heap->relisting)
		return NULL;
	if (next && !links_after(heap, ref, next))
		return "its next link leads to no block that links back";
	if (prev ? !links_before(heap, ref, prev) : heap->lists.head[list] != ref)
		return "its prev link leads to no block that links back, nor to its list's head";
	return NULL;
}

/* The rules that every block of a boundary-tag heap keeps, whatever its index. */
const char *kalloc_heap_inspect(struct kalloc_heap *heap, struct kalloc_block block,
				struct kalloc_info *info)
{
	struct kalloc_block next = block_after(heap, block);
	const struct kalloc_pool *pool = heap->pool;

	kalloc_describe(pool, block, info);
	if (block.tag & TAG_DEAD)
		return "it was given up after its tag was overwritten";
	if (block_size(block) < pool->min_block || !IS_ALIGNED(block_size(block), pool->align))
		return "its size is too small or not aligned";
	/* A next tag that makes no sense is the next block's fault. */
	if ((block_is_edge(heap, next) || block_sane(heap, next)) &&
	    !(next.tag & TAG_PREV_FREE) != !(block.tag & TAG_FREE))
		return "the next tag is wrong about whether it is free";
	if (block.tag & TAG_FREE && !footer_agrees(heap, block))
		return "its footer differs from its tag";
	return NULL;
}

/* The free block that a footer before @p leads back to. Its p is NULL if there is none. */
struct kalloc_block kalloc_free_block_before(struct kalloc_heap *heap, struct kalloc_chunk *chunk,
					     void *p)
{
	u32 footer = footer_read(heap, chunk, p);
	struct kalloc_block block = { chunk, p - tag_size(footer) };

	if (footer & TAG_FREE && block.p < p && heap_owns(heap, chunk, block.p))
		block = heap_block(heap, chunk, block.p);
	return block.tag & TAG_FREE && (block.tag & ~TAG_PREV_FREE) == footer ?
		       block : (struct kalloc_block){};
}
