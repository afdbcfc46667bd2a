/* SPDX-License-Identifier: GPL-2.0 */
/* Memory for kalloc's own tables, which grow with the arenas. */
#ifndef _KALLOC_TABLE_H
#define _KALLOC_TABLE_H

#include <linux/slab.h>
#include <linux/vmalloc.h>

/*
 * As kvmalloc(), and for kvfree(). That takes the flag which keeps the OOM killer out
 * as leave to compact memory, which is hopeless and slow on a fragmented machine.
 */
static inline void *table_alloc(size_t size, gfp_t gfp)
{
	void *table;

	if (size <= PAGE_SIZE || !gfpflags_allow_blocking(gfp))
		return kmalloc(size, gfp);
	table = kmalloc(size, (gfp & ~(__GFP_RECLAIM | __GFP_RETRY_MAYFAIL)) | __GFP_NOWARN);
	return table ?: __vmalloc(size, gfp);
}

#endif /* _KALLOC_TABLE_H */
