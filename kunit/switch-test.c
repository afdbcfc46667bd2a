// SPDX-License-Identifier: GPL-2.0
/* Switching a running arena between boundary-tag policies. */
#include "crowd.h"
#include "variant.h"

#define NR_TAG_POLICIES	8
#define NR_BLOCKS	60

static bool has_tags(const char *policy)
{
	return str_has_prefix(policy, "implicit") || str_has_prefix(policy, "explicit") ||
	       str_has_prefix(policy, "segregated");
}

static size_t size_of_block(unsigned int i)
{
	return 1 + i * 997 % 3001;
}

/* From the parameter's policy to each one and back, in an arena of several chunks with holes. */
static void blocks_stay_where_they_are(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_16K, SZ_1M);
	const char *from = kt_config(test, 0, 0).policy, *to;
	void *p[NR_BLOCKS];
	unsigned int i;
	u64 free;

	for (i = 0; i < NR_BLOCKS; i++)
		p[i] = kt_alloc(test, arena, size_of_block(i));
	for (i = 0; i < NR_BLOCKS; i += 2)
		kalloc_free(p[i]);
	free = kt_stat(arena, free_bytes);

	KUNIT_EXPECT_EQ(test, kalloc_arena_set_policy(arena, from), 0);
	for (i = 0; (to = kalloc_policy_name(i)); i++) {
		if (has_tags(from) && has_tags(to)) {
			KUNIT_EXPECT_EQ(test, kalloc_arena_set_policy(arena, to), 0);
			kalloc_free(kt_alloc(test, arena, 1000));
			KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), 0);
			KUNIT_EXPECT_EQ(test, kalloc_arena_set_policy(arena, from), 0);
		} else if (strcmp(from, to)) {
			KUNIT_EXPECT_EQ(test, kalloc_arena_set_policy(arena, to), -EINVAL);
			kt_expect_line(test, "is no boundary-tag policy");
		}
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, free_bytes), free);
	for (i = 1; i < NR_BLOCKS; i += 2) {
		KUNIT_EXPECT_TRUE(test, kt_holds(p[i], size_of_block(i), 0));
		kalloc_free(p[i]);
	}
}

static void an_unknown_policy_is_refused(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .policy = "explicit-lifo");

	KUNIT_EXPECT_EQ(test, kalloc_arena_set_policy(arena, "explicit"), -EINVAL);
	kt_expect_line(test, "known: slab bump");
}

static u64 examined_for(struct kunit *test, struct kalloc_arena *arena, size_t size, void *expected)
{
	u64 before = kt_stat(arena, blocks_examined);
	void *p = kt_alloc(test, arena, size);

	KUNIT_EXPECT_PTR_EQ(test, p, expected);
	kalloc_free(p);
	return kt_stat(arena, blocks_examined) - before;
}

static void the_new_policy_does_the_searching(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .policy = "implicit-first",
					      .flags = KALLOC_SPLIT_FRONT);
	void *large, *exact;
	unsigned int i;

	for (i = 0; i < 100; i++)
		kt_alloc(test, arena, 50);
	large = kt_alloc(test, arena, 500);
	kt_alloc(test, arena, 50);
	exact = kt_alloc(test, arena, 100);
	kt_alloc(test, arena, 50);
	kalloc_free(large);
	kalloc_free(exact);

	KUNIT_EXPECT_EQ(test, examined_for(test, arena, 100, large), 101);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_policy(arena, "explicit-address"), 0);
	KUNIT_EXPECT_EQ(test, examined_for(test, arena, 100, large), 1);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_policy(arena, "segregated"), 0);
	KUNIT_EXPECT_EQ(test, examined_for(test, arena, 100, exact), 1);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_policy(arena, "implicit-best"), 0);
	KUNIT_EXPECT_EQ(test, examined_for(test, arena, 100, exact), 103);
}

static void switch_policy(struct kunit *test, struct kalloc_arena *arena, unsigned int round)
{
	/* The stride changes with each lap, so that the pairs do. */
	unsigned int i = round * (1 + 2 * (round / NR_TAG_POLICIES)) % NR_TAG_POLICIES;

	KUNIT_EXPECT_EQ(test, kalloc_arena_set_policy(arena, kt_tag_policy(i)), 0);
	KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), 0);
}

static const struct kt_variant busy[] = {
	{ "implicit-first", "split-front" },
	{ "implicit-first", "defer-coalesce" },
	{ "implicit-first", "footers" },
};

KUNIT_ARRAY_PARAM_DESC(busy, busy, flags);

/* The arena has room throughout, so not even a caller who cannot sleep may fail. */
static void callers_carry_on_during_switches(struct kunit *test)
{
	struct kalloc_arena *arena = kt_variant_arena(test, SZ_1M, 0);

	kt_run_crowd(test, arena, 1000, switch_policy, 4 * NR_TAG_POLICIES);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(blocks_stay_where_they_are, kt_policies),
	KUNIT_CASE(an_unknown_policy_is_refused),
	KUNIT_CASE(the_new_policy_does_the_searching),
	KUNIT_CASE_PARAM(callers_carry_on_during_switches, busy_gen_params),
	{}
};

KT_SUITE(switch, cases);
