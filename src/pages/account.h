/* SPDX-License-Identifier: GPL-2.0 */
/* Which memory cgroup pays for an arena's pages. */
#ifndef _KALLOC_ACCOUNT_H
#define _KALLOC_ACCOUNT_H

#include <linux/gfp.h>

struct mem_cgroup;

/**
 * struct kalloc_account - the cgroups of one arena
 * @owner: pays for every page, under KALLOC_ACCOUNT
 * @asker: that of a __GFP_ACCOUNT call which could not block, and asked the worker to grow
 * @asked: bit 0 is set by whoever fills in @asker
 */
struct kalloc_account {
	struct mem_cgroup *owner, *asker;
	unsigned long asked;
};

/**
 * struct kalloc_bill - the time for which the worker grows an arena in another's name
 * @payer: the other, or NULL
 * @before: the worker's own active cgroup
 * @gfp: what the worker is to grow with
 */
struct kalloc_bill {
	struct mem_cgroup *payer, *before;
	gfp_t gfp;
};

void kalloc_account_open(struct kalloc_account *account);
void kalloc_account_close(struct kalloc_account *account);
struct page *kalloc_account_alloc(struct kalloc_account *account, int node, gfp_t gfp,
				  unsigned int order);

/* Any context. */
void kalloc_account_note_asker(struct kalloc_account *account, gfp_t gfp);

struct kalloc_bill kalloc_bill_start(struct kalloc_account *account);
void kalloc_bill_end(const struct kalloc_bill *bill);

#endif /* _KALLOC_ACCOUNT_H */
