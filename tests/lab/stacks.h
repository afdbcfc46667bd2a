/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An allocator with a stack of free blocks for each power of two. The including file
 * chooses how a block keeps its class and its link, as the lab's editions would.
 */
static void *stacks[32];

static void *take(size_t size)
{
	int class = CLASS_OF(size + 16);
	char *p = stacks[class];

	if (!size)
		return NULL;
	if (p) {
		stacks[class] = GET_LINK(p);
		return p;
	}
	p = mem_sbrk(1 << class);
	if (p == (void *)-1)
		return NULL;
	p += 16;
	CLASS(p) = class;
	return p;
}

static void give(void *block)
{
	char *p = block;

	if (!p)
		return;
	SET_LINK(p, stacks[CLASS(p)]);
	stacks[CLASS(p)] = p;
}

static void *move(void *old, size_t size)
{
	size_t had = old ? (1 << CLASS((char *)old)) - 16 : 0;
	void *p = take(size);

	memcpy(p, old, had < size ? had : size);
	give(old);
	return p;
}
