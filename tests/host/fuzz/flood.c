// SPDX-License-Identifier: GPL-2.0
/* The history that is worst for caches: a great many small blocks, freed in any order. */
#include "model.h"

#define MAX_FLOOD	20000
#define LARGE		SZ_64K

static void *blocks[MAX_FLOOD];

/* Each block holds its own number, so one that is handed out twice shows. */
static unsigned int fill(size_t size, unsigned int most)
{
	unsigned int n;

	for (n = 0; n < most && (blocks[n] = checked_alloc(size, 1, GFP_ATOMIC)); n++) {
		expect(!model_overlaps(blocks[n], size));
		*(u32 *)blocks[n] = n;
	}
	for (unsigned int i = 0; i < n; i++)
		expect(*(u32 *)blocks[i] == i);
	return n;
}

/* One block in @keep goes to the model instead. */
static void empty(unsigned int n, size_t size, unsigned int keep)
{
	bool shuffled = !one_in(4);

	while (n) {
		if (shuffled) {
			unsigned int i = pick(n);

			swap(blocks[i], blocks[n - 1]);
		}
		if (one_in(256))
			step_migrate();
		if (--n % keep == 1 && model_has_room(1))
			model_accept(blocks[n], size);
		else
			checked_free(blocks[n]);
	}
}

/* Whatever the caches hold, large blocks can be had: some at once, and most after the worker. */
static void expect_large_blocks(size_t held)
{
	unsigned int n = fill(LARGE, MAX_FLOOD);

	expect(n * LARGE >= round_down(held / 4, LARGE));
	model_settle();
	while (n < MAX_FLOOD && (blocks[n] = checked_alloc(LARGE, 1, GFP_ATOMIC)))
		n++;
	expect(n * LARGE >= round_down(held / 10 * 9, LARGE));
	empty(n, LARGE, 1);
}

void step_flood(void)
{
	size_t size = sizeof(u32) + pick(BIT(5 + pick(9))), held = held_bytes();
	unsigned int keep = pick(2) ? 1 : 2 + pick(64), n;
	u64 random = input.random;

	if (!one_in(16) || !has_policy("slab"))
		return;
	input.random = host_mix(1 + pick(BIT(16)));
	while (keep == 1 && model.nr_live)
		model_free(pick(model.nr_live));
	step_migrate();
	n = fill(size, MAX_FLOOD);
	empty(n, size, keep);
	step_migrate();
	model.effort += n / 8;

	/* Other arenas may be in chunks that are too small. */
	if (keep == 1 && held >= SZ_1M && held == model.config.reserve && !host_faults.injected &&
	    promises_hold() && is_plain_slab() && model.config.align <= PAGE_SIZE)
		expect_large_blocks(held);
	input.random = random;
}
