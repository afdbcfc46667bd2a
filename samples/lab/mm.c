// SPDX-License-Identifier: GPL-2.0
/*
 * An allocator in the malloc lab's form, to start from. docs/lab.md says how to score it.
 *
 * It keeps one list of free blocks, newest first, and takes the first that fits.
 * Every block starts with its own size and that of the block before it, so a freed
 * block finds both neighbours and merges with them. An empty block ends the heap.
 */
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "memlib.h"
#include "mm.h"

struct block {
	uint32_t size_before;		/* 0 in the first block */
	uint32_t size : 31;		/* these two words included */
	uint32_t used : 1;
	struct block *next, *prev;	/* while it is free; else the payload starts here */
};

#define HEADER		offsetof(struct block, next)
#define LARGEST		(1U << 30)

static struct block free_list;

static struct block *after(struct block *b)
{
	return (void *)b + b->size;
}

static struct block *before(struct block *b)
{
	return (void *)b - b->size_before;
}

static void set_size(struct block *b, size_t size)
{
	b->size = size;
	after(b)->size_before = size;
}

static void take(struct block *b)
{
	b->prev->next = b->next;
	b->next->prev = b->prev;
	b->used = 1;
}

/* Frees @b, and returns the block that it has become part of. */
static struct block *release(struct block *b)
{
	if (!after(b)->used) {
		take(after(b));
		set_size(b, b->size + after(b)->size);
	}
	if (!before(b)->used) {
		b = before(b);
		take(b);
		set_size(b, b->size + after(b)->size);
	}
	b->used = 0;
	b->next = free_list.next;
	b->prev = &free_list;
	b->next->prev = b;
	free_list.next = b;
	return b;
}

/* Frees what the used block @b has beyond @size, if that is enough for a block. */
static void trim(struct block *b, size_t size)
{
	size_t rest = b->size - size;

	if (rest < sizeof(*b))
		return;
	set_size(b, size);
	set_size(after(b), rest);
	after(b)->used = 1;
	release(after(b));
}

/* Moves the break by what a free block at the heap's end lacks of @size. */
static struct block *grow(size_t size)
{
	struct block *b = mem_heap_hi() + 1 - HEADER;

	if (!before(b)->used)
		size -= b->size_before;
	if (mem_sbrk(size) == (void *)-1)
		return NULL;
	set_size(b, size);
	after(b)->size = 0;
	after(b)->used = 1;
	return release(b);
}

static size_t block_size(size_t payload)
{
	size_t size = (HEADER + payload + 7) & ~7UL;

	return size < sizeof(struct block) ? sizeof(struct block) : size;
}

int mm_init(void)
{
	struct block *end = mem_sbrk(HEADER);

	if (end == (void *)-1)
		return -1;
	end->size_before = 0;
	end->size = 0;
	end->used = 1;
	free_list.next = &free_list;
	free_list.prev = &free_list;
	return 0;
}

void *mm_malloc(size_t payload)
{
	size_t size = block_size(payload);
	struct block *b = free_list.next;

	if (!payload || payload > LARGEST)
		return NULL;
	while (b != &free_list && b->size < size)
		b = b->next;
	if (b == &free_list)
		b = grow(size);
	if (!b)
		return NULL;
	take(b);
	trim(b, size);
	return (void *)b + HEADER;
}

void mm_free(void *p)
{
	struct block *b;

	if (!p)
		return;
	b = p - HEADER;
	assert(b->used);
	release(b);
}

/* Growing into a free neighbour, instead of moving, would be the first thing to improve. */
void *mm_realloc(void *p, size_t payload)
{
	struct block *b;
	void *moved;

	if (!p || !payload) {
		mm_free(p);
		return mm_malloc(payload);
	}
	b = p - HEADER;
	if (payload <= b->size - HEADER) {
		trim(b, block_size(payload));
		return p;
	}
	moved = mm_malloc(payload);
	if (moved) {
		memcpy(moved, p, b->size - HEADER);
		mm_free(p);
	}
	return moved;
}
