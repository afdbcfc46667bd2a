// SPDX-License-Identifier: GPL-2.0
#include <linux/cache.h>
#include <linux/init.h>
#include <linux/random.h>

#include "chain.h"
#include "chunk.h"
#include "keys.h"

struct kalloc_keys kalloc_keys __ro_after_init;
const struct kalloc_node kalloc_chain_end;

/* Whether any change to one byte of a tag makes it decode to more than a chunk's size. */
static bool __init catches_any_byte(u32 key)
{
	u32 delta, shift;

	for (shift = 0; shift < 32; shift += 8)
		for (delta = 1; delta <= U8_MAX; delta++)
			if ((delta << shift) * key + CHUNK_MAX <= 2 * CHUNK_MAX)
				return false;
	return true;
}

/* Newton's iteration modulo 2^64: each step doubles the number of right bits. */
static u64 __init inverse(u64 odd)
{
	u64 x = odd;

	while (x * odd != 1)
		x *= 2 - x * odd;
	return x;
}

void __init kalloc_keys_init(void)
{
	/* With its top bit set, the link key makes zeroed memory an impossible link. */
	kalloc_keys.link = get_random_u32() | BIT(31);
	kalloc_keys.chain_out = get_random_u64() | 1;
	kalloc_keys.chain_in = inverse(kalloc_keys.chain_out);
	do {
		kalloc_keys.tag_out = get_random_u32() | 1;
	} while (!catches_any_byte(kalloc_keys.tag_out));
	kalloc_keys.tag_in = inverse(kalloc_keys.tag_out);
}
