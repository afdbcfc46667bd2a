// SPDX-License-Identifier: GPL-2.0
/* Random calls, the same on every run, against a table of the blocks that should be live. */
#include <linux/dma-mapping.h>
#include <linux/mm.h>
#include <linux/prandom.h>

#include "peek.h"
#include "source.h"
#include "variant.h"

#define NR_SLOTS	48
#define RESERVE		(5 * SZ_4K)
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
	struct device *dev;	/* if it is an arena of DMA memory */
	void *base;		/* if it is in the caller's memory */
	struct rnd_state random;
	size_t align;
	u64 failures, evictions;
	struct slot *in_call;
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
	KUNIT_ASSERT_EQ(test, kalloc_dma_addr(p),
			model->dev ? kt_bus_address(model->dev, p) : DMA_MAPPING_ERROR);
	if (model->base)
		KUNIT_ASSERT_TRUE(test, p >= model->base && p + usable <= model->base + LIMIT);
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

	model->in_call = slot;
	if (slot->p && below(model, 4)) {
		p = kalloc_realloc(model->arena, slot->p, size, gfp);
	} else if (slot->p) {
		align = 1 << below(model, 13);
		p = kalloc_realloc_aligned(model->arena, slot->p, size, align, gfp);
	} else if (!below(model, 6)) {
		p = kalloc_wait(model->arena, size, gfp, 0);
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

/* The arena's reclaim function: it drops one block, but not the one that is being resized. */
static size_t evict(struct kalloc_arena *arena, size_t bytes, void *data)
{
	struct model *model = data;
	struct slot *slot;

	for (slot = model->slot; slot < model->slot + NR_SLOTS; slot++) {
		if (slot->p && slot != model->in_call) {
			bytes = slot->usable;
			release(model, slot);
			model->evictions++;
			return bytes;
		}
	}
	return 0;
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

static struct model *new_model(struct kunit *test, unsigned int flags)
{
	struct model *model = kunit_kzalloc(test, sizeof(*model), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, model);
	model->test = test;
	model->align = flags & KALLOC_DMA ? cache_line_size() : kt_align(test);
	kt_seed(&model->random, flags);
	return model;
}

static void play(struct model *model, unsigned int steps)
{
	u64 reserve = kt_stat(model->arena, reserved_bytes);
	unsigned int i;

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
	KUNIT_EXPECT_EQ(model->test, kt_stat(model->arena, reserved_bytes), reserve);
	KUNIT_EXPECT_EQ(model->test, kt_stat(model->arena, bad_frees), 0);
}

static void run(struct kunit *test, unsigned int flags, unsigned int steps)
{
	struct kalloc_config config = kt_config(test, RESERVE, LIMIT);
	struct model *model = new_model(test, config.flags | flags);

	config.flags |= flags;
	model->arena = kt_checked_arena(test, &config);
	play(model, steps);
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

static const void *dma_variants(const void *prev, char *desc)
{
	const struct kt_variant *variant = prev;

	while ((variant = kt_variants(variant, desc)))
		if (!strcmp(variant->policy, "slab") && !strstr(variant->flags, "bind-node"))
			break;
	return variant;
}

static void agrees_in_dma_memory(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, RESERVE, LIMIT);
	struct model *model = new_model(test, config.flags);

	model->dev = kt_dma_device(test);
	model->arena = dmam_kalloc_arena_create(model->dev, NULL, &config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, model->arena);
	play(model, 1000);
}

static void agrees_in_the_callers_memory(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, 0, 0);
	struct model *model = new_model(test, 0);

	model->base = kt_memory(test, LIMIT);
	model->arena = kt_arena_in(test, &config, model->base, LIMIT);
	play(model, 300);
}

static void agrees_while_its_owner_reclaims(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, RESERVE, LIMIT / 4);
	struct model *model = new_model(test, 0);

	config.reclaim = evict;
	config.data = model;
	model->arena = kt_checked_arena(test, &config);
	play(model, 500);
	KUNIT_EXPECT_GT(test, model->evictions, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(agrees_with_the_model, kt_variants),
	KUNIT_CASE_PARAM(agrees_under_each_flag_and_all, kt_policies),
	KUNIT_CASE_PARAM(agrees_in_dma_memory, dma_variants),
	KUNIT_CASE_PARAM(agrees_in_the_callers_memory, kt_policies),
	KUNIT_CASE_PARAM(agrees_while_its_owner_reclaims, kt_policies),
	{}
};

KT_SUITE(model, cases);
