// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying arenas: names, configs, and what each field of a config buys. */
#include <linux/dma-mapping.h>
#include <linux/init.h>
#include <linux/kmsg_dump.h>
#include <linux/mm.h>
#include <linux/nodemask.h>

#include "../src/api/arena.h"
#include "variant.h"

#define NAME_63	"a-name-of-sixty-three-characters-which-is-the-most-there-can-be"

static_assert(sizeof(NAME_63) == KALLOC_NAME_MAX);

static const struct kalloc_config one_page = { .reserve = 1 };

static const struct bad_config {
	const char *desc, *cause;
	struct kalloc_config config;
} bad_configs[] = {
	{ "no size", "both zero", {} },
	{ "limit below reserve", "limit is below", { .reserve = SZ_1M, .limit = SZ_512K } },
	{ "endless reserve", "reserve is above", { .reserve = SIZE_MAX, .limit = SIZE_MAX } },
	{ "align 24", "align", { .reserve = SZ_64K, .align = 24 } },
	{ "align 2G", "align", { .reserve = SZ_64K, .align = SZ_2G } },
	{ "unknown flag", "flags", { .reserve = SZ_64K, .flags = KALLOC_ALL_FLAGS + 1 } },
	{ "unknown policy", "\"tlsf\"", { .reserve = SZ_64K, .policy = "tlsf" } },
	{ "part of a policy", "\"implicit\"", { .reserve = SZ_64K, .policy = "implicit" } },
	{ "empty policy", "policy", { .reserve = SZ_64K, .policy = "" } },
	{ "node -1", "node", { .reserve = SZ_64K, .flags = KALLOC_BIND_NODE, .node = -1 } },
	{ "absent node", "node",
	  { .reserve = SZ_64K, .flags = KALLOC_BIND_NODE, .node = MAX_NUMNODES } },
	{ "max_block above the reserve", "max_block",
	  { .reserve = SZ_64K, .max_block = SZ_64K + 1 } },
	{ "max_block and no reserve", "max_block", { .limit = SZ_1M, .max_block = 8 } },
	{ "max_block too large", "max_block",
	  { .reserve = SZ_8M, .max_block = KALLOC_MAX_SIZE + 1 } },
};

KUNIT_ARRAY_PARAM_DESC(bad_configs, bad_configs, desc);

static void a_bad_config_is_refused(struct kunit *test)
{
	const struct bad_config *bad = test->param_value;

	KUNIT_EXPECT_EQ(test, PTR_ERR(kalloc_arena_create("bad", &bad->config)), -EINVAL);
	kt_expect_line(test, bad->cause);
}

static const struct bad_name {
	const char *desc, *name, *cause;
	int err;
} bad_names[] = {
	{ "empty", "", "empty", -EINVAL },
	{ "too long", NAME_63 "x", "too long", -EINVAL },
	{ "slash", "a/b", "'/'", -EINVAL },
	{ "space", "a b", "white space", -EINVAL },
	{ "tab", "\ta", "white space", -EINVAL },
	{ "newline", "a\n", "white space", -EINVAL },
	{ "dot", ".", "file name", -EINVAL },
	{ "dot dot", "..", "file name", -EINVAL },
	{ "taken", "default", "taken", -EEXIST },
};

KUNIT_ARRAY_PARAM_DESC(bad_names, bad_names, desc);

static void a_bad_name_is_refused(struct kunit *test)
{
	const struct bad_name *bad = test->param_value;

	KUNIT_EXPECT_EQ(test, PTR_ERR(kalloc_arena_create(bad->name, &one_page)), bad->err);
	kt_expect_line(test, bad->cause);
}

static void a_name_is_copied_and_held_until_destroy(struct kunit *test)
{
	char name[] = NAME_63;
	struct kalloc_arena *arena = kalloc_arena_create(name, &one_page);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	name[0] = 'x';
	KUNIT_EXPECT_EQ(test, PTR_ERR(kalloc_arena_create(NAME_63, &one_page)), -EEXIST);
	kalloc_arena_destroy(arena);

	arena = kalloc_arena_create(NAME_63, &one_page);
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, arena);
	kalloc_arena_destroy(arena);
}

static void a_numbered_name_avoids_those_taken(struct kunit *test)
{
	struct kalloc_arena *first = kt_checked_arena(test, &one_page), *taker;
	char name[KALLOC_NAME_MAX];
	unsigned int n;

	KUNIT_ASSERT_EQ(test, kstrtouint(first->pool.name + strlen("arena-"), 10, &n), 0);
	snprintf(name, sizeof(name), "arena-%u", n + 1);
	taker = kalloc_arena_create(name, &one_page);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, taker);
	KUNIT_EXPECT_STRNEQ(test, kt_checked_arena(test, &one_page)->pool.name, name);
	kalloc_arena_destroy(taker);
}

