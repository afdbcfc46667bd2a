// SPDX-License-Identifier: GPL-2.0
/* KALLOC_VIRTUAL. tests/guest/pages-fragmented.sh runs it on a machine with only single pages. */
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/mm.h>
#include <linux/prandom.h>
#include <linux/vmalloc.h>

#include "harness.h"

#define LARGE	(SZ_4M + SZ_1M)

#define virtual_arena(test, most)	kt_arena(test, .limit = (most), .flags = KALLOC_VIRTUAL)

static struct page *page_at(const void *p)
{
	return is_vmalloc_addr(p) ? vmalloc_to_page(p) : virt_to_page(p);
}

static void *large(struct kunit *test, struct kalloc_arena *arena, size_t size)
{
	void *p = kalloc(arena, size, GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, p && is_vmalloc_addr(p));
	return p;
}

/* A fixed arena in which every other page is live, so that any larger block is a mapping. */
static struct kalloc_arena *pierced_arena(struct kunit *test, size_t size, unsigned int flags)
{
	struct kalloc_config config = { .reserve = size, .flags = KALLOC_VIRTUAL | flags };
	struct kalloc_arena *arena = kt_scratch_arena(test, &config);
	void *spare = NULL, **p;

	/* With a guard or without, this takes one whole page. */
	while ((p = kalloc_aligned(arena, PAGE_SIZE - 64, PAGE_SIZE, KT_MAY_BLOCK))) {
		if ((unsigned long)p & PAGE_SIZE) {
			*p = spare;
			spare = p;
		}
	}
	kt_free_chain(spare);
	return arena;
}

static void expect_soon_unmapped(struct kunit *test, struct kalloc_arena *arena)
{
	unsigned int tries;

	for (tries = 0; tries < 2000 && kt_stat(arena, cached_bytes) >= LARGE; tries++)
		msleep(20);
	KUNIT_EXPECT_LT(test, kt_stat(arena, cached_bytes), LARGE);
}

static void a_block_can_be_as_large_as_the_limit(struct kunit *test)
{
	struct kalloc_arena *arena = virtual_arena(test, SZ_8M + SZ_1M);
	void *p = kt_alloc(test, arena, SZ_8M + SZ_1M);

	KUNIT_EXPECT_TRUE(test, kt_holds(p, SZ_8M + SZ_1M, 0));
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(p), SZ_8M + SZ_1M);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), SZ_8M + SZ_1M);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 1);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, allocs), 1);
	KUNIT_EXPECT_NULL(test, kalloc(arena, 1, KT_MAY_BLOCK));
	kalloc_free(p);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes) + kt_stat(arena, live_blocks), 0);
	KUNIT_EXPECT_EQ(test, kalloc_arena_trim(arena), SZ_8M + SZ_1M);
	KUNIT_EXPECT_EQ(test, kalloc_size_roundup(arena, LARGE + 1), LARGE + PAGE_SIZE);
}

static void a_failure_names_its_cause_and_takes_nothing(struct kunit *test)
{
	struct kalloc_arena *arena = virtual_arena(test, SZ_8M);
	size_t huge = SIZE_MAX;

	OPTIMIZER_HIDE_VAR(huge);
	KUNIT_EXPECT_NULL(test, kalloc(arena, SZ_8M + 1, GFP_KERNEL));
	kt_expect_line(test, "no block can be that large");
	KUNIT_EXPECT_NULL(test, kalloc(virtual_arena(test, SIZE_MAX), huge, GFP_KERNEL));
	kt_expect_line(test, "no block can be that large");
	KUNIT_EXPECT_NULL(test, kalloc(arena, LARGE, GFP_ATOMIC));
	kt_expect_line(test, "has to be mapped and the call cannot sleep");
	KUNIT_EXPECT_NULL(test, kalloc_aligned(arena, LARGE, 2 * PAGE_SIZE, KT_MAY_BLOCK));
	large(test, arena, LARGE);
	KUNIT_EXPECT_NULL(test, kalloc(arena, LARGE, GFP_KERNEL));
	kt_expect_line(test, "at its limit");
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), LARGE);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 4);
	KUNIT_EXPECT_NULL(test, kalloc(kt_arena(test, .limit = SZ_8M), LARGE, KT_MAY_BLOCK));
}

struct errand {
	struct irq_work work;
	struct kalloc_arena *arena;
	void *p;
};

