// SPDX-License-Identifier: GPL-2.0
/*
 * A malloc lab allocator may keep addresses in 4 bytes, which no address of the
 * kernel's fits. Far from the kernel's own memory, its wild pointers also fault
 * instead of doing harm. x86-64 only.
 */
#include <linux/gfp.h>
#include <linux/mm.h>
#include <asm/fpu/api.h>

#include "space.h"

/* With page table isolation, an NMI takes a top table on an odd page for user mode's. */
#define TOP_ORDER	1
#define ENTRY_FLAGS	(_PAGE_PRESENT | _PAGE_RW | _PAGE_ACCESSED | _PAGE_DIRTY)

int space_create(struct space *space)
{
	unsigned long *outer = __va(read_cr3_pa());

	*space = (struct space){ .pages = LIST_HEAD_INIT(space->pages) };
	space->top = (unsigned long *)__get_free_pages(GFP_KERNEL | __GFP_ZERO, TOP_ORDER);
	if (!space->top)
		return -ENOMEM;
	memcpy(space->top + PTRS_PER_PGD / 2, outer + PTRS_PER_PGD / 2, PAGE_SIZE / 2);
	return 0;
}

static int map_page(struct space *space, unsigned long address)
{
	unsigned long *table = space->top;
	int shift;

	for (shift = PGDIR_SHIFT; shift >= PAGE_SHIFT; shift -= PMD_SHIFT - PAGE_SHIFT) {
		unsigned long *entry = &table[(address >> shift) % PTRS_PER_PTE];

		if (!*entry) {
			struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);

			if (!page)
				return -ENOMEM;
			list_add(&page->lru, &space->pages);
			*entry = PFN_PHYS(page_to_pfn(page)) | ENTRY_FLAGS;
		}
		table = __va(*entry & PAGE_MASK);
	}
	return 0;
}

/* Gives zeroed pages to the addresses that have none. The CPU must be outside the space. */
int space_map(struct space *space, unsigned long start, unsigned long end)
{
	int err = 0;

	for (start &= PAGE_MASK; start < end && !err; start += PAGE_SIZE) {
		err = map_page(space, start);
		cond_resched();
	}
	return err;
}

/* Until space_leave(), the task may use floating point and must not sleep. */
void space_enter(struct space *space)
{
	kernel_fpu_begin_mask(KFPU_387 | KFPU_MXCSR);
	space->outer_cr3 = __native_read_cr3();
	native_write_cr3(__pa(space->top));
}

void space_leave(struct space *space)
{
	native_write_cr3(space->outer_cr3);
	space->outer_cr3 = 0;
	kernel_fpu_end();
}

void space_destroy(struct space *space)
{
	struct page *page, *next;

	if (!space->top)
		return;
	if (space->outer_cr3)
		space_leave(space);
	list_for_each_entry_safe(page, next, &space->pages, lru)
		__free_page(page);
	free_pages((unsigned long)space->top, TOP_ORDER);
	space->top = NULL;
}
