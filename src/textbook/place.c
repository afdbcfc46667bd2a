// SPDX-License-Identifier: GPL-2.0
/*
 * Which part of a free block a request gets. The book takes the front, and so does
 * this, with one exception that "split-front" undoes.
 *
 * Blocks of very different sizes tend to die at different times. If the heap grows by
 * small and large blocks in turn, the small ones end up between the large ones, whose
 * space can then never merge. So once that has gone on for a while, a small block is
 * placed some way beyond the break. The gap is the "nursery", which the next small
 * blocks fill from the back and which large ones pass over:
 *
 *   | large | large |    nursery    | s | s | large | large | large |
 *                                                                   ^ break
 *
 * The first free ends all this, and the nursery is then a free block like any other.
 */
#include "tagged.h"

/* A nursery has this part of what small blocks have made the heap grow by. */
#define NURSERY_SHARE		3

/* It may be left empty, so it is never more than this part of the heap. */
#define NURSERY_HEAP_SHARE	32

/* It is given up after so many requests of which none was small. */
#define NURSERY_PATIENCE	8

static bool is_small(const struct kalloc_tagged *tagged, u32 size)
{
	return size < tagged->mean_size - tagged->mean_size / 4;
}

/* Whether a request of @size should look for another free block than the nursery. */
bool kalloc_avoids_nursery(struct kalloc_heap *heap, u32 size)
{
	const struct kalloc_tagged *tagged = tagged_of(heap);

	return !is_small(tagged, size) && tagged->since_small < NURSERY_PATIENCE;
}

/* How far from the front of @block a small request goes. */
static u32 gap_before_small(struct kalloc_heap *heap, struct kalloc_block block, u32 size)
{
	struct kalloc_tagged *tagged = tagged_of(heap);
	u32 gap = block_size(block) - size;

	if (block.p == tagged->nursery) {
		tagged->small_growth += size;
		return gap >= heap->pool->min_block ? gap : 0;
	}
	if (block.p + size <= block.chunk->brk)
		return 0;

	tagged->small_growth += size;
	gap = min3((size_t)gap, (size_t)tagged->small_growth / NURSERY_SHARE,
		   heap->extent / NURSERY_HEAP_SHARE);
	return gap - gap % size;
}

/**
 * kalloc_place() - make part of a free block a used one, and move the break if need be
 * @heap: the heap
 * @block: the free block
 * @size: of the used block; raised if it gets more
 * @align: of its payload
 *
 * Return: the payload, or NULL if @block turns out to be overwritten.
 */
void *kalloc_place(struct kalloc_heap *heap, struct kalloc_block block, u32 *size, u32 align)
{
	struct kalloc_tagged *tagged = tagged_of(heap);
	bool small = is_small(tagged, *size);
	u32 gap = 0;
	void *at;

	if (small && align == heap->pool->align &&
	    !has_flag(heap, KALLOC_SPLIT_FRONT | KALLOC_NO_SPLIT))
		gap = gap_before_small(heap, block, *size);
	at = fit_start(heap, block, align) + gap;
	tagged->since_small = small ? 0 : min(tagged->since_small + 1, (u32)NURSERY_PATIENCE);
	tagged->mean_size += *size / 8 - tagged->mean_size / 8;
	tagged->last_size = *size;

	extend_heap(heap, block.chunk, at + *size, *size);
	if (has_flag(heap, KALLOC_NO_SPLIT))
		*size = round_down(end_below_break(block) - at, heap->pool->align);
	at = kalloc_heap_carve(heap, &block, at, size);
	if (at && gap)
		tagged->nursery = block.p;
	return at;
}