static void free_and_take_again(struct irq_work *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	kalloc_free(errand->p);
	errand->p = kalloc(errand->arena, LARGE - 100, GFP_ATOMIC | __GFP_ZERO);
}

static void an_interrupt_can_free_a_mapping_and_take_it_again(struct kunit *test)
{
	struct kalloc_arena *arena = virtual_arena(test, SZ_8M);
	u8 *p = kt_alloc(test, arena, LARGE);
	struct errand errand = { IRQ_WORK_INIT_HARD(free_and_take_again), arena, p };

	irq_work_queue(&errand.work);
	irq_work_sync(&errand.work);
	KUNIT_ASSERT_PTR_EQ(test, errand.p, (void *)p);
	KUNIT_EXPECT_NULL(test, memchr_inv(p + LARGE - SZ_64K, 0, SZ_64K - 100));
	kalloc_free(p);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, frees), 2);
	expect_soon_unmapped(test, arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, free_bytes), kt_stat(arena, reserved_bytes));
}

static void freed_mappings_serve_any_other_size(struct kunit *test)
{
	struct kalloc_arena *arena = pierced_arena(test, 512 * PAGE_SIZE, 0);
	void *chain;

	KUNIT_EXPECT_EQ(test, kt_exhaust(arena, PAGE_SIZE + 1, KT_MAY_BLOCK, &chain), 128);
	kt_free_chain(chain);
	kalloc_free(large(test, arena, 256 * PAGE_SIZE));
	KUNIT_EXPECT_EQ(test, kt_exhaust(arena, PAGE_SIZE, KT_MAY_BLOCK, &chain), 256);
	kt_expect_sound(test, arena);
}

static void realloc_keeps_the_pages_and_seldom_maps(struct kunit *test)
{
	struct kalloc_arena *arena = virtual_arena(test, SZ_32M);
	void *p = kt_alloc(test, arena, KALLOC_MAX_SIZE), *before;
	struct page *first = page_at(p), *last = page_at(p + SZ_256K - 1);
	unsigned int moves = 0;
	size_t size;

	for (size = SZ_4M; size <= SZ_32M; size += SZ_256K) {
		before = p;
		p = kalloc_realloc(arena, p, size, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL_MSG(test, p, "%zu bytes", size);
		moves += p != before;
	}
	KUNIT_EXPECT_LT(test, moves, 20);
	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, p, SZ_32M + 1, KT_MAY_BLOCK));
	p = kalloc_realloc(arena, p, SZ_256K - 1, GFP_KERNEL);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), SZ_256K);
	KUNIT_EXPECT_TRUE(test, page_at(p) == first && page_at(p + SZ_256K - 2) == last);
	KUNIT_EXPECT_TRUE(test, kt_holds(p, SZ_256K - 1, 0));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, allocs), 1);
}

static void a_failed_realloc_leaves_the_block(struct kunit *test)
{
	struct kalloc_arena *arena = virtual_arena(test, SZ_8M);
	void *whole = kt_alloc(test, arena, SZ_64K), *mapped = kt_alloc(test, arena, LARGE);

	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, whole, LARGE, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, mapped, SZ_8M, KT_MAY_BLOCK));
	KUNIT_EXPECT_NULL(test, kalloc_realloc(arena, mapped, LARGE + 1, KT_ATOMIC));
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(whole), SZ_64K);
	KUNIT_EXPECT_TRUE(test, kt_holds(whole, SZ_64K, 0) && kt_holds(mapped, LARGE, 0));
	KUNIT_EXPECT_PTR_EQ(test, kalloc_realloc(arena, mapped, 1, GFP_ATOMIC), mapped);
}

static void callers_bugs_are_refused(struct kunit *test)
{
	struct kalloc_config config = { .limit = SZ_8M, .flags = KALLOC_VIRTUAL };
	struct kalloc_arena *arena = kt_scratch_arena(test, &config);
	void *adopted = kt_alloc(test, arena, SZ_256K);
	struct kalloc_rcu_head *p = kalloc_realloc(arena, adopted, LARGE, GFP_KERNEL);
	struct { struct kalloc_rcu_head head; } *object = (void *)p;

	kalloc_free(adopted);
	kt_expect_line(test, "second free");
	kalloc_free(p + 1);
	kt_expect_line(test, "interior pointer");
	KUNIT_EXPECT_NULL(test, kalloc_realloc(kalloc_default_arena(), p, 1, GFP_KERNEL));
	kt_expect_line(test, "wrong arena");
	rcu_read_lock();
	kalloc_free_rcu(object, head);
	kalloc_free(p);
	kalloc_free_rcu(object, head);
	rcu_read_unlock();
	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), 5);
	rcu_barrier();
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);

	p = large(test, arena, LARGE);
	kalloc_free(p);
	kalloc_free(p);
	KUNIT_EXPECT_EQ(test, kalloc_usable_size(p), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), 6);
	kt_expect_sound(test, arena);
}

