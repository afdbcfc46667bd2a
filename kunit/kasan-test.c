// SPDX-License-Identifier: GPL-2.0
/* Generic KASAN knows a kalloc block's bounds and lifetime as it does a kmalloc block's. */
#include <linux/init.h>
#include <linux/sched.h>

#include "peek.h"
#include "variant.h"

static void need_kasan(struct kunit *test)
{
	if (!IS_ENABLED(CONFIG_KASAN_GENERIC))
		kunit_skip(test, "needs generic KASAN");
}

static const struct access {
	const char *desc, *report;
	size_t size, offset;
	bool freed;
} accesses[] = {
	{ "overflow of a slot", "out-of-bounds", 64, 64 },
	{ "overflow of a heap block", "out-of-bounds", 1001, 1001 },
	{ "use of a freed slot", "use-after-free", 64, 0, true },
	{ "use of a freed heap block", "use-after-free", 20000, 19999, true },
};

KUNIT_ARRAY_PARAM_DESC(accesses, accesses, desc);

/* A report takes long to print, so the next cases read KASAN's shadow instead. */
static void a_bad_access_is_reported(struct kunit *test)
{
	const struct access *access = test->param_value;
	u8 *p;

	need_kasan(test);
	if (!strstr(saved_command_line, "kasan_multi_shot"))
		kunit_skip(test, "needs the kernel parameter kasan_multi_shot");
	p = kt_alloc(test, kt_arena(test, .reserve = SZ_1M), access->size);
	if (access->freed)
		kalloc_free(p);
	KUNIT_ASSERT_EQ(test, kt_log_lines(), 0);

	kunit_info(test, "expect-warning: KASAN: slab-%s in %s\n", access->report, __func__);
	/* KASAN fails the running case if it can find it. */
	WRITE_ONCE(current->kunit_test, NULL);
	READ_ONCE(p[access->offset]);
	WRITE_ONCE(current->kunit_test, test);
	kt_expect_line(test, access->report);
}

static void expect_bounds(struct kunit *test, const void *p, size_t size)
{
	KUNIT_ASSERT_NOT_NULL(test, p);
	KUNIT_EXPECT_TRUE(test, kt_accessible(p) && kt_accessible(p + size - 1));
	KUNIT_EXPECT_FALSE_MSG(test, kt_accessible(p + size), "%zu bytes", size);
}

static void expect_freed(struct kunit *test, const void *p, size_t size)
{
	KUNIT_EXPECT_FALSE_MSG(test, kt_accessible(p) || kt_accessible(p + size - 1), "%zu bytes",
			       size);
}

static void follow_blocks(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t sizes[] = { 1, 12, 16, 24, 61, 128, 504, 1003, 20000 };
	size_t i, n;
	void *p[4];

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		p[0] = kalloc(arena, sizes[i], GFP_KERNEL);
		kalloc_bulk(arena, sizes[i], GFP_KERNEL, 1, &p[1]);
		p[2] = kalloc_zalloc(arena, sizes[i], GFP_KERNEL);
		p[3] = kalloc_aligned(arena, sizes[i], 32, GFP_KERNEL);
		for (n = 0; n < ARRAY_SIZE(p); n++)
			expect_bounds(test, p[n], sizes[i]);
		kalloc_free(p[0]);
		kalloc_free_bulk(ARRAY_SIZE(p) - 1, p + 1);
		for (n = 0; n < ARRAY_SIZE(p); n++)
			expect_freed(test, p[n], sizes[i]);
	}
}

static void follow_realloc(struct kunit *test, struct kalloc_arena *arena)
{
	static const size_t sizes[] = { 300, 297, 301, 2000, 9000, 9001, 8990, 50, 51 };
	size_t had = 0, i;
	void *p = NULL;

	for (i = 0; i < ARRAY_SIZE(sizes); had = sizes[i++]) {
		void *old = p;

		p = kalloc_realloc(arena, old, sizes[i], GFP_KERNEL);
		expect_bounds(test, p, sizes[i]);
		if (old && (old + had - 1 < p || old + had > p + sizes[i]))
			KUNIT_EXPECT_FALSE(test, kt_accessible(old + had - 1));
	}
	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p, SZ_1M, KT_MAY_BLOCK));
	kalloc_arena_check(arena);
	expect_bounds(test, p, had);
	kalloc_arena_reset(arena);
	expect_freed(test, p, had);
}

static void bounds_are_exact(struct kunit *test)
{
	struct kalloc_arena *arena;

	need_kasan(test);
	arena = kt_variant_arena(test, SZ_512K, 0);
	follow_blocks(test, arena);
	follow_realloc(test, arena);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(a_bad_access_is_reported, accesses_gen_params),
	KUNIT_CASE_PARAM(bounds_are_exact, kt_variants),
	{}
};

KT_SUITE(kasan, cases);
