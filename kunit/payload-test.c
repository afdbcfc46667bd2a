// SPDX-License-Identifier: GPL-2.0
/* What a block holds has no say in whether it is live or free, nor in where others lie. */
#include <linux/prandom.h>

#include "../src/api/arena.h"
#include "peek.h"
#include "variant.h"

#define NR_SLOTS	64
#define ROUNDS		120

/* Each of these writes over the first @size bytes of @p. @other is a live block's address. */

static void write_zeroes(void *p, size_t size, void *other)
{
	kt_scribble(p, size, 0);
}

static void write_poison(void *p, size_t size, void *other)
{
	kt_scribble(p, size, 0x6b);
}

static void write_pairs(void *p, size_t size, unsigned long a, unsigned long b)
{
	unsigned long pair[] = { a, b };
	size_t at;

	for (at = 0; at < size; at += sizeof(pair))
		kt_copy(p + at, pair, min(size - at, sizeof(pair)));
}

static void write_twice_its_address(void *p, size_t size, void *other)
{
	write_pairs(p, size, 0, 2 * (unsigned long)p);
}

static void write_links_to_itself(void *p, size_t size, void *other)
{
	write_pairs(p, size, (unsigned long)p, (unsigned long)p);
}

static void write_links_to_a_live_block(void *p, size_t size, void *other)
{
	write_pairs(p, size, (unsigned long)other, (unsigned long)other);
}

static const struct content {
	const char *desc;
	void (*write)(void *p, size_t size, void *other);
} contents[] = {
	{ "zeroes", write_zeroes },
	{ "poison", write_poison },
	{ "0 and twice its address", write_twice_its_address },
	{ "links to itself", write_links_to_itself },
	{ "links to a live block", write_links_to_a_live_block },
};

KUNIT_ARRAY_PARAM_DESC(contents, contents, desc);

struct slot {
	void *p;
	size_t size;
};

struct churn {
	struct kunit *test;
	struct kalloc_arena *arena;
	struct rnd_state random;
	size_t max;
	struct slot slot[NR_SLOTS];
};

static u32 below(struct churn *churn, u32 bound)
{
	return prandom_u32_state(&churn->random) % bound;
}

static void empty(struct churn *churn, struct slot *slot)
{
	KUNIT_ASSERT_TRUE(churn->test, kt_holds(slot->p, slot->size, slot - churn->slot));
	kalloc_free(slot->p);
	*slot = (struct slot){};
}

static struct slot *renew(struct churn *churn)
{
	struct slot *slot = &churn->slot[below(churn, NR_SLOTS)], *other;
	size_t size = 16 + below(churn, churn->max);
	void *p;

	empty(churn, slot);
	p = kalloc(churn->arena, size, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(churn->test, p);
	for (other = churn->slot; other < churn->slot + NR_SLOTS; other++)
		if (p < other->p + other->size && other->p < p + size)
			KUNIT_FAIL_AND_ABORT(churn->test, "%zu bytes overlap a live block", size);
	*slot = (struct slot){ p, size };
	kt_fill(p, size, slot - churn->slot);
	return slot;
}

/* Run @round again and again amid a churn of small, medium and large blocks, cached and not. */
static void amid_churn(struct kunit *test, void (*round)(struct churn *churn))
{
	static const size_t maxima[] = { 16, 500, 12000 };
	struct churn *churn = kunit_kzalloc(test, sizeof(*churn), GFP_KERNEL);
	unsigned int kind, i;

	KUNIT_ASSERT_NOT_NULL(test, churn);
	churn->test = test;
	for (kind = 0; kind < 2 * ARRAY_SIZE(maxima); kind++) {
		struct kalloc_config config = { SZ_2M, .flags = kind % 2 ? KALLOC_NO_CACHE : 0 };
		void *others;

		churn->arena = kt_scratch_arena(test, &config);
		churn->max = maxima[kind / 2];
		/* Every bug is still counted, and so many lines would take seconds to print. */
		churn->arena->pool.bug_limit.burst = 1;
		kt_seed(&churn->random, kind);
		others = kt_start_runs(test, churn->arena, 24);
		for (i = 0; i < ROUNDS; i++) {
			renew(churn);
			renew(churn);
			round(churn);
		}
		for (i = 0; i < NR_SLOTS; i++)
			empty(churn, &churn->slot[i]);
		kt_free_chain(others);
		kalloc_arena_trim(churn->arena);
		KUNIT_EXPECT_EQ(test, kt_stat(churn->arena, live_blocks), 0);
		KUNIT_EXPECT_EQ(test, kt_stat(churn->arena, used_bytes), 0);
		KUNIT_EXPECT_EQ(test, kalloc_arena_check(churn->arena), 0);
	}
}

/* As a destructor does that runs twice. */
static void free_write_and_free(struct churn *churn)
{
	const struct content *content = churn->test->param_value;
	void *other = renew(churn)->p;
	struct slot *slot = renew(churn), victim = *slot;
	u64 bad_frees;

	empty(churn, slot);
	content->write(victim.p, below(churn, 2) ? 16 : victim.size, other);
	bad_frees = kt_stat(churn->arena, bad_frees);
	KUNIT_ASSERT_EQ(churn->test, kalloc_usable_size(victim.p), 0);
	if (below(churn, 4))
		kalloc_free(victim.p);
	else if (kalloc_realloc(churn->arena, victim.p, 8, KT_ATOMIC))
		KUNIT_FAIL_AND_ABORT(churn->test, "a freed block was resized");
	KUNIT_ASSERT_GT(churn->test, kt_stat(churn->arena, bad_frees), bad_frees);
}

static void no_write_hides_a_second_free(struct kunit *test)
{
	amid_churn(test, free_write_and_free);
}

static void expect_legal_free(struct churn *churn, struct slot *slot)
{
	kalloc_free(slot->p);
	*slot = (struct slot){};
	KUNIT_ASSERT_EQ(churn->test, kt_stat(churn->arena, bad_frees), 0);
}

static void write_and_free(struct churn *churn)
{
	const struct content *content = churn->test->param_value;
	void *other = renew(churn)->p;
	struct slot *slot = renew(churn);

	content->write(slot->p, slot->size, other);
	expect_legal_free(churn, slot);
}

static void no_content_has_a_free_refused(struct kunit *test)
{
	amid_churn(test, write_and_free);
}

/* The best disguise is what a free block did hold, at the same address if that comes back. */
static void disguise_and_free(struct churn *churn)
{
	struct slot *slot = renew(churn), was = *slot;
	size_t kept = min_t(size_t, was.size, 32);
	u8 head[32], tail[32];

	empty(churn, slot);
	kt_copy(head, was.p, kept);
	kt_copy(tail, was.p + was.size - kept, kept);
	slot->p = kt_alloc(churn->test, churn->arena, was.size);
	kt_copy(slot->p + was.size - kept, tail, kept);
	kt_copy(slot->p, head, kept);
	expect_legal_free(churn, slot);
}

static void a_live_block_may_look_like_a_free_one(struct kunit *test)
{
	amid_churn(test, disguise_and_free);
}

struct published {
	struct kalloc_rcu_head head;
};

/* The neighbour's callback is queued behind the victim's, and must not be lost. */
static void a_block_that_awaits_rcu_is_not_freed_again(struct kunit *test)
{
	static const size_t sizes[] = { sizeof(struct published), 600, SZ_4K, 20000 };
	struct kalloc_config config = kt_config(test, SZ_256K, 0);
	struct kalloc_arena *arena = kt_scratch_arena(test, &config);
	struct published *victim[ARRAY_SIZE(sizes)], *neighbour[ARRAY_SIZE(sizes)];
	unsigned int i;

	arena->pool.bug_limit.burst = 1;
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		victim[i] = kt_alloc(test, arena, sizes[i]);
		neighbour[i] = kt_alloc(test, arena, sizes[i]);
	}
	rcu_read_lock();
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		kalloc_free_rcu(victim[i], head);
		kalloc_free_rcu(neighbour[i], head);
		kalloc_free(victim[i]);
		kalloc_free_rcu(victim[i], head);
		kalloc_free_bulk(1, (void **)&victim[i]);
		KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, victim[i], 2 * sizes[i], KT_ATOMIC));
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 2 * ARRAY_SIZE(sizes));
	rcu_read_unlock();
	rcu_barrier();
	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), 4 * ARRAY_SIZE(sizes));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);
	kt_expect_sound(test, arena);
}

