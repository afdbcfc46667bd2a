// SPDX-License-Identifier: GPL-2.0
/* Pages from one aligned mapping, and kmalloc from the C library. Both can be made to fail. */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "../host.h"

/* Tags are keyed by address, so a fixed one makes runs repeatable. ASan leaves it free. */
#define BASE	((void *)0x200000000000)
#define JUNK	0xa5

static struct page pages[HOST_PAGES];
static bool taken[HOST_PAGES];

struct host_faults host_faults;
size_t host_pages_held, host_pages_taken, host_objects_held, host_first_page;
bool host_init_on_alloc, host_init_on_free;
struct shrinker *host_shrinker;

static void __attribute__((__constructor__)) map_pages(void)
{
	if (mmap(BASE, HOST_PAGES * PAGE_SIZE, PROT_NONE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != BASE)
		host_fail("cannot map memory at %p: %m", BASE);
}

/* Every allocation asks this. None may be in atomic context, nor enter reclaim under a mutex. */
bool host_should_fail(u32 *pattern, gfp_t gfp)
{
	bool fail = *pattern & 1;

	cond_resched();
	host_rule(!host_mutexes_held || !gfpflags_allow_blocking(gfp));
	*pattern >>= 1;
	host_faults.injected += fail;
	return fail;
}

void *page_address(const struct page *page)
{
	return BASE + (page - pages) * PAGE_SIZE;
}

struct page *virt_to_page(const void *p)
{
	return &pages[(p - BASE) / PAGE_SIZE];
}

/* Pages that were never taken fault, and those that came back are poisoned. */
static struct page *take(size_t first, unsigned int order)
{
	static bool mapped[HOST_PAGES / MAX_ORDER_NR_PAGES];
	const size_t span = MAX_ORDER_NR_PAGES * PAGE_SIZE, size = PAGE_SIZE << order;
	void *p = page_address(&pages[first]);

	if (!mapped[first / MAX_ORDER_NR_PAGES]) {
		mapped[first / MAX_ORDER_NR_PAGES] = true;
		if (mprotect(PTR_ALIGN_DOWN(p, span), span, PROT_READ | PROT_WRITE))
			return NULL;
		ASAN_POISON_MEMORY_REGION(PTR_ALIGN_DOWN(p, span), span);
	}
	ASAN_UNPOISON_MEMORY_REGION(p, size);
	if (HOST_CHECKS)
		memset(p, want_init_on_free() ? 0 : JUNK, size);
	memset(&taken[first], true, BIT(order));
	host_pages_held += BIT(order);
	host_pages_taken += BIT(order);
	pages[first] = (struct page){ .refs = 1, .order = order };
	return &pages[first];
}

struct page *alloc_pages_node(int node, gfp_t gfp, unsigned int order)
{
	size_t n = BIT(order);

	host_rule(n <= MAX_ORDER_NR_PAGES);
	if (host_should_fail(&host_faults.pages, gfp))
		return NULL;
	for (size_t first = ALIGN(host_first_page, n); first < HOST_PAGES; first += n)
		if (!memchr(&taken[first], true, n))
			return take(first, order);
	return NULL;
}

void split_page(struct page *page, unsigned int order)
{
	for (size_t i = 0; i < BIT(order); i++)
		page[i] = (struct page){ .refs = 1 };
}

void __free_pages(struct page *page, unsigned int order)
{
	host_rule(page->refs == 1 && page->order == order);
	page->refs = 0;
	memset(&taken[page - pages], false, BIT(order));
	host_pages_held -= BIT(order);
	ASAN_POISON_MEMORY_REGION(page_address(page), PAGE_SIZE << order);
}

void *kmalloc(size_t size, gfp_t gfp)
{
	void *p;

	if (!size)
		return ZERO_SIZE_PTR;
	if (host_should_fail(&host_faults.kmalloc, gfp) ||
	    posix_memalign(&p, SMP_CACHE_BYTES, size))
		return NULL;
	host_objects_held++;
	return memset(p, gfp & __GFP_ZERO ? 0 : JUNK, size);
}

void kfree(const void *p)
{
	if (ZERO_OR_NULL_PTR(p))
		return;
	host_objects_held--;
	free((void *)p);
}

void host_shrink(void)
{
	if (host_shrinker->count_objects(host_shrinker, NULL))
		host_shrinker->scan_objects(host_shrinker, NULL);
}