static void a_reset_takes_live_and_freed_mappings(struct kunit *test)
{
	struct kalloc_arena *arena = virtual_arena(test, SZ_16M);
	void *live = large(test, arena, LARGE), *freed = large(test, arena, LARGE);

	kalloc_free(freed);
	kalloc_arena_reset(arena);
	KUNIT_EXPECT_TRUE(test, !vmalloc_to_page(live) && !vmalloc_to_page(freed));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes) + kt_stat(arena, live_blocks), 0);
	large(test, arena, SZ_16M);
}

static void debug_and_track_cover_mappings(struct kunit *test)
{
	struct kalloc_config config = {
		.limit = SZ_16M,
		.flags = KALLOC_VIRTUAL | KALLOC_DEBUG | KALLOC_TRACK,
	};
	struct kalloc_arena *arena = kalloc_arena_create(NULL, &config);
	u8 *p;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	p = kalloc(arena, LARGE, GFP_KERNEL);
	OPTIMIZER_HIDE_VAR(p);
	if (p && (!IS_ENABLED(CONFIG_KASAN) || !IS_ENABLED(CONFIG_KASAN_VMALLOC))) {
		p[LARGE] = 0;
		kalloc_free(p);
		kt_expect_line(test, "overflow into the red zone");
	} else {
		kalloc_free(p);
	}
	KUNIT_EXPECT_NOT_NULL(test, kalloc_realloc(arena, kalloc(arena, SZ_1M, GFP_KERNEL),
						   LARGE + 1, GFP_KERNEL));
	kalloc_arena_destroy(arena);
	kt_expect_line(test, "still live: 5242881 bytes in 1 blocks");
}

static size_t free_the_hoard(struct kalloc_arena *arena, size_t bytes, void *hoard)
{
	size_t size = kalloc_usable_size(*(void **)hoard);

	kalloc_free(xchg((void **)hoard, NULL));
	return size;
}

static void reclaim_makes_room_for_a_mapping(struct kunit *test)
{
	void *hoard = NULL;
	struct kalloc_arena *arena = kt_arena(test, .limit = SZ_8M, .flags = KALLOC_VIRTUAL,
					      .reclaim = free_the_hoard, .data = &hoard);

	hoard = large(test, arena, LARGE);
	large(test, arena, SZ_8M);
	KUNIT_EXPECT_NULL(test, hoard);
}

struct later {
	struct delayed_work work;
	void *p;
};

static void free_later(struct work_struct *work)
{
	kalloc_free(container_of(work, struct later, work.work)->p);
}

static void a_waiter_gets_a_mapping(struct kunit *test)
{
	struct kalloc_arena *arena = virtual_arena(test, SZ_8M);
	struct later later = { .p = kalloc_wait(arena, LARGE, GFP_KERNEL, 0) };

	KUNIT_ASSERT_NOT_NULL(test, later.p);
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, LARGE, KT_MAY_BLOCK, 2));
	KUNIT_EXPECT_NULL(test, kalloc_wait(virtual_arena(test, SZ_1M), SZ_2M, KT_MAY_BLOCK,
					    MAX_SCHEDULE_TIMEOUT));
	INIT_DELAYED_WORK_ONSTACK(&later.work, free_later);
	schedule_delayed_work(&later.work, HZ / 10);
	KUNIT_EXPECT_NOT_NULL(test, kalloc_wait(arena, SZ_8M, GFP_KERNEL, 60 * HZ));
	flush_delayed_work(&later.work);
	destroy_delayed_work_on_stack(&later.work);
}

static void expect_refusal(struct kunit *test, struct kalloc_config config, const char *why)
{
	config.limit = SZ_1M;
	config.flags |= KALLOC_VIRTUAL;
	KUNIT_EXPECT_EQ(test, PTR_ERR(kalloc_arena_create(NULL, &config)), -EINVAL);
	kt_expect_line(test, why);
}

