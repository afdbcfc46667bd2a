// SPDX-License-Identifier: GPL-2.0
/*
 * The page and slab allocators fail, at each place in turn. The kernel's own
 * fault injection does it, for this task alone, as /proc/self/fail-nth would.
 */
#include <linux/debugfs.h>
#include <linux/sched.h>

#include "variant.h"

#if defined(CONFIG_FAIL_PAGE_ALLOC) && defined(CONFIG_FAILSLAB) && \
	defined(CONFIG_FAULT_INJECTION_DEBUG_FS)

struct setting {
	void *variable;
	size_t size;
	u64 old;
};

static void restore(void *arg)
{
	struct setting *setting = arg;

	memcpy(setting->variable, &setting->old, setting->size);
}

/* The injectors' settings are private to mm, but their debugfs files point to them. */
static void set_until_the_end(struct kunit *test, const char *injector, const char *name,
			      const void *value, size_t size)
{
	struct setting *setting = kunit_kzalloc(test, sizeof(*setting), GFP_KERNEL);
	struct dentry *dir = debugfs_lookup(injector, NULL), *file = debugfs_lookup(name, dir);

	KUNIT_ASSERT_NOT_NULL(test, setting);
	KUNIT_ASSERT_NOT_NULL(test, file);
	*setting = (struct setting){ d_inode(file)->i_private, size };
	dput(file);
	dput(dir);
	memcpy(&setting->old, setting->variable, size);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, restore, setting), 0);
	memcpy(setting->variable, value, size);
}

#define set(test, injector, name, type, value)						\
	do {										\
		type __value = (value);							\
											\
		set_until_the_end(test, injector, name, &__value, sizeof(__value));	\
	} while (0)

static void let_any_allocation_fail(struct kunit *test)
{
	set(test, "failslab", "ignore-gfp-wait", bool, false);
	set(test, "failslab", "verbose", unsigned long, 0);
	set(test, "fail_page_alloc", "ignore-gfp-wait", bool, false);
	set(test, "fail_page_alloc", "verbose", unsigned long, 0);
	set(test, "fail_page_alloc", "min-order", u32, 0);
	kunit_info(test, "expect-warning: page allocation failure\n");
}

/* Every request for 2^@order pages or more fails, while current->make_it_fail is set. */
static void fail_orders_from(struct kunit *test, u32 order)
{
	let_any_allocation_fail(test);
	set(test, "fail_page_alloc", "min-order", u32, order);
	set(test, "fail_page_alloc", "task-filter", bool, true);
	set(test, "fail_page_alloc", "times", int, -1);
	set(test, "fail_page_alloc", "probability", unsigned long, 100);
	current->make_it_fail = 1;
}

/* Whether the allocation that was picked to fail was reached. */
static bool fault_was_met(void)
{
	return !xchg(&current->fail_nth, 0);
}

static const struct kt_variant creations[] = {
	{ "slab", "" }, { "explicit-lifo", "debug" },
};

KUNIT_ARRAY_PARAM_DESC(creations, creations, policy);

static void creation_fails_cleanly_at_each_step(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, SZ_64K + PAGE_SIZE, 0);
	unsigned int nth, refusals = 0;
	bool met = true;

	config.max_block = SZ_64K;
	let_any_allocation_fail(test);
	for (nth = 1; met; nth++) {
		struct kalloc_arena *arena;

		current->fail_nth = nth;
		arena = kalloc_arena_create("short-of-memory", &config);
		met = fault_was_met();
		if (IS_ERR(arena)) {
			KUNIT_ASSERT_TRUE(test, met);
			KUNIT_EXPECT_EQ(test, PTR_ERR(arena), -ENOMEM);
			kt_expect_line(test, "short-of-memory");
			refusals++;
			continue;
		}
		KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, SZ_64K, GFP_ATOMIC));
		kt_expect_sound(test, arena);
		kalloc_arena_destroy(arena);
	}
	/* The arena, the pages, the chunk and the table, at least. */
	KUNIT_EXPECT_GE(test, refusals, 4);
}

static void growth_fails_cleanly_at_each_step(struct kunit *test)
{
	unsigned int nth;
	bool met = true;

	let_any_allocation_fail(test);
	for (nth = 1; met; nth++) {
		struct kalloc_arena *arena = kt_variant_arena(test, SZ_16K, SZ_1M);
		void *p = kt_alloc(test, arena, 1000), *grown;

		current->fail_nth = nth;
		grown = kalloc_realloc(arena, p, 100000, KT_MAY_BLOCK);
		met = fault_was_met();
		KUNIT_EXPECT_TRUE(test, grown || met);
		KUNIT_EXPECT_TRUE(test, kt_holds(grown ?: p, 1000, 0));
		KUNIT_EXPECT_EQ(test, kt_stat(arena, chunks), grown ? 2 : 1);
		KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 1);
		kt_expect_sound(test, arena);
		kalloc_free(grown ?: p);
		kalloc_arena_trim(arena);
		KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_16K);
	}
	KUNIT_EXPECT_GT(test, nth, 4);
}

static void without_large_pages_chunks_are_smaller(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, 32 * PAGE_SIZE, 0);
	struct kalloc_arena *arena;
	void *chain;

	fail_orders_from(test, 4);
	arena = kt_variant_arena(test, 32 * PAGE_SIZE, 64 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), 32 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, chunks), 4);

	KUNIT_EXPECT_NULL(test, kalloc(arena, 8 * PAGE_SIZE + 1, GFP_KERNEL));
	kt_expect_line(test, "page allocator");
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), 32 * PAGE_SIZE);

	KUNIT_EXPECT_GE(test, kt_exhaust(arena, PAGE_SIZE - 100, KT_MAY_BLOCK, &chain), 56);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, chunks), 8);

	config.max_block = 8 * PAGE_SIZE + 1;
	KUNIT_EXPECT_EQ(test, PTR_ERR(kalloc_arena_create(NULL, &config)), -ENOMEM);
	kt_expect_line(test, "page allocator");
	current->make_it_fail = 0;
}

static void an_atomic_call_asks_for_no_memory(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_16K, SZ_64K);
	void *chain;

	let_any_allocation_fail(test);
	current->fail_nth = 1;
	kt_exhaust(arena, 1000, KT_ATOMIC, &chain);
	kt_free_chain(chain);
	KUNIT_EXPECT_FALSE(test, fault_was_met());
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(creation_fails_cleanly_at_each_step, creations_gen_params),
	KUNIT_CASE_PARAM(growth_fails_cleanly_at_each_step, kt_policies),
	KUNIT_CASE_PARAM(without_large_pages_chunks_are_smaller, kt_policies),
	KUNIT_CASE_PARAM(an_atomic_call_asks_for_no_memory, kt_policies),
	{}
};

KT_SUITE(nomem, cases);

#endif
