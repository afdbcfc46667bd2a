/* SPDX-License-Identifier: GPL-2.0 */
/* Everything that depends on the kernel's version. */
#ifndef _KALLOC_COMPAT_H
#define _KALLOC_COMPAT_H

#include <linux/mm.h>
#include <linux/shrinker.h>
#include <linux/swap.h>
#include <linux/version.h>
#include <linux/workqueue.h>

typedef unsigned long (*kalloc_shrink_t)(struct shrinker *, struct shrink_control *);

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 7, 0)
static inline struct shrinker *kalloc_shrinker_add(kalloc_shrink_t count, kalloc_shrink_t scan)
{
	struct shrinker *shrinker = shrinker_alloc(0, "kalloc");

	if (shrinker) {
		shrinker->count_objects = count;
		shrinker->scan_objects = scan;
		shrinker->batch = 1;
		shrinker_register(shrinker);
	}
	return shrinker;
}
#else
static inline struct shrinker *kalloc_shrinker_add(kalloc_shrink_t count, kalloc_shrink_t scan)
{
	static struct shrinker shrinker = { .seeks = DEFAULT_SEEKS, .batch = 1 };

	shrinker.count_objects = count;
	shrinker.scan_objects = scan;
	return register_shrinker(&shrinker, "kalloc") ? NULL : &shrinker;
}

#define shrinker_free unregister_shrinker
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 4, 0)
#define reclaimed_pages(state)	((state)->reclaimed_slab)

static inline void mm_account_reclaimed_pages(unsigned long pages)
{
	if (current->reclaim_state)
		reclaimed_pages(current->reclaim_state) += pages;
}
#else
#define reclaimed_pages(state)	((state)->reclaimed)
#endif

/* Its workers keep off isolated CPUs, and do not wait behind a busy real-time task. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0)
#define kalloc_unbound_wq	system_dfl_wq
#else
#define kalloc_unbound_wq	system_unbound_wq
#endif

/* For the samples and the tests. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
#define kvrealloc_from(p, old, size, gfp)	((void)(old), kvrealloc(p, size, gfp))
#else
#define kvrealloc_from				kvrealloc
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
#define hrtimer_setup(timer, callback, clock, mode)	\
	do {						\
		struct hrtimer *__timer = (timer);	\
							\
		hrtimer_init(__timer, clock, mode);	\
		__timer->function = (callback);		\
	} while (0)
#endif

#endif /* _KALLOC_COMPAT_H */
