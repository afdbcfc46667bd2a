// SPDX-License-Identifier: GPL-2.0
/* Memory that is free is not refused, whatever the arena has been through. */
#include <linux/cpumask.h>
#include <linux/math64.h>
#include <linux/mm.h>
#include <linux/prandom.h>

#include "harness.h"
#include "peek.h"

enum order { FORWARD, BACKWARD, SHUFFLED };

/* Blocks that fill an arena. */
struct pile {
	struct kunit *test;
	struct kalloc_arena *arena;
	struct rnd_state random;
	void **block;
	size_t n, room;
};

KUNIT_DEFINE_ACTION_WRAPPER(kvfree_action, kvfree, void *);

static struct pile new_pile(struct kunit *test, struct kalloc_arena *arena, size_t least)
{
	struct pile pile = { test, arena, .room = div_u64(kt_stat(arena, limit_bytes), least) };

	pile.block = kvmalloc_array(pile.room, sizeof(*pile.block), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, pile.block);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, kvfree_action, pile.block), 0);
	kt_seed(&pile.random, pile.room);
	return pile;
}

static u32 below(struct pile *pile, u32 bound)
{
	return prandom_u32_state(&pile->random) % bound;
}

/* Add blocks of @least to @most bytes, until they come to @bytes or one is refused. */
static void pile_up(struct pile *pile, size_t least, size_t most, size_t bytes, gfp_t gfp)
{
	size_t got = 0;

	while (got < bytes && pile->n < pile->room) {
		size_t size = least + below(pile, most - least + 1);

		pile->block[pile->n] = kalloc(pile->arena, size, gfp);
		if (!pile->block[pile->n])
			break;
		pile->n++;
		got += size;
	}
}

/* The last blocks are freed first. */
static void arrange(struct pile *pile, enum order order)
{
	size_t i;

	for (i = 0; order == FORWARD && i < pile->n / 2; i++)
		swap(pile->block[i], pile->block[pile->n - 1 - i]);
	for (i = pile->n; order == SHUFFLED && i > 1; i--) {
		size_t other = below(pile, i);

		swap(pile->block[i - 1], pile->block[other]);
	}
}

static void free_last(struct pile *pile, size_t n)
{
	while (n--)
		kalloc_free(pile->block[--pile->n]);
}

static const struct history {
	const char *desc;
	size_t reserve, limit, least, most;
	enum order order;
	unsigned int cpus, percent;
} histories[] = {
	{ "1M of 16, shuffled", SZ_1M, 0, 16, 16, SHUFFLED, 1, 85 },
	{ "1M of 64, shuffled", SZ_1M, 0, 64, 64, SHUFFLED, 1, 100 },
	{ "1M of 136, shuffled on 4 CPUs", SZ_1M, 0, 136, 136, SHUFFLED, 4, 85 },
	{ "1M of up to 8K, shuffled on 4 CPUs", SZ_1M, 0, 100, SZ_8K, SHUFFLED, 4, 100 },
	{ "1.3M of up to 600, forward on 2 CPUs", 1300 * SZ_1K, 0, 100, 600, FORWARD, 2, 100 },
	{ "2M of 4K, backward on 4 CPUs", SZ_2M, 0, SZ_4K, SZ_4K, BACKWARD, 4, 100 },
	{ "3M of up to 2K, half full, on 3 CPUs", 3 * SZ_1M, 0, 100, SZ_2K, SHUFFLED, 3, 50 },
	{ "16M of up to 16K, shuffled on 4 CPUs", SZ_16M, 0, 200, SZ_16K, SHUFFLED, 4, 100 },
	{ "grown to 4M, of up to 2K, on 4 CPUs", SZ_64K, SZ_4M, 100, SZ_2K, SHUFFLED, 4, 100 },
};

KUNIT_ARRAY_PARAM_DESC(histories, histories, desc);

