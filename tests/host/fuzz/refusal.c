// SPDX-License-Identifier: GPL-2.0
/* Telling a wrong refusal from a right one, by what the arena does when it is asked again. */
#include "../../../src/api/arena.h"
#include "model.h"

/* Whether a request is served. The block goes straight back. */
static bool is_served(size_t size, size_t align, gfp_t gfp)
{
	void *p = checked_alloc(size, align, gfp);

	if (p)
		checked_free(p);
	return p;
}

/* Another size may be of another class, or a whole number of pages, or be in a hole of its own. */
static void expect_no_larger(size_t size, size_t align, gfp_t gfp)
{
	const size_t sizes[] = {
		size + 1 + pick(size / 4 + 16), size + 1 + pick(SZ_8K),
		roundup_pow_of_two(size + 1), PAGE_ALIGN(size + 1),
		model.nr_live ? model.live[pick(model.nr_live)].size : 0,
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (sizes[i] > size && is_served(sizes[i], align, gfp))
			host_fail("%zu bytes were refused, but %zu are served", size, sizes[i]);
}

static void judge_blocking(size_t size, size_t align, gfp_t gfp)
{
	/* There is no excuse while the arena can add a chunk that is ample. */
	if (size + align <= SZ_1M && model.config.align <= SZ_64K)
		expect(held_bytes() + SZ_4M > model.config.limit);
	if (is_plain_slab())
		expect_no_larger(size, align, gfp);
}

/* A refusal sets off the worker, which leaves nothing for a blocking call to do but grow. */
static void judge_atomic(size_t size, size_t align, gfp_t gfp)
{
	size_t taken;

	/* The bound on its time is no excuse while the main heap has an ample block. */
	expect(kalloc_largest_free(model.arena, 1) <
	       2 * (size + align + model.config.align) + SZ_8K);
	/* If the worker ran after every refusal, the arena would never be hard pressed. */
	if (!one_in(4))
		return;
	model_settle();
	if (is_served(size, align, gfp))
		return;
	taken = host_pages_taken;
	if (is_served(size, align, GFP_KERNEL) && host_pages_taken == taken)
		host_fail("%zu bytes are refused after the worker has run, but were free", size);
}

void judge_refusal(size_t size, size_t align, gfp_t gfp)
{
	unsigned int evictable = model.evictable;
	struct host_faults faults = host_faults;

	note("{ was that refusal right?\n");
	host_faults = (struct host_faults){ .grace_period = faults.grace_period };
	model.evictable = 0;
	if (gfpflags_allow_blocking(gfp))
		judge_blocking(size, align, gfp);
	else if (is_plain_slab())
		judge_atomic(size, align, gfp);
	host_faults = faults;
	model.evictable = evictable;
	note("}\n");
}
