// SPDX-License-Identifier: GPL-2.0
/* The tools for stock kernels: KALLOC_DEBUG, KALLOC_TRACK and fault injection. */
#include <linux/mm.h>
#include <linux/poison.h>

#include "peek.h"
#include "variant.h"

static struct kalloc_arena *debug_arena(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, SZ_64K, 0);

	config.flags |= KALLOC_DEBUG;
	return kt_scratch_arena(test, &config);
}

static void a_one_byte_overflow_is_reported(struct kunit *test)
{
	static const size_t sizes[] = { 1, 32, 1000 };
	struct kalloc_arena *arena = debug_arena(test);
	void *p;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		p = kt_alloc(test, arena, sizes[i]);
		kt_flip(p + sizes[i]);
		kalloc_free(p);
		KUNIT_EXPECT_TRUE(test, kt_logged("at %p, caller %s", p, __func__));
		kt_expect_line(test, "red zone");
	}

	/* The red zone follows the size. */
	p = kalloc_realloc(arena, kt_alloc(test, arena, 500), 490, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, p);
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);
	kt_flip(p + 490);
	kalloc_free(kalloc_realloc(arena, p, 900, GFP_KERNEL));
	kt_expect_line(test, "red zone");

	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), ARRAY_SIZE(sizes) + 1);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);
	kt_expect_sound(test, arena);
}

static void a_live_blocks_overflow_is_found(struct kunit *test)
{
	struct kalloc_arena *arena = debug_arena(test);
	void *p = kt_alloc(test, arena, 40);

	kt_flip(p + 40);
	KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), -EUCLEAN);
	KUNIT_EXPECT_TRUE(test, kt_logged("at %p", p));
	kt_expect_line(test, "red zone of the block from kt_alloc");
	kalloc_arena_reset(arena);
	kt_expect_line(test, "red zone");
	kt_expect_sound(test, arena);
}

static void a_write_after_free_is_reported(struct kunit *test)
{
	struct kalloc_arena *arena = debug_arena(test);
	void *p = kt_alloc(test, arena, 100);
	unsigned int i;

	kalloc_free(p);
	KUNIT_EXPECT_TRUE(test, kt_all(p, 100, want_init_on_free() ? 0 : POISON_FREE));
	kt_flip(p + 99);
	KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), -EUCLEAN);
	KUNIT_EXPECT_TRUE(test, kt_logged("at %p", p));
	kt_expect_line(test, "write after free");

	/* With no check, when the block's turn comes to be used again. */
	p = kt_alloc(test, arena, 100);
	kalloc_free(p);
	kt_flip(p);
	for (i = 0; i < 300 && !kt_log_lines(); i++) {
		void *other = kt_alloc(test, arena, 100);

		KUNIT_ASSERT_PTR_NE(test, other, p);
		kalloc_free(other);
	}
	KUNIT_EXPECT_TRUE(test, kt_logged("at %p", p));
	kt_expect_line(test, "write after free");
	kt_expect_sound(test, arena);
}

/* Each returns something else than its call's result, which would make that a tail call. */
static noinline bool leak_many(struct kalloc_arena *arena)
{
	void *p[5];

	return kalloc_bulk(arena, 30, GFP_KERNEL, ARRAY_SIZE(p), p);
}

static noinline bool leak_by_realloc(struct kalloc_arena *arena, void *p)
{
	return kalloc_realloc(arena, p, 7000, GFP_KERNEL);
}

static void destroy_names_who_leaked(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, SZ_64K, 0);
	struct kalloc_arena *arena;

	config.flags |= KALLOC_TRACK;
	arena = kalloc_arena_create("leaky", &config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	KUNIT_EXPECT_TRUE(test, leak_many(arena));
	kalloc_arena_reset(arena);

	kalloc_free(kalloc(arena, 30, GFP_KERNEL));
	KUNIT_EXPECT_TRUE(test, leak_many(arena));
	KUNIT_EXPECT_TRUE(test, leak_by_realloc(arena, kalloc(arena, 300, GFP_KERNEL)));
	kalloc_free(kalloc(arena, 30, GFP_KERNEL));
	kalloc_arena_destroy(arena);

	KUNIT_EXPECT_EQ(test, kt_log_lines(), 2);
	KUNIT_EXPECT_TRUE(test, kt_logged("still live: 150 bytes in 5 blocks from leak_many"));
	KUNIT_EXPECT_TRUE(test, kt_logged("7000 bytes in 1 blocks from leak_by_realloc"));
}

static const struct injection {
	const char *desc;
	unsigned int nth, every;
	const char *outcome;
} injections[] = {
	{ "first", 1, 0, "x........" },
	{ "fourth", 4, 0, "...x....." },
	{ "every one", 0, 1, "xxxxxxxxx" },
	{ "every third", 0, 3, "..x..x..x" },
	{ "both", 2, 4, ".x.x...x." },
	{ "neither", 0, 0, "........." },
};

KUNIT_ARRAY_PARAM_DESC(injections, injections, desc);

static void faults_are_injected(struct kunit *test)
{
	const struct injection *param = test->param_value;
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M);
	char outcome[10] = "";
	size_t failed = 0, i;

	/* Neither a warm cache nor the earlier setting may make a difference. */
	kalloc_free(kt_alloc(test, arena, 64));
	kalloc_arena_inject_faults(arena, 5, 0);
	kalloc_free(kt_alloc(test, arena, 64));
	kalloc_arena_inject_faults(arena, param->nth, param->every);
	for (i = 0; i < sizeof(outcome) - 1; i++) {
		void *p = kalloc(arena, 64, i % 2 ? KT_ATOMIC | __GFP_ZERO : KT_MAY_BLOCK);

		outcome[i] = p ? '.' : 'x';
		failed += !p;
		kalloc_free(p);
	}
	KUNIT_EXPECT_STREQ(test, outcome, param->outcome);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), failed);

	kalloc_arena_inject_faults(arena, 0, 0);
	for (i = 0; i < 9; i++)
		kalloc_free(kt_alloc(test, arena, 64));
}

static void each_block_and_each_growth_is_a_call(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M);
	void *p = kt_alloc(test, arena, 1000), *blocks[4];

	kalloc_arena_inject_faults(arena, 4, 0);
	KUNIT_EXPECT_EQ(test, kalloc_bulk(arena, 64, GFP_KERNEL, 4, blocks), 0);
	kt_expect_line(test, "injected");
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 1);

	kalloc_arena_inject_faults(arena, 2, 0);
	KUNIT_EXPECT_PTR_EQ(test, kalloc_realloc(arena, p, 500, GFP_KERNEL), p);
	KUNIT_EXPECT_NOT_NULL(test, kalloc_aligned(arena, 64, 64, GFP_KERNEL));
	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p, 2000, KT_MAY_BLOCK));
	KUNIT_EXPECT_TRUE(test, kt_holds(p, 500, 0));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(a_one_byte_overflow_is_reported, kt_policies),
	KUNIT_CASE_PARAM(a_live_blocks_overflow_is_found, kt_policies),
	KUNIT_CASE_PARAM(a_write_after_free_is_reported, kt_policies),
	KUNIT_CASE_PARAM(destroy_names_who_leaked, kt_policies),
	KUNIT_CASE_PARAM(faults_are_injected, injections_gen_params),
	KUNIT_CASE(each_block_and_each_growth_is_a_call),
	{}
};

KT_SUITE(guard, cases);