/* Each CPU has two turns at filling and at freeing. The last one then asks for the large blocks. */
static void caches_cannot_cut_up_an_emptied_arena(struct kunit *test)
{
	const struct history *past = test->param_value;
	struct kalloc_arena *arena = kt_arena(test, .reserve = past->reserve, .limit = past->limit);
	size_t bytes = div_u64(kt_stat(arena, limit_bytes), 100) * past->percent, held, large;
	struct pile pile = new_pile(test, arena, past->least);
	unsigned int turns = 2 * past->cpus, turn, round;
	void *chain, *more;

	for (round = 0; round < 2; round++) {
		for (turn = 0; turn < turns; turn++) {
			kt_move_to(test, 1 + turn % past->cpus);
			pile_up(&pile, past->least, past->most, bytes / turns, KT_MAY_BLOCK);
		}
		arrange(&pile, past->order);
		for (turn = turns; turn; turn--) {
			kt_move_to(test, 1 + turn % past->cpus);
			free_last(&pile, pile.n / turn);
		}
		kt_move_to(test, round);
		held = kt_stat(arena, reserved_bytes);

		/* With IRQs off, no refusal can wake the worker. */
		local_irq_disable();
		large = kt_exhaust(arena, SZ_64K, KT_ATOMIC, &chain);
		local_irq_enable();
		KUNIT_EXPECT_GE(test, large * SZ_64K, held / 4);
		kt_await_worker(arena);
		large += kt_exhaust(arena, SZ_64K, KT_ATOMIC, &more);
		KUNIT_EXPECT_GE(test, large * SZ_64K, held / 10 * 9);
		kt_free_chain(chain);
		kt_free_chain(more);
		kt_await_worker(arena);
	}
}

static void max_block_is_served_again_once_all_is_free(struct kunit *test)
{
	static const size_t cases[][3] = {
		{ SZ_1M, SZ_64K, 64 }, { SZ_1M, 900000, 200 }, { SZ_128K, 100000, 40 },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t max_block = cases[i][1], size = cases[i][2];
		struct kalloc_arena *arena = kt_arena(test, cases[i][0], .max_block = max_block);
		struct pile pile = new_pile(test, arena, size);

		kt_move_to(test, 1);
		pile_up(&pile, size, size, SIZE_MAX, KT_ATOMIC);
		kt_await_worker(arena);
		arrange(&pile, SHUFFLED);
		free_last(&pile, pile.n);
		kt_move_to(test, 0);
		if (kalloc(arena, max_block, KT_ATOMIC))
			continue;
		KUNIT_EXPECT_GT(test, max_block, SZ_64K);
		kt_await_worker(arena);
		KUNIT_EXPECT_NOT_NULL(test, kalloc(arena, max_block, GFP_ATOMIC));
	}
}

/* No second block of the new size fits, and a cached one lies in the way. */
static void an_atomic_realloc_grows_over_a_cached_block(struct kunit *test)
{
	static const size_t small[] = { 16, 200, 1000, SZ_4K, 8000 };
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(small); i++) {
		void *p = kt_alloc(test, arena, 400 * SZ_1K + 8 * i);

		kalloc_free(kt_alloc(test, arena, small[i]));
		KUNIT_EXPECT_PTR_EQ_MSG(test, kalloc_realloc(arena, p, 900 * SZ_1K, GFP_ATOMIC), p,
					"past %zu bytes", small[i]);
		kt_await_worker(arena);
		kalloc_arena_reset(arena);
	}
}

static const struct sieve {
	const char *desc;
	size_t reserve, least, most;
	unsigned int keep;
} sieves[] = {
	{ "one 128 in 31", SZ_1M, 128, 128, 31 },
	{ "one 64 in 7", SZ_128K, 64, 64, 7 },
	{ "one 1K in 3", SZ_256K, SZ_1K, SZ_1K, 3 },
	{ "one 4K in 2", SZ_256K, SZ_4K, SZ_4K, 2 },
	{ "one of up to 700 in 2", SZ_256K, 16, 700, 2 },
	{ "one of up to 12K in 2", SZ_1M, 100, 12000, 2 },
};

