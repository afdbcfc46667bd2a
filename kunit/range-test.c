// SPDX-License-Identifier: GPL-2.0
/* Arenas in memory that stays the caller's. */
#include <linux/dma-mapping.h>
#include <linux/kasan.h>
#include <linux/vmalloc.h>

#include "source.h"

/* The pages on either side are the caller's too, and must stay as they are. */
static void every_policy_stays_inside_the_range(struct kunit *test)
{
	const size_t size = SZ_256K + PAGE_SIZE;
	void *before = kt_memory(test, size + 2 * PAGE_SIZE), *base = before + PAGE_SIZE;
	void *chain, *p;
	unsigned int i;

	kt_fill(before, size + 2 * PAGE_SIZE, 1);
	for (i = 0; kalloc_policy_name(i); i++) {
		struct kalloc_config config = { .policy = kalloc_policy_name(i) };
		struct kalloc_arena *arena = kt_arena_in(test, &config, base, size);

		KUNIT_EXPECT_GE_MSG(test, kt_exhaust(arena, 2000, KT_MAY_BLOCK, &chain) * 2000,
				    size * 8 / 10, "%s", config.policy);
		for (p = chain; p; p = *(void **)p)
			KUNIT_ASSERT_TRUE(test, p >= base && p + 2000 <= base + size);
		KUNIT_EXPECT_EQ(test, kalloc_dma_addr(chain), DMA_MAPPING_ERROR);
		kt_free_chain(chain);
		KUNIT_EXPECT_EQ(test, kalloc_arena_trim(arena), 0);
		KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), size);
		kt_expect_sound(test, arena);
		kunit_release_action(test, kt_destroy, arena);
	}
	KUNIT_EXPECT_TRUE(test, kt_holds(before, PAGE_SIZE, 1));
	kt_fill(before, size + PAGE_SIZE, 1);
	KUNIT_EXPECT_TRUE(test, kt_holds(before, size + 2 * PAGE_SIZE, 1));
}

static void a_large_range_serves_the_largest_blocks(struct kunit *test)
{
	const size_t size = SZ_8M + SZ_64K;
	struct kalloc_arena *arena = kt_arena_in(test, NULL, kt_memory(test, size), size);
	void *chain, *p;

	KUNIT_EXPECT_EQ(test, kt_exhaust(arena, KALLOC_MAX_SIZE, KT_ATOMIC, &chain), 2);
	kalloc_arena_reset(arena);
	p = kalloc_aligned(arena, SZ_1M, SZ_1M, GFP_ATOMIC);
	KUNIT_EXPECT_TRUE(test, p && IS_ALIGNED((unsigned long)p, SZ_1M));
	kt_expect_sound(test, arena);
}

/* Under KASAN this faults if the pages stay poisoned. */
static void the_memory_is_the_callers_afterwards(struct kunit *test)
{
	void *base = kunit_kmalloc(test, SZ_64K, GFP_KERNEL), *p;
	struct kalloc_arena *arena = kt_arena_in(test, NULL, base, SZ_64K);

	p = kt_alloc(test, arena, 100);
	kalloc_free(p);
	kalloc_free(p);
	kt_expect_line(test, "second free");
	p = kt_alloc(test, arena, 100);
	kunit_release_action(test, kt_destroy, arena);
	memset(base, 0, SZ_64K);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(p), 0);
}

/* On a 64-bit machine, mapped memory is terabytes away from the default arena's. */
static void metadata_follows_the_size_and_not_the_distance(struct kunit *test)
{
	struct kalloc_config config = { .flags = KALLOC_NO_CACHE };
	void *base = kt_memory(test, SZ_16M + SZ_1M);
	u64 small = kt_stat(kt_arena_in(test, &config, base, SZ_1M), metadata_bytes);
	u64 large = kt_stat(kt_arena_in(test, &config, base + SZ_1M, SZ_16M), metadata_bytes);

	KUNIT_EXPECT_LT(test, small, SZ_32K);
	KUNIT_EXPECT_GT(test, large - small, 15 * SZ_1M / 200);
	KUNIT_EXPECT_LT(test, large - small, 15 * SZ_1M / 100);
}

