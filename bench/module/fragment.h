/* SPDX-License-Identifier: GPL-2.0 */
/* Leaving the machine with half of its memory free, and no two free pages side by side. */
#ifndef _KALLOC_BENCH_FRAGMENT_H
#define _KALLOC_BENCH_FRAGMENT_H

#include <linux/mm.h>
#include <linux/sched.h>

/* Take every block of @order that can be had, and keep only its even pages. True if any. */
static inline bool pin_even_pages(struct list_head *pinned, unsigned int order)
{
	struct page *page, *next;
	LIST_HEAD(odd);
	unsigned int i = 0;

	while ((page = alloc_pages(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN, order))) {
		split_page(page, order);
		for (i = 0; i < 1U << order; i++)
			list_add(&page[i].lru, page_to_pfn(page + i) % 2 ? &odd : pinned);
		cond_resched();
	}
	list_for_each_entry_safe(page, next, &odd, lru)
		__free_page(page);
	return i;
}

/*
 * The first round cannot reach what the watermarks keep back. The others can, and use up what
 * compaction can make.
 */
static inline void fragment_machine(struct list_head *pinned)
{
	pin_even_pages(pinned, 0);
	while (pin_even_pages(pinned, PAGE_ALLOC_COSTLY_ORDER + 1) || pin_even_pages(pinned, 1))
		;
}

static inline void unpin_pages(struct list_head *pinned)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, pinned, lru)
		__free_page(page);
	INIT_LIST_HEAD(pinned);
}

#endif /* _KALLOC_BENCH_FRAGMENT_H */