KUNIT_ARRAY_PARAM_DESC(sieves, sieves, desc);

/* Sizes are tried from the largest down, and the blocks that were freed are among them. */
static void a_blocking_call_fails_only_if_all_larger_ones_do(struct kunit *test)
{
	const struct sieve *sieve = test->param_value;
	struct kalloc_arena *arena = kt_arena(test, .reserve = sieve->reserve);
	struct pile pile = new_pile(test, arena, sieve->least);
	size_t served = 0, size, i;

	pile_up(&pile, sieve->least, sieve->most, SIZE_MAX, KT_MAY_BLOCK);
	for (size = sieve->least; size >= 8; size /= 2)
		while (kalloc(arena, size, KT_MAY_BLOCK))
			;
	for (i = 0; i < pile.n; i++) {
		if (i % 1000 == 0)
			kt_move_to(test, i / 1000 + 1);
		if (i % sieve->keep)
			kalloc_free(pile.block[i]);
	}
	for (size = SZ_32K; size; size -= 1 + size / 16) {
		void *p = kalloc(arena, size, KT_MAY_BLOCK);

		KUNIT_ASSERT_TRUE_MSG(test, p || !served, "%zu bytes, after %zu", size, served);
		if (p)
			served = size;
		kalloc_free(p);
	}
	KUNIT_EXPECT_EQ(test, served, 1);
}

static void a_full_arena_blames_its_limit(struct kunit *test)
{
	static const size_t sizes[] = { 16, 100, 136, 1000, SZ_4K, 5000, 20000 };
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_512K);
	unsigned int i;
	void *chain;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		kt_exhaust(arena, sizes[i], KT_MAY_BLOCK, &chain);
		KUNIT_EXPECT_NULL(test, kalloc(arena, sizes[i], i % 2 ? GFP_ATOMIC : GFP_KERNEL));
		kt_expect_line(test, "at its limit");
		kt_await_worker(arena);
		kalloc_arena_reset(arena);
	}
}

/* How many bytes a load that comes and goes gets live before its first refusal. */
static size_t peak_of_load(struct pile *pile, u32 load)
{
	size_t peak;

	kt_seed(&pile->random, load);
	do {
		size_t before = pile->n;

		pile_up(pile, 40, 40 << below(pile, 8), SZ_8K, KT_MAY_BLOCK);
		if (pile->n == before)
			break;
		before = below(pile, pile->n);
		swap(pile->block[before], pile->block[pile->n - 1]);
		free_last(pile, 1);
	} while (true);
	peak = kt_stat(pile->arena, used_bytes);
	arrange(pile, SHUFFLED);
	free_last(pile, pile->n);
	return peak;
}

/* Where the first refusal comes is partly chance, so several loads are added up. */
static void a_load_fits_as_well_the_third_time(struct kunit *test)
{
	size_t first = 0, third = 0;
	u32 load;

	for (load = 0; load < 3; load++) {
		struct pile pile = new_pile(test, kt_arena(test, .reserve = SZ_1M), 40);

		first += peak_of_load(&pile, load);
		peak_of_load(&pile, load);
		third += peak_of_load(&pile, load);
	}
	KUNIT_EXPECT_GT(test, first, load * SZ_1M / 4 * 3);
	KUNIT_EXPECT_GT(test, third, first - first / 50);
}

/* The arena has room for @size, but its lists may be damaged. */
static void *expect_served_after_worker(struct kunit *test, struct kalloc_arena *arena, size_t size)
{
	void *p = kalloc(arena, size, KT_ATOMIC);

	kt_await_worker(arena);
	p = p ?: kalloc(arena, size, GFP_ATOMIC);
	KUNIT_EXPECT_NOT_NULL_MSG(test, p, "%zu bytes", size);
	return p;
}

