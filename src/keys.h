/* SPDX-License-Identifier: GPL-2.0 */
/* The secrets that encode whatever the allocator keeps where callers can overwrite it. */
#ifndef _KALLOC_KEYS_H
#define _KALLOC_KEYS_H

#include <linux/types.h>

struct kalloc_keys {
	u64 chain_in, chain_out;	/* chain.h; their product is 1 */
	u32 link;			/* freelist.h */
	u32 tag_in, tag_out;		/* tag.h; likewise */
};

extern struct kalloc_keys kalloc_keys;

void kalloc_keys_init(void);

#endif /* _KALLOC_KEYS_H */