static void sizes_are_rounded_up_to_pages(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = 2 * PAGE_SIZE + 1);

	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), 3 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), 3 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, chunks), 1);

	arena = kt_arena(test, .limit = PAGE_SIZE + 1);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), 2 * PAGE_SIZE);

	arena = kt_arena(test, .reserve = SZ_8M + PAGE_SIZE, .limit = SIZE_MAX);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_8M + PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), SIZE_MAX);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, chunks), 3);
	KUNIT_EXPECT_GT(test, kt_stat(arena, largest_free), SZ_4M / 8 * 7);
}

/* Creation succeeds exactly when an arena with that reserve serves the block. */
static void max_block_is_exact(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, SZ_16K, 0);
	const size_t size = SZ_16K - 40;
	struct kalloc_arena *arena;

	for (;; config.reserve += SZ_16K) {
		bool served;

		config.max_block = 0;
		served = kalloc(kt_checked_arena(test, &config), size, KT_ATOMIC);
		config.max_block = size;
		arena = kalloc_arena_create(NULL, &config);
		kalloc_arena_destroy(arena);
		KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(arena), served ? 0 : -EINVAL);
		if (served)
			break;
	}
}

static void align_holds_for_start_and_length(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, 0, SZ_16M);

	for (config.align = 2; config.align <= SZ_32K; config.align *= 128) {
		struct kalloc_arena *arena = kt_checked_arena(test, &config);
		void *p = NULL;
		size_t size;

		for (size = 1; size < SZ_64K; size = 5 * size + 1) {
			p = kalloc_realloc(arena, p, size, GFP_KERNEL);
			KUNIT_ASSERT_NOT_NULL(test, p);
			KUNIT_EXPECT_EQ(test, (unsigned long)p % max(config.align, 8), 0);
			KUNIT_EXPECT_EQ(test, kalloc_usable_size(p) % config.align, 0);
			kt_alloc(test, arena, size);
		}
	}
}

/* A device writes whole cache lines. If one held a tag or a neighbour, this would show. */
static void dma_blocks_own_their_cache_lines(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, SZ_64K, 0);
	size_t line = max(dma_get_cache_alignment(), cache_line_size()), i;
	struct kalloc_arena *arena;
	void *p[16];

	config.flags = KALLOC_DMA;
	arena = kt_checked_arena(test, &config);
	for (i = 0; i < ARRAY_SIZE(p); i++) {
		size_t size = kalloc_size_roundup(arena, 1 + 23 * i);

		p[i] = kt_alloc(test, arena, size);
		KUNIT_EXPECT_EQ(test, (unsigned long)p[i] % line, 0);
		KUNIT_EXPECT_EQ(test, size % line, 0);
	}
	kt_expect_sound(test, arena);
	for (i = 0; i < ARRAY_SIZE(p); i++) {
		KUNIT_EXPECT_TRUE(test, kt_holds(p[i], ALIGN(1 + 23 * i, line), 0));
		kalloc_free(p[i]);
	}
}

static void a_bound_arena_stays_on_its_node(struct kunit *test)
{
	int node;

	if (num_node_state(N_MEMORY) < 2)
		kunit_skip(test, "needs two NUMA nodes");
	for_each_node_state(node, N_MEMORY) {
		struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_64K, .limit = SZ_1M,
						      .flags = KALLOC_BIND_NODE, .node = node);
		void **p;

		/* The reserve, a chunk that the worker adds, and those that a caller adds. */
		KUNIT_EXPECT_NULL(test, kalloc(arena, SZ_64K + 1, KT_ATOMIC));
		kt_await_worker(arena);
		KUNIT_EXPECT_GT(test, kt_exhaust(arena, 30000, KT_MAY_BLOCK, (void **)&p), 24);
		for (; p; p = *p)
			KUNIT_EXPECT_EQ(test, page_to_nid(virt_to_page(p)), node);
	}
}

static void destroy_frees_live_blocks_too(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, 3 * PAGE_SIZE, SZ_1M);
	struct kalloc_arena *arena = kalloc_arena_create(NULL, &config);
	void *p[2];
	size_t i;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	p[0] = kalloc(arena, 40, GFP_KERNEL);
	p[1] = kalloc(arena, 50000, GFP_KERNEL);
	kalloc_arena_destroy(arena);

	for (i = 0; i < ARRAY_SIZE(p); i++) {
		KUNIT_ASSERT_NOT_NULL(test, p[i]);
		KUNIT_EXPECT_EQ(test, kalloc_usable_size(p[i]), 0);
		/* Free, or someone else's by now: either way without kalloc's many references. */
		KUNIT_EXPECT_LT(test, page_count(virt_to_page(p[i])), 100);
	}
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);
}

static void the_default_arena_cannot_be_destroyed(struct kunit *test)
{
	struct kalloc_arena *arena = kalloc_default_arena();

	kalloc_arena_destroy(NULL);
	kalloc_arena_destroy(ERR_PTR(-ENOMEM));
	KUNIT_EXPECT_EQ(test, kt_log_lines(), 0);
	kalloc_arena_destroy(arena);
	kt_expect_line(test, "default arena");

	KUNIT_EXPECT_GE(test, kt_stat(arena, reserved_bytes), SZ_4M);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, limit_bytes), SZ_64M);
	KUNIT_EXPECT_STREQ(test, arena->pool.policy->name, "slab");
	kalloc_free(kt_alloc(test, arena, 100));
}

