// SPDX-License-Identifier: GPL-2.0
/* Charging pages to a cgroup other than the current task's. */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "account.h"

/* The cgroup that __GFP_ACCOUNT would charge here and now, with a reference; or NULL. */
static struct mem_cgroup *current_cgroup(void)
{
	return get_mem_cgroup_from_mm(NULL);
}

void kalloc_account_open(struct kalloc_account *account)
{
	account->owner = current_cgroup();
}

void kalloc_account_close(struct kalloc_account *account)
{
	mem_cgroup_put(account->owner);
	mem_cgroup_put(account->asker);
}

struct page *kalloc_account_alloc(struct kalloc_account *account, int node, gfp_t gfp,
				  unsigned int order)
{
	struct mem_cgroup *before;
	struct page *page;

	if (!account->owner)
		return alloc_pages_node(node, gfp, order);
	before = set_active_memcg(account->owner);
	page = alloc_pages_node(node, gfp | __GFP_ACCOUNT, order);
	set_active_memcg(before);
	return page;
}

/*
 * A call with this @gfp is about to ask the worker for growth, which it could otherwise
 * have for free. An interrupt belongs to no cgroup. The first asker keeps its place, since
 * dropping a reference is not legal everywhere.
 */
void kalloc_account_note_asker(struct kalloc_account *account, gfp_t gfp)
{
	if (gfp & __GFP_ACCOUNT && in_task() && !account->owner &&
	    !test_and_set_bit_lock(0, &account->asked))
		/* Pairs with the exchange in kalloc_bill_start(). */
		smp_store_release(&account->asker, current_cgroup());
}

struct kalloc_bill kalloc_bill_start(struct kalloc_account *account)
{
	struct kalloc_bill bill = { .payer = xchg(&account->asker, NULL), .gfp = GFP_KERNEL };

	if (bill.payer) {
		clear_bit_unlock(0, &account->asked);
		bill.before = set_active_memcg(bill.payer);
		bill.gfp = GFP_KERNEL_ACCOUNT;
	}
	return bill;
}

void kalloc_bill_end(const struct kalloc_bill *bill)
{
	if (bill->payer) {
		set_active_memcg(bill->before);
		mem_cgroup_put(bill->payer);
	}
}