static void an_overflow_into_the_free_tail_loses_none_of_it(struct kunit *test)
{
	struct kalloc_arena *arena = kt_scratch_arena(test, &(struct kalloc_config){ SZ_1M });
	size_t size, by;

	for (size = 10000; size < 40000; size += 20008) {
		for (by = 8; by <= 64; by *= 8) {
			u64 bad_frees = kt_stat(arena, bad_frees);
			void *p = kt_alloc(test, arena, size);

			kt_scribble(p + size, by, 0x41);
			kalloc_free(expect_served_after_worker(test, arena, size));
			expect_served_after_worker(test, arena, 900000);
			KUNIT_EXPECT_GT(test, kt_stat(arena, bad_frees), bad_frees);
			KUNIT_EXPECT_TRUE(test, kt_holds(p, size, 0));
			KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), 0);
			kalloc_arena_reset(arena);
		}
	}
}

static void an_overwritten_link_loses_no_free_block(struct kunit *test)
{
	struct kalloc_arena *arena = kt_scratch_arena(test, &(struct kalloc_config){ SZ_2M });
	struct pile pile = new_pile(test, arena, 9000);
	size_t size, i;

	for (size = 9000; size < 100000; size *= 3) {
		u64 bad_frees = kt_stat(arena, bad_frees);

		pile.n = 0;
		pile_up(&pile, size, size, SIZE_MAX, KT_MAY_BLOCK);
		for (i = 0; i < pile.n / 2; i++)
			kalloc_free(pile.block[2 * i]);
		kt_scribble(pile.block[2 * below(&pile, pile.n / 2)], 8, 0x41);
		for (i = 0; i < pile.n / 2; i++)
			expect_served_after_worker(test, arena, size);
		KUNIT_EXPECT_GT(test, kt_stat(arena, bad_frees), bad_frees);
		KUNIT_EXPECT_EQ(test, kalloc_arena_check(arena), 0);
		kalloc_arena_reset(arena);
	}
}

/* A refusal is wrong if, once the worker has run, only a call that may block is served. */
static void the_worker_finds_what_a_blocking_call_would(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_1M);
	struct pile pile = new_pile(test, arena, 100);
	unsigned int refusals = 0, i;

	pile_up(&pile, 100, SZ_8K, SZ_1M / 10 * 9, KT_MAY_BLOCK);
	for (i = 0; i < 2000 && refusals < 100; i++) {
		size_t size = 100 + below(&pile, SZ_16K >> below(&pile, 4));
		size_t other = below(&pile, pile.n);
		void *p;

		if (i % 50 == 0)
			kt_move_to(test, i / 50);
		p = kalloc(arena, size, KT_ATOMIC);
		if (!p) {
			refusals++;
			kt_await_worker(arena);
			p = kalloc(arena, size, KT_ATOMIC);
		}
		if (!p)
			KUNIT_ASSERT_NULL_MSG(test, kalloc(arena, size, KT_MAY_BLOCK), "%zu", size);
		swap(pile.block[other], pile.block[pile.n - 1]);
		free_last(&pile, p ? below(&pile, 8) > 0 : 1);
		if (p)
			pile.block[pile.n++] = p;
	}
	KUNIT_EXPECT_GT(test, refusals, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(caches_cannot_cut_up_an_emptied_arena, histories_gen_params),
	KUNIT_CASE(max_block_is_served_again_once_all_is_free),
	KUNIT_CASE(an_atomic_realloc_grows_over_a_cached_block),
	KUNIT_CASE_PARAM(a_blocking_call_fails_only_if_all_larger_ones_do, sieves_gen_params),
	KUNIT_CASE(a_full_arena_blames_its_limit),
	KUNIT_CASE(a_load_fits_as_well_the_third_time),
	KUNIT_CASE(an_overflow_into_the_free_tail_loses_none_of_it),
	KUNIT_CASE(an_overwritten_link_loses_no_free_block),
	KUNIT_CASE(the_worker_finds_what_a_blocking_call_would),
	{}
};

KT_SUITE(room, cases);
