/* SPDX-License-Identifier: GPL-2.0 */
/* The page allocator, kmalloc and shrinkers. There is one NUMA node. */
#ifndef _HOST_MM_H
#define _HOST_MM_H

#include "sleep.h"
#include "bits.h"

#define SZ_1K		0x400
#define SZ_2K		0x800
#define SZ_4K		0x1000
#define SZ_8K		0x2000
#define SZ_16K		0x4000
#define SZ_32K		0x8000
#define SZ_64K		0x10000
#define SZ_128K		0x20000
#define SZ_256K		0x40000
#define SZ_512K		0x80000
#define SZ_1M		0x100000
#define SZ_2M		0x200000
#define SZ_4M		0x400000
#define SZ_8M		0x800000
#define SZ_16M		0x1000000
#define SZ_64M		0x4000000

#define PAGE_SHIFT		12
#define PAGE_SIZE		BIT(PAGE_SHIFT)
#define PAGE_ALIGN(x)		ALIGN(x, PAGE_SIZE)
#define MAX_ORDER_NR_PAGES	1024
#define HOST_PAGES		BIT(19)
#define totalram_pages()	HOST_PAGES
#define get_order(size)		order_base_2(DIV_ROUND_UP(size, PAGE_SIZE))

#define NUMA_NO_NODE		(-1)
#define nr_node_ids		1
#define node_state(node, state)	true
#define num_online_nodes()	1
#define numa_mem_id()		0
#define page_to_nid(page)	0
#define cache_line_size()	SMP_CACHE_BYTES
#define dma_get_cache_alignment() 1

typedef unsigned int gfp_t;

#define __GFP_DMA		0x01U
#define GFP_ZONEMASK		0x0fU
#define __GFP_HIGH		0x20U
#define __GFP_IO		0x40U
#define __GFP_FS		0x80U
#define __GFP_ZERO		0x100U
#define __GFP_DIRECT_RECLAIM	0x400U
#define __GFP_KSWAPD_RECLAIM	0x800U
#define __GFP_NOWARN		0x2000U
#define __GFP_RETRY_MAYFAIL	0x4000U
#define __GFP_NOFAIL		0x8000U
#define __GFP_NORETRY		0x10000U
#define __GFP_MEMALLOC		0x20000U
#define __GFP_COMP		0x40000U
#define __GFP_NOMEMALLOC	0x80000U
#define __GFP_THISNODE		0x200000U
#define __GFP_ACCOUNT		0x400000U
#define __GFP_RECLAIM		(__GFP_DIRECT_RECLAIM | __GFP_KSWAPD_RECLAIM)
#define GFP_ATOMIC		(__GFP_HIGH | __GFP_KSWAPD_RECLAIM)
#define GFP_NOWAIT		(__GFP_KSWAPD_RECLAIM | __GFP_NOWARN)
#define GFP_KERNEL		(__GFP_RECLAIM | __GFP_IO | __GFP_FS)
#define gfpflags_allow_blocking(gfp)	(!!((gfp) & __GFP_DIRECT_RECLAIM))
#define might_alloc(gfp)		host_rule(!gfpflags_allow_blocking(gfp) || preemptible())

/* Static keys in the kernel, so they cost nothing in a native build. */
extern bool host_init_on_alloc, host_init_on_free;
#define want_init_on_alloc(gfp)	((HOST_FUZZ && host_init_on_alloc) || (gfp) & __GFP_ZERO)
#define want_init_on_free()	(HOST_FUZZ && host_init_on_free)

#define POISON_FREE		0x6b
#define SLUB_RED_ACTIVE		0xcc
#define kmemleak_alloc(...)	((void)0)
#define kmemleak_free(p)	((void)0)
#define kmemleak_free_part(p, size) ((void)0)
#define kasan_reset_tag(p)	(p)

struct page {
	int refs;
	u8 order;
};

#define compound_order(page)	((page)->order)
#define page_ref_count(page)	((page)->refs)
#define page_ref_add(page, n)	((page)->refs += (n))
#define page_ref_sub(page, n)	((page)->refs -= (n))
#define __free_page(page)	__free_pages(page, 0)

struct page *alloc_pages_node(int node, gfp_t gfp, unsigned int order);
void __free_pages(struct page *page, unsigned int order);
void split_page(struct page *page, unsigned int order);
void *page_address(const struct page *page);
struct page *virt_to_page(const void *p);

#define ZERO_SIZE_PTR		((void *)16)
#define ZERO_OR_NULL_PTR(p)	((unsigned long)(p) <= (unsigned long)ZERO_SIZE_PTR)

void *kmalloc(size_t size, gfp_t gfp);
void kfree(const void *p);

#define kzalloc(size, gfp)			kmalloc(size, (gfp) | __GFP_ZERO)
#define kzalloc_node(size, gfp, node)		kzalloc(size, gfp)
#define kvmalloc_array(n, size, gfp)		kmalloc(size_mul(n, size), gfp)
#define kmalloc_array_node(n, size, gfp, node)	kvmalloc_array(n, size, gfp)
#define kvcalloc(n, size, gfp)			kzalloc(size_mul(n, size), gfp)
#define kvmalloc				kmalloc
#define kvzalloc				kzalloc
#define kcalloc					kvcalloc
#define kvfree					kfree

/* A kmem_cache is nothing but its objects' size. */
struct kmem_cache;
#define KMEM_CACHE(name, flags)		((struct kmem_cache *)sizeof(struct name))
#define kmem_cache_alloc(cache, gfp)	kmalloc((size_t)(cache), gfp)
#define kmem_cache_free(cache, p)	kfree(p)
#define kmem_cache_destroy(cache)	((void)(cache))

struct shrink_control;

struct shrinker {
	unsigned long (*count_objects)(struct shrinker *shrinker, struct shrink_control *sc);
	unsigned long (*scan_objects)(struct shrinker *shrinker, struct shrink_control *sc);
	long batch;
};

extern struct shrinker *host_shrinker;

#define SHRINK_STOP			(~0UL)
#define shrinker_alloc(flags, name)	kzalloc(sizeof(struct shrinker), GFP_KERNEL)
#define shrinker_register(shrinker)	(host_shrinker = (shrinker))
#define shrinker_free(shrinker)		(host_shrinker = NULL, kfree(shrinker))

struct device;
#define devm_add_action_or_reset(dev, action, data)	((action)(data), -ENODEV)

#include "machine.h"

#endif /* _HOST_MM_H */
