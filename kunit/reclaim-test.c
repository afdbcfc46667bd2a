// SPDX-License-Identifier: GPL-2.0
/* config.reclaim: a cache that lives under an arena's limit. */
#include "../src/api/arena.h"
#include "harness.h"

#define ARENA	SZ_128K
#define ITEM	1000

struct item {
	struct item *next;
	struct kalloc_rcu_head head;
};

/* The oldest item goes first. */
struct cache {
	struct kunit *test;
	struct kalloc_arena *arena;
	struct item *oldest, **end;
	unsigned int calls, depth;
	size_t asked;
	bool by_rcu, allocates, lies;
};

static size_t drop_oldest(struct kalloc_arena *arena, size_t bytes, void *data)
{
	struct cache *cache = data;
	struct item *item = cache->oldest;

	cache->calls++;
	cache->asked = bytes;
	KUNIT_EXPECT_PTR_EQ(cache->test, arena, cache->arena);
	KUNIT_EXPECT_EQ(cache->test, cache->depth++, 0);
	/* This would deadlock if the arena's mutex were held. */
	KUNIT_EXPECT_EQ(cache->test, kalloc_arena_set_limit(arena, ARENA), 0);
	if (cache->allocates) {
		KUNIT_EXPECT_NULL(cache->test, kalloc(arena, ARENA / 2, KT_MAY_BLOCK));
		KUNIT_EXPECT_NULL(cache->test, kalloc_wait(arena, ARENA / 2, KT_MAY_BLOCK,
							   MAX_SCHEDULE_TIMEOUT));
	}
	cache->depth--;
	if (cache->lies || !item)
		return cache->lies;
	cache->oldest = item->next;
	if (!cache->oldest)
		cache->end = &cache->oldest;
	if (cache->by_rcu)
		kalloc_free_rcu(item, head);
	else
		kalloc_free(item);
	return ITEM;
}

static bool add_item(struct cache *cache, gfp_t gfp)
{
	struct item *item = kalloc_zalloc(cache->arena, ITEM, gfp);

	if (item) {
		*cache->end = item;
		cache->end = &item->next;
	}
	return item;
}

/* Its last item has taken the place of its first. */
static struct cache *full_cache(struct kunit *test, size_t reserve)
{
	struct cache *cache = kunit_kzalloc(test, sizeof(*cache), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, cache);
	cache->test = test;
	cache->end = &cache->oldest;
	cache->arena = kt_arena(test, .reserve = reserve, .limit = ARENA, .reclaim = drop_oldest,
				.data = cache);
	while (!cache->calls)
		KUNIT_ASSERT_TRUE(test, add_item(cache, GFP_KERNEL));
	KUNIT_EXPECT_GE(test, kt_stat(cache->arena, used_bytes), ARENA * 9 / 10);
	cache->calls = 0;
	return cache;
}

static void a_cache_drops_no_more_than_it_must(struct kunit *test)
{
	struct cache *cache = full_cache(test, 0);
	unsigned int i;

	for (i = 0; i < 300; i++) {
		cache->by_rcu = i >= 290;
		KUNIT_ASSERT_TRUE(test, add_item(cache, GFP_KERNEL));
	}
	KUNIT_EXPECT_EQ(test, cache->calls, 300);
	KUNIT_EXPECT_EQ(test, cache->asked, ITEM);
	KUNIT_EXPECT_EQ(test, kt_stat(cache->arena, failures), 0);
}

static void every_call_that_may_block_reclaims(struct kunit *test)
{
	void *blocks[50], *p;
	struct cache *cache;

	KUNIT_EXPECT_NOT_NULL(test, kalloc(full_cache(test, ARENA)->arena, ARENA, GFP_KERNEL));
	KUNIT_EXPECT_NOT_NULL(test, kalloc_wait(full_cache(test, 0)->arena, ARENA, GFP_KERNEL, 0));
	cache = full_cache(test, ARENA);
	KUNIT_EXPECT_NOT_NULL(test, kalloc_aligned(cache->arena, 9000, SZ_8K, GFP_NOIO));
	KUNIT_EXPECT_EQ(test, kalloc_bulk(full_cache(test, ARENA)->arena, 2000, GFP_KERNEL,
					  ARRAY_SIZE(blocks), blocks), ARRAY_SIZE(blocks));

	cache = full_cache(test, ARENA);
	p = kalloc_realloc(cache->arena, kt_alloc(test, cache->arena, 5000), 50000, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, p);
	KUNIT_EXPECT_TRUE(test, kt_holds(p, 5000, 0));
}

static void it_is_not_asked_in_vain(struct kunit *test)
{
	struct cache *cache = full_cache(test, ARENA);

	KUNIT_EXPECT_FALSE(test, add_item(cache, KT_ATOMIC));
	KUNIT_EXPECT_NULL(test, kalloc(cache->arena, ARENA + 1, KT_MAY_BLOCK));
	kt_await_worker(cache->arena);
	KUNIT_EXPECT_EQ(test, cache->calls, 0);

	cache->oldest = NULL;
	KUNIT_EXPECT_FALSE(test, add_item(cache, KT_MAY_BLOCK));
	KUNIT_EXPECT_EQ(test, cache->calls, 1);
}

static void it_does_not_recurse(struct kunit *test)
{
	struct cache *cache = full_cache(test, ARENA);

	cache->allocates = true;
	KUNIT_EXPECT_TRUE(test, add_item(cache, GFP_KERNEL));
	KUNIT_EXPECT_NOT_NULL(test, kalloc_wait(cache->arena, ITEM, GFP_KERNEL, HZ));
	KUNIT_EXPECT_EQ(test, cache->calls, 2);
}

static void one_that_frees_nothing_is_given_up(struct kunit *test)
{
	struct cache *cache = full_cache(test, ARENA);

	cache->lies = true;
	KUNIT_EXPECT_FALSE(test, add_item(cache, KT_MAY_BLOCK));
	KUNIT_EXPECT_EQ(test, cache->calls, 32);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_cache_drops_no_more_than_it_must),
	KUNIT_CASE(every_call_that_may_block_reclaims),
	KUNIT_CASE(it_is_not_asked_in_vain),
	KUNIT_CASE(it_does_not_recurse),
	KUNIT_CASE(one_that_frees_nothing_is_given_up),
	{}
};

KT_SUITE(reclaim, cases);
