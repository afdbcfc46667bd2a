/* SPDX-License-Identifier: GPL-2.0 */
/* The secrets that encode whatever the allocator keeps where callers can overwrite it. */
#ifndef _KALLOC_KEYS_H
#define _KALLOC_KEYS_H

#include <linux/types.h>

#define SUM_KEYS	8

/**
 * struct kalloc_keys - chosen when the module loads
 * @tag_in: encodes a tag
 * @tag_out: decodes it; the product of the two is 1
 * @mask: hide the words of a link between cached blocks
 * @sum: odd weights for the words of a checksum
 */
struct kalloc_keys {
	u32 tag_in, tag_out;
	u64 mask[2];
	u64 sum[SUM_KEYS];
};

extern struct kalloc_keys kalloc_keys;

void kalloc_keys_init(void);

#endif /* _KALLOC_KEYS_H */