/* Some machines fault on a tag that is loaded from an odd address. */
static void a_misaligned_pointer_is_refused(struct kunit *test)
{
	static const size_t sizes[] = { 24, 600, SZ_4K, 20000 };
	struct kalloc_config config = kt_config(test, SZ_256K, 0);
	struct kalloc_arena *arena = kt_scratch_arena(test, &config);
	unsigned int i, bugs = 0;
	int by;

	arena->pool.bug_limit.burst = 1;
	kt_alloc(test, arena, 100);
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *p = kt_alloc(test, arena, sizes[i]);

		for (by = -7; by <= 7; by++) {
			if (!by)
				continue;
			KUNIT_EXPECT_EQ(test, kalloc_usable_size(p + by), 0);
			KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p + by, 8, GFP_KERNEL));
			kalloc_free(p + by);
			bugs += 2;
		}
		KUNIT_EXPECT_TRUE(test, kt_holds(p, sizes[i], 0));
		kalloc_free(p);
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), bugs);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 1);
	kt_expect_sound(test, arena);
}

/* The blocks of a broken chain are found again by their states, and this one only looks lost. */
static void a_live_block_that_is_marked_as_cached_is_not_freed(struct kunit *test)
{
	struct kalloc_arena *arena = kt_scratch_arena(test, &(struct kalloc_config){
		.reserve = SZ_64K });
	void *row[3], *chain;

	kt_alloc_row(test, arena, 600, ARRAY_SIZE(row), row);
	KUNIT_ASSERT_FALSE(test, kt_is_slot(row[1]) || starts_frame(row[1]));
	kt_scribble(header_state(row[1]), 1, STATE_CACHED);
	kalloc_free(row[2]);
	kt_scribble(row[2], CLASS_MIN, 0);
	KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, 600, GFP_KERNEL));
	kt_await_worker(arena);
	KUNIT_ASSERT_TRUE(test, kt_logged("overwritten link"));
	kt_exhaust(arena, 600, KT_MAY_BLOCK, &chain);
	KUNIT_EXPECT_TRUE(test, kt_holds(row[1], 600, 0));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(no_write_hides_a_second_free, contents_gen_params),
	KUNIT_CASE_PARAM(no_content_has_a_free_refused, contents_gen_params),
	KUNIT_CASE(a_live_block_may_look_like_a_free_one),
	KUNIT_CASE(a_live_block_that_is_marked_as_cached_is_not_freed),
	KUNIT_CASE_PARAM(a_block_that_awaits_rcu_is_not_freed_again, kt_variants),
	KUNIT_CASE_PARAM(a_misaligned_pointer_is_refused, kt_policies),
	{}
};

KT_SUITE(payload, cases);