static void expect_refusal(struct kunit *test, const struct kalloc_config *config, void *base,
			   size_t size, long err, const char *why)
{
	KUNIT_EXPECT_EQ(test, PTR_ERR(kalloc_arena_create_in("refused", config, base, size)), err);
	kt_expect_line(test, why);
}

#define CONFIG(...)	(&(struct kalloc_config){ __VA_ARGS__ })

static void bad_ranges_are_refused(struct kunit *test)
{
	void *base = kt_memory(test, SZ_256K);

	expect_refusal(test, NULL, NULL, SZ_64K, -EINVAL, "does not start at a page");
	expect_refusal(test, NULL, base + 8, SZ_64K, -EINVAL, "does not start at a page");
	expect_refusal(test, NULL, base, 0, -EINVAL, "too small");
	expect_refusal(test, NULL, base, PAGE_SIZE + 8, -EINVAL, "not in whole pages");
	expect_refusal(test, NULL, base, PAGE_MASK, -EINVAL, "above the most");
	expect_refusal(test, CONFIG(.align = SZ_1M), base, SZ_256K, -EINVAL, "too small");
	expect_refusal(test, CONFIG(.max_block = SZ_1M), base, SZ_256K, -EINVAL, "max_block");
	expect_refusal(test, CONFIG(.limit = SZ_64K), base, SZ_64K, -EINVAL, "must be zero");
	expect_refusal(test, CONFIG(.flags = KALLOC_DMA), base, SZ_64K, -EINVAL, "linear map");
	expect_refusal(test, CONFIG(.flags = KALLOC_VIRTUAL), base, SZ_64K, -EINVAL, "need pages");
	expect_refusal(test, CONFIG(.flags = KALLOC_ACCOUNT), base, SZ_64K, -EINVAL, "need pages");
	KUNIT_EXPECT_EQ(test, kalloc_arena_set_limit(kt_arena_in(test, NULL, base, SZ_64K), SZ_1M),
			-EINVAL);
	kt_expect_line(test, "cannot grow");
}

static void memory_in_an_arena_is_refused_and_left_alone(struct kunit *test)
{
	void *base = kt_memory(test, SZ_8M), *last = base + SZ_8M - SZ_64K;
	struct kalloc_arena *arena = kt_arena_in(test, NULL, last, SZ_64K);
	void *p = kt_alloc(test, arena, 1000);
	void *pages = kalloc_aligned(kt_arena(test, .limit = SZ_1M), SZ_64K, PAGE_SIZE, GFP_KERNEL);

	expect_refusal(test, NULL, last, PAGE_SIZE, -EBUSY, "in an arena already");
	expect_refusal(test, NULL, pages, SZ_64K, -EBUSY, "in an arena already");
	/* Under tag-based KASAN, this is another pointer to the same memory. */
	expect_refusal(test, NULL, kasan_reset_tag(pages), SZ_64K, -EBUSY, "in an arena already");
	expect_refusal(test, NULL, base, SZ_8M, -EBUSY, "in an arena already");
	KUNIT_EXPECT_TRUE(test, kt_holds(p, 1000, 0));
	kt_expect_sound(test, arena);
	kt_expect_sound(test, kt_arena_in(test, NULL, base, SZ_8M - SZ_64K));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_policy_stays_inside_the_range),
	KUNIT_CASE(a_large_range_serves_the_largest_blocks),
	KUNIT_CASE(the_memory_is_the_callers_afterwards),
	KUNIT_CASE(metadata_follows_the_size_and_not_the_distance),
	KUNIT_CASE(bad_ranges_are_refused),
	KUNIT_CASE(memory_in_an_arena_is_refused_and_left_alone),
	{}
};

KT_SUITE(range, cases);
