/* SPDX-License-Identifier: GPL-2.0 */
/* What the host lacks: cgroups, devices, page tables, an OOM killer and a clock that moves. */
#ifndef _HOST_MACHINE_H
#define _HOST_MACHINE_H

#define GFP_KERNEL_ACCOUNT		(GFP_KERNEL | __GFP_ACCOUNT)
#define get_mem_cgroup_from_mm(mm)	NULL
#define mem_cgroup_put(memcg)		((void)(memcg))
#define set_active_memcg(memcg)		({ (memcg); })

struct device {
	u64 coherent_dma_mask;
};

#define HOST_CONFIG_HAS_DMA			0
#define DMA_MAPPING_ERROR			(~(dma_addr_t)0)
#define dma_alloc_coherent(dev, size, bus, gfp)	NULL
#define dma_free_coherent(dev, size, p, bus)	((void)0)

#define in_task()			(!(host_cpu.preempt_count & (NMI_OFFSET | HARDIRQ_OFFSET)))
#define div64_u64(a, b)			((u64)(a) / (b))
#define PTR_ERR_OR_ZERO(p)		(IS_ERR(p) ? PTR_ERR(p) : 0)
#define PAGE_ALIGNED(p)			IS_ALIGNED((unsigned long)(p), PAGE_SIZE)
#define virt_addr_valid(p)		true

#define vmap(pages, n, flags, prot)	NULL
#define vunmap(p)			((void)(p))
#define __vmalloc			kmalloc
#define memalloc_noreclaim_save()	0
#define memalloc_noreclaim_restore(was)	((void)(was))

struct llist_node {
	struct llist_node *next;
};

struct llist_head {
	struct llist_node *first;
};

#define init_llist_head(head)		((head)->first = NULL)
#define llist_empty(head)		(!(head)->first)
#define llist_add(node, head)		((node)->next = xchg(&(head)->first, node))
#define llist_del_all(head)		xchg(&(head)->first, NULL)
#define llist_for_each_entry_safe(entry, after, node, member)				\
	for (; (node) && (entry = container_of(node, typeof(*entry), member),		\
			  (node) = (node)->next, after = entry);)

struct notifier_block {
	int (*notifier_call)(struct notifier_block *block, unsigned long action, void *data);
};

#define DEFINE_RATELIMIT_STATE(name, interval, burst)	struct ratelimit_state name
#define NOTIFY_DONE			0
#define register_oom_notifier(block)	((void)(block))
#define unregister_oom_notifier(block)	((void)(block))
#define mm_account_reclaimed_pages(n)	((void)(n))

#define node_online(nid)			true
#define first_online_node			0
#define NODE_DATA(nid)				(nid)
#define mod_node_page_state(node, item, delta)	((void)(node))

struct delayed_work {
	struct work_struct work;
};

#define INIT_DELAYED_WORK(delayed, func)	INIT_WORK(&(delayed)->work, func)
#define delayed_work_pending(delayed)		false
#define queue_delayed_work(queue, delayed, delay) ((void)(delayed))
#define mod_delayed_work			queue_delayed_work
#define cancel_delayed_work_sync(delayed)	might_sleep()

#define list_add_tail_rcu		list_add_tail
#define list_for_each_entry_safe(entry, after, head, member)					\
	for (entry = container_of((head)->next, typeof(*entry), member);			\
	     &entry->member != (head) &&							\
	     (after = container_of(entry->member.next, typeof(*entry), member));		\
	     entry = after)
#define list_del_rcu			list_del
#define list_for_each_entry_rcu		list_for_each_entry

#endif /* _HOST_MACHINE_H */
