// SPDX-License-Identifier: GPL-2.0
/* kmalloc's habits: arrays, copies, bulk calls, cleanup, RCU, devres, and the init_on_* options. */
#include <kunit/device.h>
#include <linux/delay.h>
#include <linux/mm.h>

#include "peek.h"
#include "variant.h"

static void free_ignores_what_is_no_block(struct kunit *test)
{
	u64 bad = kt_stat(kalloc_default_arena(), bad_frees);

	kalloc_free(NULL);
	kalloc_free(ZERO_SIZE_PTR);
	kalloc_free_bulk(0, NULL);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(NULL), 0);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(ZERO_SIZE_PTR), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(kalloc_default_arena(), bad_frees), bad);
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);
}

static void an_array_that_overflows_is_refused(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K);

	KUNIT_EXPECT_GE(test, kalloc_usable_size(kalloc_array(arena, 30, 70, GFP_KERNEL)), 2100);
	KUNIT_EXPECT_PTR_EQ(test, kalloc_array(arena, 0, SIZE_MAX, GFP_KERNEL), ZERO_SIZE_PTR);
	/* These products wrap round to 0 and to 16. */
	KUNIT_EXPECT_NULL(test, kalloc_array(arena, SIZE_MAX / 2 + 1, 2, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_array(arena, 16, SIZE_MAX / 16 + 2, KT_MAY_BLOCK));
}

static void copies(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K);
	void *from = kt_alloc(test, arena, 40000);
	void *to = kalloc_memdup(arena, from, 999, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, to);
	KUNIT_EXPECT_PTR_NE(test, to, from);
	KUNIT_EXPECT_TRUE(test, kt_holds(to, 999, 0));
	KUNIT_EXPECT_NULL(test, kalloc_memdup(arena, from, 40000, KT_MAY_BLOCK));
	KUNIT_EXPECT_PTR_EQ(test, kalloc_memdup(arena, from, 0, GFP_KERNEL), ZERO_SIZE_PTR);

	KUNIT_EXPECT_STREQ(test, kalloc_strdup(arena, "sixteen letters.", GFP_KERNEL),
			   "sixteen letters.");
	KUNIT_EXPECT_STREQ(test, kalloc_strdup(arena, "", GFP_KERNEL), "");
	KUNIT_EXPECT_NULL(test, kalloc_strdup(arena, NULL, GFP_KERNEL));
}

static void the_compiler_knows_a_blocks_size(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K);
	void *p = kalloc(arena, 21, GFP_KERNEL);

	KUNIT_EXPECT_EQ(test, __builtin_object_size(p, 0), 21);
	p = kalloc_realloc(arena, p, 33, GFP_KERNEL);
	KUNIT_EXPECT_EQ(test, __builtin_object_size(p, 0), 33);
	p = kalloc_aligned(arena, 45, 64, GFP_KERNEL);
	KUNIT_EXPECT_EQ(test, __builtin_object_size(p, 0), 45);
}

static void bulk_gives_all_or_none(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_64K, 0);
	void *p[80];
	size_t i;

	KUNIT_ASSERT_EQ(test, kalloc_bulk(arena, 100, GFP_ATOMIC | __GFP_ZERO, 50, p), 50);
	for (i = 0; i < 50; i++) {
		KUNIT_EXPECT_TRUE(test, kt_all(p[i], 100, 0));
		kt_fill(p[i], 100, i);
	}
	for (i = 0; i < 50; i++)
		KUNIT_EXPECT_TRUE(test, kt_holds(p[i], 100, i));
	kalloc_free_bulk(50, p);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, frees), 50);

	KUNIT_EXPECT_EQ(test, kalloc_bulk(arena, 1000, KT_MAY_BLOCK, ARRAY_SIZE(p), p), 0);
	KUNIT_EXPECT_EQ(test, kalloc_bulk(arena, 1000, GFP_KERNEL, 0, p), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);
	KUNIT_EXPECT_EQ(test, kalloc_bulk(arena, 0, GFP_KERNEL, 2, p), 2);
	KUNIT_EXPECT_PTR_EQ(test, p[1], ZERO_SIZE_PTR);
}

static void bulk_free_takes_any_mixture(struct kunit *test)
{
	struct kalloc_arena *slab = kt_arena(test, .reserve = SZ_1M);
	struct kalloc_arena *buddy = kt_arena(test, .reserve = SZ_64K, .policy = "buddy");
	void *p[] = {
		kt_alloc(test, slab, 16), NULL, kt_alloc(test, slab, 16), kt_alloc(test, buddy, 16),
		ZERO_SIZE_PTR, kt_alloc(test, slab, 700), kt_alloc(test, slab, 70000),
	};

	kalloc_free_bulk(ARRAY_SIZE(p), p);
	KUNIT_EXPECT_EQ(test, kt_stat(slab, frees), 4);
	KUNIT_EXPECT_EQ(test, kt_stat(buddy, frees), 1);
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);
}

static void *leave_scope(struct kalloc_arena *arena)
{
	void *dropped __free(kalloc_free) = kalloc(arena, 10, GFP_KERNEL);
	void *kept __free(kalloc_free) = kalloc(arena, 10, GFP_KERNEL);
	void *error __free(kalloc_free) = ERR_PTR(-EIO);

	return_ptr(kept);
}