static bool logged_since_boot(const char *text)
{
	struct kmsg_dump_iter iter;
	char line[256];
	size_t len;

	kmsg_dump_rewind(&iter);
	while (kmsg_dump_get_line(&iter, false, line, sizeof(line), &len))
		if (strnstr(line, text, len))
			return true;
	return false;
}

/* Built in, there is no load that could fail. */
static void a_typo_at_boot_gives_a_warning_and_the_defaults(struct kunit *test)
{
	struct kalloc_arena *arena = kalloc_default_arena();

	if (!strstr(saved_command_line, "kalloc.policy=typo") &&
	    !strstr(saved_command_line, "kalloc.flags=typo"))
		kunit_skip(test, "needs kalloc.policy=typo or kalloc.flags=typo");
	KUNIT_EXPECT_TRUE(test, logged_since_boot("\"typo\""));
	KUNIT_EXPECT_TRUE(test, logged_since_boot("default settings"));
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	KUNIT_EXPECT_EQ(test, arena->pool.flags, 0);
	kalloc_free(kt_alloc(test, arena, 100));
}

static void policies_are_listed(struct kunit *test)
{
	static const char *const names[] = {
		"slab", "bump", "implicit-first", "implicit-next", "implicit-best", "explicit-lifo",
		"explicit-address", "explicit-best", "segregated-pow2", "segregated",
		"simple-segregated", "buddy",
	};
	unsigned int i;

	kalloc_arena_create(NULL, &(struct kalloc_config){ .reserve = 1, .policy = "?" });
	for (i = 0; i < ARRAY_SIZE(names); i++) {
		KUNIT_EXPECT_STREQ(test, kalloc_policy_name(i), names[i]);
		KUNIT_EXPECT_TRUE(test, kt_logged(" %s", names[i]));
	}
	KUNIT_EXPECT_NULL(test, kalloc_policy_name(i));
	KUNIT_EXPECT_NULL(test, kalloc_policy_name(UINT_MAX));
}

static const struct flag_text {
	const char *desc, *text;
	int flags;
} flag_texts[] = {
	{ "none", "", 0 },
	{ "separators alone", " ,\t\r\n", 0 },
	{ "any case and spacing", " Footers,\tNO-SPLIT\r\n", KALLOC_FOOTERS | KALLOC_NO_SPLIT },
	{ "twice", "dma,dma", KALLOC_DMA },
	{ "first few", "no-cache debug", KALLOC_NO_CACHE | KALLOC_DEBUG },
	{ "next few", "track,bind-node", KALLOC_TRACK | KALLOC_BIND_NODE },
	{ "defer", "defer-coalesce", KALLOC_DEFER_COALESCE },
	{ "copy", "copy-realloc", KALLOC_COPY_REALLOC },
	{ "front", "split-front", KALLOC_SPLIT_FRONT },
	{ "eager", "eager-break", KALLOC_EAGER_BREAK },
	{ "cut short", "debug,foot", -EINVAL },
	{ "run on", "debugger", -EINVAL },
};

KUNIT_ARRAY_PARAM_DESC(flag_texts, flag_texts, desc);

static void flags_are_parsed(struct kunit *test)
{
	const struct flag_text *param = test->param_value;
	unsigned int flags = UINT_MAX;

	KUNIT_EXPECT_EQ(test, kalloc_parse_flags(param->text, &flags), min(param->flags, 0));
	KUNIT_EXPECT_EQ(test, flags, param->flags < 0 ? UINT_MAX : param->flags);
	if (param->flags < 0)
		kt_expect_line(test, "known: no-cache debug track");
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_typo_at_boot_gives_a_warning_and_the_defaults),
	KUNIT_CASE_PARAM(a_bad_config_is_refused, bad_configs_gen_params),
	KUNIT_CASE_PARAM(a_bad_name_is_refused, bad_names_gen_params),
	KUNIT_CASE(a_name_is_copied_and_held_until_destroy),
	KUNIT_CASE(a_numbered_name_avoids_those_taken),
	KUNIT_CASE(sizes_are_rounded_up_to_pages),
	KUNIT_CASE_PARAM(max_block_is_exact, kt_policies),
	KUNIT_CASE_PARAM(align_holds_for_start_and_length, kt_policies),
	KUNIT_CASE_PARAM(dma_blocks_own_their_cache_lines, kt_policies),
	KUNIT_CASE(a_bound_arena_stays_on_its_node),
	KUNIT_CASE_PARAM(destroy_frees_live_blocks_too, kt_policies),
	KUNIT_CASE(the_default_arena_cannot_be_destroyed),
	KUNIT_CASE(policies_are_listed),
	KUNIT_CASE_PARAM(flags_are_parsed, flag_texts_gen_params),
	{}
};

KT_SUITE(arena, cases);
