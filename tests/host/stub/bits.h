/* SPDX-License-Identifier: GPL-2.0 */
/* Bitmaps. They work a word at a time, as the kernel's do, so that their work counts alike. */
#ifndef _HOST_BITS_H
#define _HOST_BITS_H

#include "cpu.h"

#define BIT_WORD(n)		((n) / BITS_PER_LONG)
#define BIT_MASK(n)		BIT((n) % BITS_PER_LONG)

#define test_bit(n, map)	(!!(READ_ONCE((map)[BIT_WORD(n)]) & BIT_MASK(n)))
#define __set_bit(n, map)	((map)[BIT_WORD(n)] |= BIT_MASK(n))
#define __clear_bit(n, map)	((map)[BIT_WORD(n)] &= ~BIT_MASK(n))
#define set_bit(n, map)		((void)test_and_set_bit(n, map))
#define clear_bit(n, map)	((void)test_and_clear_bit(n, map))
#define test_and_set_bit_lock	test_and_set_bit
#define clear_bit_unlock	clear_bit
#define bitmap_zero(map, n)	memset(map, 0, BITS_TO_LONGS(n) * sizeof(long))
#define bitmap_set(map, from, n)	host_fill_bits(map, from, n, ~0UL)
#define bitmap_clear(map, from, n)	host_fill_bits(map, from, n, 0)
#define find_next_bit(map, n, from)	host_find_bit(map, n, from, 0)
#define find_next_zero_bit(map, n, from) host_find_bit(map, n, from, ~0UL)
#define for_each_set_bit_from(bit, map, n) \
	for (; (bit) = find_next_bit(map, n, bit), (bit) < (n); (bit)++)

static inline bool test_and_set_bit(unsigned long n, unsigned long *map)
{
	host_step();
	return __sync_fetch_and_or(&map[BIT_WORD(n)], BIT_MASK(n)) & BIT_MASK(n);
}

static inline bool test_and_clear_bit(unsigned long n, unsigned long *map)
{
	host_step();
	return __sync_fetch_and_and(&map[BIT_WORD(n)], ~BIT_MASK(n)) & BIT_MASK(n);
}

static inline void host_fill_bits(unsigned long *map, unsigned long from, unsigned long n,
				  unsigned long with)
{
	for (unsigned long end = from + n; from < end; from = ALIGN(from + 1, BITS_PER_LONG)) {
		unsigned long last = min(end - 1, from | (BITS_PER_LONG - 1));
		unsigned long mask = GENMASK(last % BITS_PER_LONG, from % BITS_PER_LONG);

		map[BIT_WORD(from)] = (map[BIT_WORD(from)] & ~mask) | (with & mask);
	}
}

static inline unsigned long host_find_bit(const unsigned long *map, unsigned long n,
					  unsigned long from, unsigned long invert)
{
	for (; from < n; from = ALIGN(from + 1, BITS_PER_LONG)) {
		unsigned long word = (map[BIT_WORD(from)] ^ invert) >> from % BITS_PER_LONG;

		if (word)
			return min(from + __ffs(word), n);
	}
	return n;
}

static inline unsigned long find_last_bit(const unsigned long *map, unsigned long n)
{
	for (unsigned long end = n; end; end = ALIGN_DOWN(end - 1, BITS_PER_LONG)) {
		unsigned long word = map[BIT_WORD(end - 1)] << -end % BITS_PER_LONG;

		if (word)
			return end - 1 - __builtin_clzl(word);
	}
	return n;
}

#endif /* _HOST_BITS_H */