static void a_block_is_freed_with_its_scope(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K);

	KUNIT_EXPECT_GE(test, kalloc_usable_size(leave_scope(arena)), 10);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, frees), 1);
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);
}

struct published {
	u8 data[300];
	struct kalloc_rcu_head head;
};

static void an_rcu_free_waits_for_readers(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K);
	struct published *p = kt_alloc(test, arena, sizeof(*p)), *none = NULL;

	kalloc_free_rcu(none, head);
	rcu_read_lock();
	kalloc_free_rcu(p, head);
	mdelay(20);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 1);
	KUNIT_EXPECT_TRUE(test, kt_holds(p->data, sizeof(p->data), 0));
	rcu_read_unlock();
	rcu_barrier();
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);
}

/* A free that arrived later would be reported, or would free the next block at its address. */
static void reset_and_destroy_wait_for_rcu_frees(struct kunit *test)
{
	struct kalloc_arena *arena = kalloc_arena_create(NULL, &(struct kalloc_config){ SZ_64K });
	struct published *p;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	p = kt_alloc(test, arena, sizeof(*p));
	kalloc_free_rcu(p, head);
	kalloc_arena_reset(arena);
	p = kt_alloc(test, arena, sizeof(*p));
	rcu_barrier();
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 1);

	kalloc_free_rcu(p, head);
	kalloc_arena_destroy(arena);
	rcu_barrier();
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);
}

static void a_managed_arena_goes_with_its_device(struct kunit *test)
{
	struct device *dev = kunit_device_register(test, "kalloc-test");
	const struct kalloc_config config = { .reserve = SZ_64K };
	struct kalloc_arena *arena;
	void *p;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	arena = devm_kalloc_arena_create(dev, "managed", &config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	p = kt_alloc(test, arena, 100);
	KUNIT_EXPECT_EQ(test, PTR_ERR(devm_kalloc_arena_create(dev, "managed", &config)), -EEXIST);

	kunit_device_unregister(test, dev);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(p), 0);
	arena = kalloc_arena_create("managed", &config);
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, arena);
	kalloc_arena_destroy(arena);
}

static void init_on_alloc_zeroes_every_block(struct kunit *test)
{
	struct kalloc_arena *arena;
	size_t size, round;

	if (!want_init_on_alloc(0))
		kunit_skip(test, "needs init_on_alloc=1");
	arena = kt_variant_arena(test, SZ_1M, 0);
	for (size = 10; size < SZ_32K; size *= 3) {
		for (round = 0; round < 4; round++) {
			void *p = kalloc(arena, size, GFP_KERNEL);

			KUNIT_ASSERT_NOT_NULL(test, p);
			KUNIT_EXPECT_TRUE(test, kt_all(p, size, 0));
			kt_fill(p, size, 0);
			p = kalloc_realloc(arena, p, 2 * size, GFP_KERNEL);
			KUNIT_ASSERT_NOT_NULL(test, p);
			KUNIT_EXPECT_TRUE(test, kt_all(p + size, size, 0));
			kt_fill(p, 2 * size, 0);
			kalloc_free(p);
		}
	}
}

/* Tags and links go into freed memory, but never 16 bytes in a row of what the caller wrote. */
static void expect_wiped(struct kunit *test, void *p, size_t size)
{
	size_t i;

	for (i = 0; i + 16 <= size; i += 8)
		KUNIT_ASSERT_FALSE_MSG(test, kt_all(p + i, 16, 0xee), "%zu of %zu", i, size);
}

static void init_on_free_wipes_every_block(struct kunit *test)
{
	struct kalloc_arena *arena;
	size_t size, round;
	void *p;

	if (!want_init_on_free())
		kunit_skip(test, "needs init_on_free=1");
	arena = kt_variant_arena(test, SZ_1M, 0);
	for (size = 40; size < SZ_32K; size *= 3) {
		for (round = 0; round < 4; round++) {
			p = memset(kt_alloc(test, arena, size), 0xee, size);
			kalloc_free(round % 2 ? p : kalloc_realloc(arena, p, size / 2, GFP_KERNEL));
			expect_wiped(test, p, size);
		}
	}
	p = memset(kt_alloc(test, arena, 1000), 0xee, 1000);
	kalloc_arena_reset(arena);
	expect_wiped(test, p, 1000);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(free_ignores_what_is_no_block),
	KUNIT_CASE(an_array_that_overflows_is_refused),
	KUNIT_CASE(copies),
	KUNIT_CASE(the_compiler_knows_a_blocks_size),
	KUNIT_CASE_PARAM(bulk_gives_all_or_none, kt_policies),
	KUNIT_CASE(bulk_free_takes_any_mixture),
	KUNIT_CASE(a_block_is_freed_with_its_scope),
	KUNIT_CASE(an_rcu_free_waits_for_readers),
	KUNIT_CASE(reset_and_destroy_wait_for_rcu_frees),
	KUNIT_CASE(a_managed_arena_goes_with_its_device),
	KUNIT_CASE_PARAM(init_on_alloc_zeroes_every_block, kt_policies),
	KUNIT_CASE_PARAM(init_on_free_wipes_every_block, kt_policies),
	{}
};

KT_SUITE(helpers, cases);
