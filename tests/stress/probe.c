// SPDX-License-Identifier: GPL-2.0
/*
 * A client of the default arena that a shell script drives, one command at a time:
 *
 *	echo COMMAND [COUNT [SIZE]] >/sys/module/kalloc_probe/parameters/do
 *
 * The write fails if the command does. Some leave a number in "result".
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "../../kalloc.h"

#define MAX_BLOCKS	8192
#define FILLER		0xa5

struct block {
	u8 *p;
	size_t size;
};

static struct block blocks[MAX_BLOCKS];
static unsigned int nr_blocks;

/* Complemented, so that kmemleak finds no pointer here. */
static unsigned long hidden[2];

static unsigned long result;
module_param(result, ulong, 0444);

static int hold_with(unsigned int count, size_t size, gfp_t gfp)
{
	if (count > MAX_BLOCKS - nr_blocks)
		return -E2BIG;
	for (result = 0; result < count; result++) {
		u8 *p = kalloc(kalloc_default_arena(), size, gfp | __GFP_NOWARN);

		if (!p)
			return -ENOMEM;
		blocks[nr_blocks++] = (struct block){ p, size };
		/* The ends are enough to tell whose a block is, and quick under emulation. */
		p[0] = FILLER;
		p[size - 1] = FILLER;
	}
	return 0;
}

static int hold(unsigned int count, size_t size)
{
	return hold_with(count, size, GFP_KERNEL);
}

static int hold_atomic(unsigned int count, size_t size)
{
	return hold_with(count, size, GFP_ATOMIC);
}

/* Fails if a block has changed, or if its page has gone back to the page allocator. */
static int release(unsigned int count, size_t size)
{
	int err = 0;

	while (nr_blocks) {
		struct block block = blocks[--nr_blocks];

		if (!page_count(virt_to_page(block.p)) || block.p[0] != FILLER ||
		    block.p[block.size - 1] != FILLER)
			err = -EUCLEAN;
		kalloc_free(block.p);
	}
	return err;
}

/* The caller's bug of giving each held block to kfree(). */
static int stray_kfree(unsigned int count, size_t size)
{
	unsigned int i;

	for (i = 0; i < nr_blocks; i++)
		kfree(blocks[i].p);
	return 0;
}

/* In whole words, since a free block's keyed links have a byte like the filler by chance. */
static size_t count_filler(const u8 *p, size_t size)
{
	size_t n = 0, at;

	OPTIMIZER_HIDE_VAR(p);
	for (at = 0; at + sizeof(u64) <= size; at += sizeof(u64))
		if (!memchr_inv(p + at, FILLER, sizeof(u64)))
			n += sizeof(u64);
	return n;
}

static u8 *fill_and_free(size_t size)
{
	u8 *p = kalloc(kalloc_default_arena(), size, GFP_KERNEL);

	if (p)
		kalloc_free(memset(p, FILLER, size));
	return p;
}

/* The share of a block's bytes that outlive its free, in percent. Not for KASAN. */
static int left_after_free(unsigned int count, size_t size)
{
	u8 *p = fill_and_free(size);

	if (!p)
		return -ENOMEM;
	result = 100 * count_filler(p, size) / size;
	return 0;
}

/* The bytes that are not zero in @count blocks, each allocated after one was filled and freed. */
static int left_after_alloc(unsigned int count, size_t size)
{
	for (result = 0; count; count--) {
		size_t i;
		u8 *p;

		fill_and_free(size);
		p = kalloc(kalloc_default_arena(), size, GFP_KERNEL);
		if (!p)
			return -ENOMEM;
		for (i = 0; i < size; i++)
			result += !!p[i];
		kalloc_free(p);
	}
	return 0;
}

/* Take every page that reclaim can find, short of killing a task, and give them back. */
static int squeeze(unsigned int count, size_t size)
{
	struct page *page, *next;
	LIST_HEAD(pages);

	while ((page = alloc_page(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN))) {
		list_add(&page->lru, &pages);
		cond_resched();
	}
	list_for_each_entry_safe(page, next, &pages, lru)
		__free_page(page);
	return 0;
}

/* Use the lowest @count times @size bytes of the vmalloc area once, for their page tables' sake. */
static int map_ahead(unsigned int count, size_t size)
{
	unsigned int nr_pages = DIV_ROUND_UP(size, PAGE_SIZE), i;
	struct page **pages = kvmalloc_array(nr_pages, sizeof(*pages), GFP_KERNEL);
	void **areas = kvcalloc(count, sizeof(*areas), GFP_KERNEL);
	int err = pages && areas ? 0 : -ENOMEM;

	for (i = 0; !err && i < nr_pages; i++)
		pages[i] = ZERO_PAGE(0);
	for (i = 0; !err && i < count; i++) {
		areas[i] = vmap(pages, nr_pages, VM_MAP, PAGE_KERNEL_RO);
		err = areas[i] ? 0 : -ENOMEM;
	}
	for (i = 0; areas && i < count; i++)
		vunmap(areas[i]);
	kvfree(areas);
	kvfree(pages);
	return err;
}

/* Two kmalloc objects: one of @size that only the arena points to, and one of twice that, lost. */
static int plant(unsigned int count, size_t size)
{
	void **block = kalloc(kalloc_default_arena(), sizeof(*block), GFP_KERNEL);

	if (!block)
		return -ENOMEM;
	*block = kzalloc(size, GFP_KERNEL);
	hidden[0] = ~(unsigned long)block;
	hidden[1] = ~(unsigned long)kzalloc(2 * size, GFP_KERNEL);
	return 0;
}

static int uproot(unsigned int count, size_t size)
{
	void **block = (void **)~hidden[0];

	if (!hidden[0])
		return -ENOENT;
	kfree(*block);
	kalloc_free(block);
	kfree((void *)~hidden[1]);
	hidden[0] = 0;
	return 0;
}

#define COMMAND(function) { #function, function }

static const struct {
	const char *name;
	int (*run)(unsigned int count, size_t size);
} commands[] = {
	COMMAND(hold), COMMAND(hold_atomic), COMMAND(release), COMMAND(stray_kfree),
	COMMAND(left_after_free), COMMAND(left_after_alloc), COMMAND(squeeze), COMMAND(plant),
	COMMAND(uproot), COMMAND(map_ahead),
};

/* The module's parameter lock keeps commands apart. */
static int run_command(const char *text, const struct kernel_param *param)
{
	unsigned int count = 1, i;
	size_t size = 1;
	char name[32];

	if (sscanf(text, "%31s %u %zu", name, &count, &size) < 1 || !size)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return commands[i].run(count, size);
	return -EINVAL;
}

static const struct kernel_param_ops command_ops = { .set = run_command };
module_param_cb(do, &command_ops, NULL, 0200);

static void __exit probe_exit(void)
{
	release(0, 0);
}
module_exit(probe_exit);

MODULE_DESCRIPTION("A client of kalloc for shell scripts");
MODULE_LICENSE("GPL");