static void what_cannot_work_is_refused(struct kunit *test)
{
	expect_refusal(test, (struct kalloc_config){ .flags = KALLOC_DMA }, "not safe for dma");
	expect_refusal(test, (struct kalloc_config){ .align = 2 * PAGE_SIZE }, "than a page");
	if (kalloc_policy_name(1))
		expect_refusal(test, (struct kalloc_config){ .policy = kalloc_policy_name(1) },
			       "only the slab policy");
}

#define SLOTS	12

struct slot {
	void *p;
	size_t size;
	u8 seed;
};

/* Resize, allocate or free one block, in one of the ways that there are. True if it is mapped. */
static bool change(struct kunit *test, struct kalloc_arena *arena, struct slot *slot, u32 r)
{
	size_t size = r % 8 ? 1 + (r >> 8) % (PAGE_SIZE << (r >> 3) % 6) : 0;
	size_t align = r % 13 ? 8 : 2 * PAGE_SIZE, kept = min(size, slot->size);
	gfp_t gfp = (r % 5 ? KT_MAY_BLOCK : KT_ATOMIC) | __GFP_ZERO;
	void *p = kalloc_realloc_aligned(arena, slot->p, size, align, gfp);

	if (!p) {
		KUNIT_EXPECT_TRUE(test, size > slot->size || align > 8);
		KUNIT_ASSERT_TRUE(test, kt_holds(slot->p, slot->size, slot->seed));
		return false;
	}
	KUNIT_ASSERT_TRUE(test, !size || IS_ALIGNED((unsigned long)p, align));
	KUNIT_ASSERT_TRUE(test, kt_holds(p, kept, slot->seed));
	KUNIT_ASSERT_NULL(test, memchr_inv(p + kept, 0, size - kept));
	KUNIT_ASSERT_GE(test, kalloc_usable_size(p), size);
	*slot = (struct slot){ p, size, r };
	kt_fill(p, size, slot->seed);
	return size && is_vmalloc_addr(p);
}

static void churn(struct kunit *test, unsigned int flags)
{
	struct kalloc_arena *arena = pierced_arena(test, 192 * PAGE_SIZE, flags);
	u64 blocks = kt_stat(arena, live_blocks), bytes = kt_stat(arena, used_bytes);
	struct slot slots[SLOTS] = {};
	unsigned int i, mapped = 0;
	struct rnd_state random;

	prandom_seed_state(&random, flags);
	for (i = 0; i < 400; i++) {
		/* Part of the way through, the heap gets larger blocks to serve too. */
		if (i == 250)
			kalloc_arena_set_limit(arena, 256 * PAGE_SIZE);
		mapped += change(test, arena, &slots[prandom_u32_state(&random) % SLOTS],
				 prandom_u32_state(&random));
	}
	KUNIT_EXPECT_GT(test, mapped, 50);
	for (i = 0; i < SLOTS; i++)
		kalloc_free(slots[i].p);
	kalloc_arena_trim(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), blocks);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), bytes);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), 0);
	kt_expect_sound(test, arena);
}

static void random_calls_keep_contents_and_counts(struct kunit *test)
{
	churn(test, 0);
	churn(test, KALLOC_DEBUG);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_block_can_be_as_large_as_the_limit),
	KUNIT_CASE(a_failure_names_its_cause_and_takes_nothing),
	KUNIT_CASE(an_interrupt_can_free_a_mapping_and_take_it_again),
	KUNIT_CASE(freed_mappings_serve_any_other_size),
	KUNIT_CASE(realloc_keeps_the_pages_and_seldom_maps),
	KUNIT_CASE(a_failed_realloc_leaves_the_block),
	KUNIT_CASE(callers_bugs_are_refused),
	KUNIT_CASE(a_reset_takes_live_and_freed_mappings),
	KUNIT_CASE(debug_and_track_cover_mappings),
	KUNIT_CASE(reclaim_makes_room_for_a_mapping),
	KUNIT_CASE(a_waiter_gets_a_mapping),
	KUNIT_CASE(what_cannot_work_is_refused),
	KUNIT_CASE(random_calls_keep_contents_and_counts),
	{}
};

KT_SUITE(virtual, cases);
