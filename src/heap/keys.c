// SPDX-License-Identifier: GPL-2.0
/* Choosing the secrets. */
#include <linux/cache.h>
#include <linux/init.h>
#include <linux/random.h>

#include "tag.h"

#define LARGEST_TAG	(CHUNK_MAX + TAG_FLAGS)

struct kalloc_keys kalloc_keys __ro_after_init;

/* Whether any change to one byte of a tag makes it decode to no block that fits a chunk. */
static bool __init catches_any_byte(u32 key)
{
	u32 delta, shift;

	for (shift = 0; shift < 32; shift += 8)
		for (delta = 1; delta <= U8_MAX; delta++)
			if ((delta << shift) * key + LARGEST_TAG <= 2 * LARGEST_TAG)
				return false;
	return true;
}

/* This is Newton's iteration modulo 2^32: each step doubles the number of right bits. */
static u32 __init inverse(u32 odd)
{
	u32 x = odd;

	while (x * odd != 1)
		x *= 2 - x * odd;
	return x;
}

void __init kalloc_keys_init(void)
{
	unsigned int i;

	do {
		kalloc_keys.tag_out = get_random_u32() | 1;
	} while (!catches_any_byte(kalloc_keys.tag_out));
	kalloc_keys.tag_in = inverse(kalloc_keys.tag_out);
	for (i = 0; i < ARRAY_SIZE(kalloc_keys.mask); i++)
		kalloc_keys.mask[i] = get_random_u64();
	for (i = 0; i < SUM_KEYS; i++)
		kalloc_keys.sum[i] = get_random_u64() | 1;
}
