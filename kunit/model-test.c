// SPDX-License-Identifier: GPL-2.0
/* Random calls, the same on every run, against a table of the blocks that should be live. */
#include <linux/mm.h>
#include <linux/prandom.h>

#include "peek.h"
#include "variant.h"

#define NR_SLOTS	48
#define LIMIT		SZ_256K

struct slot {
	void *p;
	size_t size, usable;
	u8 seed;
	bool zeroed;		/* every call on it has passed __GFP_ZERO */
};

struct model {
	struct kunit *test;
	struct kalloc_arena *arena;
	struct rnd_state random;
	size_t align;
	u64 failures;
	struct slot slot[NR_SLOTS];
};

static u32 below(struct model *model, u32 bound)
{
	return prandom_u32_state(&model->random) % bound;
}

/* @p has come back for @size bytes, of which the first @kept were the slot's before. */
static void enter(struct model *model, struct slot *slot, void *p, size_t size, size_t kept)
{
	struct kunit *test = model->test;
	size_t usable = kalloc_usable_size(p);
	const struct slot *other;

	KUNIT_ASSERT_GE(test, usable, size);
	KUNIT_ASSERT_EQ(test, (unsigned long)p % model->align, 0);
	for (other = model->slot; other < model->slot + NR_SLOTS; other++)
		if (other != slot && p < other->p + other->usable && other->p < p + usable)
			KUNIT_FAIL_AND_ABORT(test, "%zu bytes overlap another block", size);
	KUNIT_ASSERT_TRUE(test, kt_holds(p, kept, slot->seed));
	KUNIT_ASSERT_TRUE(test, !slot->zeroed || kt_all(p + kept, size - kept, 0));

	*slot = (struct slot){ p, size, usable, below(model, 256), slot->zeroed };
	kt_fill(p, size, slot->seed);
}

static void allocate(struct model *model, struct slot *slot)
{
	size_t size = 1 + below(model, 8 << below(model, 13)), align = 0;
	bool zero = slot->p ? slot->zeroed : !below(model, 3);
	gfp_t gfp = KT_MAY_BLOCK | (zero ? __GFP_ZERO : 0);
	void *p;

	if (slot->p && below(model, 4)) {
		p = kalloc_realloc(model->arena, slot->p, size, gfp);
	} else if (slot->p) {
		align = 1 << below(model, 13);
		p = kalloc_realloc_aligned(model->arena, slot->p, size, align, gfp);
	} else if (below(model, 6)) {
		p = kalloc(model->arena, size, gfp);
	} else {
		align = 1 << below(model, 13);
		p = kalloc_aligned(model->arena, size, align, gfp);
	}
	KUNIT_ASSERT_EQ(model->test, (unsigned long)p % (align ?: 1), 0);
	if (p) {
		slot->zeroed = zero;
		enter(model, slot, p, size, min(size, slot->size));
		return;
	}

	model->failures++;
	if (IS_ALIGNED((unsigned long)slot->p, align ?: 1))
		KUNIT_ASSERT_GT(model->test, size, slot->size);
	if (!align && kt_keeps(model->test, KT_SPLITS))
		KUNIT_ASSERT_GT(model->test, size, kt_stat(model->arena, largest_free));
}

static void release(struct model *model, struct slot *slot)
{
	KUNIT_ASSERT_TRUE(model->test, kt_holds(slot->p, slot->size, slot->seed));
	kalloc_free(slot->p);
	*slot = (struct slot){};
}

static void compare(struct model *model)
{
	struct kunit *test = model->test;
	size_t used = 0, live = 0, i;
	struct kalloc_stats stats;

	for (i = 0; i < NR_SLOTS; i++) {
		used += model->slot[i].usable;
		live += !!model->slot[i].p;
	}
	kalloc_arena_stats(model->arena, &stats);
	KUNIT_ASSERT_EQ(test, stats.used_bytes, used);
	KUNIT_ASSERT_EQ(test, stats.live_blocks, live);
	KUNIT_ASSERT_EQ(test, stats.failures, model->failures);
	KUNIT_ASSERT_LE(test, stats.reserved_bytes, LIMIT);
	KUNIT_ASSERT_EQ(test, kalloc_arena_check(model->arena), 0);
}

static void run(struct kunit *test, unsigned int flags, unsigned int steps)
{
	struct model *model = kunit_kzalloc(test, sizeof(*model), GFP_KERNEL);
	struct kalloc_config config = kt_config(test, 5 * SZ_4K, LIMIT);
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, model);
	config.flags |= flags;
	model->test = test;
	model->arena = kt_checked_arena(test, &config);
	model->align = flags & KALLOC_DMA ? cache_line_size() : kt_align(test);
	kt_seed(&model->random, config.flags);

	for (i = 1; i <= steps; i++) {
		struct slot *slot = &model->slot[below(model, NR_SLOTS)];

		if (slot->p && below(model, 3))
			release(model, slot);
		else
			allocate(model, slot);
		if (i % 100)
			continue;
		compare(model);
		if (!below(model, 4))
			kalloc_arena_trim(model->arena);
		/* A bump arena would spend the rest of the run full. */
		if (!below(model, 8)) {
			kalloc_arena_reset(model->arena);
			memset(model->slot, 0, sizeof(model->slot));
		}
	}
	for (i = 0; i < NR_SLOTS; i++)
		release(model, &model->slot[i]);
	kalloc_arena_trim(model->arena);
	compare(model);
	KUNIT_EXPECT_EQ(test, kt_stat(model->arena, reserved_bytes), PAGE_ALIGN(config.reserve));
}

static void agrees_with_the_model(struct kunit *test)
{
	run(test, 0, 1000);
}

static void agrees_under_each_flag_and_all(struct kunit *test)
{
	unsigned int flag;

	/* Only "slab" can map blocks, and not in an arena for DMA. */
	for (flag = 1; flag & KALLOC_ALL_FLAGS; flag <<= 1)
		if (flag != KALLOC_VIRTUAL || kt_policy_is(test, "slab"))
			run(test, flag, 200);
	run(test, KALLOC_ALL_FLAGS & ~KALLOC_VIRTUAL, 200);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(agrees_with_the_model, kt_variants),
	KUNIT_CASE_PARAM(agrees_under_each_flag_and_all, kt_policies),
	{}
};

KT_SUITE(model, cases);
