/* SPDX-License-Identifier: GPL-2.0 */
/* Turning the fuzzer's bytes into choices. Past their end, every choice is the first. */
#ifndef _FUZZ_INPUT_H
#define _FUZZ_INPUT_H

struct input {
	const u8 *next, *end;
	u64 random;	/* if not 0, choices come from this generator instead */
};

extern struct input input;

/* What libFuzzer calls with each input. */
int fuzz_one(const u8 *data, size_t len) asm("LLVMFuzzerTestOneInput");

static inline u8 next_byte(void)
{
	if (input.random)
		return host_mix(input.random++);
	return input.next < input.end ? *input.next++ : 0;
}

/* A number below @n. */
static inline u32 pick(u64 n)
{
	u64 value = 0;

	for (u64 span = 1; span < n; span <<= 8)
		value = value << 8 | next_byte();
	return value % n;
}

static inline bool one_in(u32 n)
{
	return pick(n) == n - 1;
}

#define pick_from(array)	({ __auto_type _all = &(array); (*_all)[pick(ARRAY_SIZE(*_all))]; })

#endif /* _FUZZ_INPUT_H */
