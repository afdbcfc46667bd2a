// SPDX-License-Identifier: GPL-2.0
/* kalloc_wait(): what wakes a waiter, in which order, and what cannot keep it waiting. */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/prandom.h>

#include "../src/api/arena.h"
#include "harness.h"

#define ARENA		SZ_1M
#define LARGE		(700 * SZ_1K)

/* A waiter looks by itself after 5 seconds, which must not pass for a wake-up. */
#define WOKEN_WITHIN	(4 * HZ)
#define SERVED_WITHIN	(40 * HZ)

/**
 * struct actor - a thread that uses an arena until the case ends
 * @arena: which
 * @size: what it asks for
 * @gfp: how; 0 for kalloc_wait()
 * @window: the most blocks that it holds
 * @task: the thread
 * @p: the block that a waiter has got
 * @done: a waiter has returned, or a rival has got as many blocks as it can
 * @refused: its calls that returned NULL
 */
struct actor {
	struct kalloc_arena *arena;
	size_t size;
	gfp_t gfp;
	unsigned int window;
	struct task_struct *task;
	void *p;
	struct completion done;
	unsigned long refused;
};

static void stop_actor(void *data)
{
	struct actor *actor = data;

	kthread_stop(actor->task);
	put_task_struct(actor->task);
}

static struct actor *start(struct kunit *test, int (*play)(void *), unsigned int cpu,
			   struct actor like)
{
	struct actor *actor = kunit_kzalloc(test, sizeof(*actor), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, actor);
	*actor = like;
	init_completion(&actor->done);
	actor->task = kthread_create(play, actor, "kalloc-actor");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, actor->task);
	kthread_bind(actor->task, cpumask_nth(cpu % num_online_cpus(), cpu_online_mask));
	wake_up_process(get_task_struct(actor->task));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop_actor, actor), 0);
	return actor;
}

static int wait_once(void *data)
{
	struct actor *actor = data;

	actor->p = kalloc_wait(actor->arena, actor->size, KT_MAY_BLOCK | __GFP_ZERO, SERVED_WITHIN);
	complete_all(&actor->done);
	return 0;
}

/* Returns once the waiter sleeps in the queue. */
static struct actor *start_waiter(struct kunit *test, struct kalloc_arena *arena, size_t size)
{
	struct actor *actor = start(test, wait_once, 1, (struct actor){ arena, size });
	unsigned int asleep = 0;

	while (asleep < 3) {
		KUNIT_ASSERT_FALSE_MSG(test, completion_done(&actor->done), "it did not wait");
		asleep = READ_ONCE(actor->task->__state) == TASK_UNINTERRUPTIBLE ? asleep + 1 : 0;
		usleep_range(1000, 2000);
	}
	return actor;
}

static void *served(struct kunit *test, struct actor *actor, long within)
{
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&actor->done, within));
	KUNIT_ASSERT_NOT_NULL(test, actor->p);
	KUNIT_EXPECT_GE(test, kalloc_usable_size(actor->p), actor->size);
	KUNIT_EXPECT_NULL(test, memchr_inv(actor->p, 0, actor->size));
	return actor->p;
}

static void *pop(void **chain)
{
	void **p = *chain;

	*chain = *p;
	return p;
}

static void a_free_wakes_it_under_every_policy(struct kunit *test)
{
	const char *policy;
	unsigned int i;

	for (i = 0; (policy = kalloc_policy_name(i)); i++) {
		struct kalloc_arena *arena = kt_arena(test, .limit = SZ_64K, .policy = policy);
		struct actor *waiter;
		void *chain;

		kt_exhaust(arena, 1000, KT_MAY_BLOCK, &chain);
		waiter = start_waiter(test, arena, 1000);
		kt_free_chain(chain);
		served(test, waiter, WOKEN_WITHIN);
	}
}

static void free_in_task(void *p)
{
	kalloc_free(p);
}

static void free_in_irq(void *p)
{
	smp_call_function_single(cpumask_last(cpu_online_mask), free_in_task, p, true);
}

static void free_under_scheduler_lock(void *p)
{
	struct task_struct *waiter = arena_of(kalloc_frame_of(p)->chunk->pool)->waiters.first;

	raw_spin_lock_irq(&waiter->pi_lock);
	kalloc_free(p);
	raw_spin_unlock_irq(&waiter->pi_lock);
}

/* This is what an NMI meets that has interrupted kalloc. */
static void free_under_heap_lock(void *p)
{
	struct kalloc_heap *heap = heap_of(kalloc_frame_of(p)->chunk, p);
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);

	kalloc_heap_enter(heap, &call);
	kalloc_free(p);
	kalloc_heap_unlock(heap);
}

static void free_by_rcu(void *p)
{
	struct {
		struct kalloc_rcu_head head;
	} *object = p;

	kalloc_free_rcu(object, head);
}

static void free_in_bulk(void *p)
{
	kalloc_free_bulk(1, &p);
}

static void any_one_free_wakes_it(struct kunit *test)
{
	static void (*const ways[])(void *) = {
		free_in_task, free_in_irq, free_under_scheduler_lock, free_under_heap_lock,
		free_by_rcu, free_in_bulk,
	};
	static const unsigned int flags[] = { 0, KALLOC_NO_CACHE, KALLOC_DEBUG };
	unsigned int i, way;

	for (i = 0; i < ARRAY_SIZE(flags); i++) {
		struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_128K, .flags = flags[i]);
		void *chain;

		kt_exhaust(arena, 256, KT_MAY_BLOCK, &chain);
		for (way = 0; way < ARRAY_SIZE(ways); way++) {
			struct actor *waiter = start_waiter(test, arena, 256);

			ways[way](pop(&chain));
			served(test, waiter, WOKEN_WITHIN);
		}
	}
}

static void room_of_any_other_kind_wakes_it(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = ARENA);
	void *p = kt_alloc(test, arena, LARGE);
	struct actor *waiter;

	waiter = start_waiter(test, arena, LARGE);
	KUNIT_EXPECT_PTR_EQ(test, kalloc_realloc(arena, p, 100 * SZ_1K, GFP_KERNEL), p);
	served(test, waiter, WOKEN_WITHIN);

	waiter = start_waiter(test, arena, LARGE);
	kalloc_arena_reset(arena);
	served(test, waiter, WOKEN_WITHIN);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 1);

	waiter = start_waiter(test, arena, LARGE);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_limit(arena, 2 * ARENA), 0);
	served(test, waiter, WOKEN_WITHIN);
}

static void cached_blocks_do_not_keep_it_waiting(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = ARENA);
	void *chain, *p;

	kt_exhaust(arena, 200, KT_MAY_BLOCK, &chain);
	kt_free_chain(chain);
	KUNIT_ASSERT_GT(test, kt_stat(arena, cached_bytes), 0);
	kt_move_to(test, 1);
	p = kalloc_wait(arena, ARENA, GFP_KERNEL, 0);
	KUNIT_ASSERT_NOT_NULL(test, p);

	/* Once nobody waits, the caches work again. */
	kalloc_free(p);
	kalloc_free(kt_alloc(test, arena, 200));
	KUNIT_EXPECT_GT(test, kt_stat(arena, cached_bytes), 0);
}

static void it_times_out(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = ARENA);
	unsigned long began;

	kt_alloc(test, arena, LARGE);
	began = jiffies;
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, LARGE, GFP_KERNEL, HZ / 10));
	KUNIT_EXPECT_GE(test, jiffies - began, HZ / 10);
	kt_expect_line(test, "the arena is at its limit");
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, LARGE, KT_MAY_BLOCK, 0));
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, LARGE, KT_MAY_BLOCK, -1));
	KUNIT_EXPECT_EQ(test, kt_stat(arena, failures), 3);
	KUNIT_EXPECT_PTR_EQ(test, kalloc_wait(arena, 0, GFP_KERNEL, 0), ZERO_SIZE_PTR);
}

/* If any of these calls waited, the case would never end. */
static void it_does_not_wait_in_vain(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = 600 * SZ_1K, .limit = ARENA);
	const long never = MAX_SCHEDULE_TIMEOUT;
	struct actor *waiter;

	kt_alloc(test, arena, 100);
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, ARENA + 1, KT_MAY_BLOCK, never));
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, LARGE, KT_MAY_BLOCK, never));
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, SZ_1G, KT_MAY_BLOCK, never));
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, 600 * SZ_1K, KT_ATOMIC, never));
	kalloc_arena_inject_faults(arena, 1, 0);
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, 100, KT_MAY_BLOCK, never));

	/* The reserve is large enough, but none of its chunks is. */
	arena = kt_arena(test, .reserve = 3 * SZ_64K, .policy = "buddy");
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, SZ_128K, KT_MAY_BLOCK, never));

	arena = kt_arena(test, .limit = ARENA);
	kt_alloc(test, arena, SZ_512K);
	waiter = start_waiter(test, arena, LARGE);
	KUNIT_ASSERT_EQ(test, kalloc_arena_set_limit(arena, SZ_512K), 0);
	KUNIT_EXPECT_TRUE(test, wait_for_completion_timeout(&waiter->done, WOKEN_WITHIN));
	KUNIT_EXPECT_NULL(test, waiter->p);
}

static void waiters_are_served_in_order(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_128K);
	struct actor *waiters[5];
	unsigned int i, later;
	void *chain;

	kt_exhaust(arena, 512, KT_MAY_BLOCK, &chain);
	for (i = 0; i < ARRAY_SIZE(waiters); i++)
		waiters[i] = start_waiter(test, arena, 512);
	KUNIT_EXPECT_NULL(test, kalloc_wait(arena, 512, GFP_KERNEL, 0));
	kt_expect_line(test, "a caller of kalloc_wait() comes first");
	for (i = 0; i < ARRAY_SIZE(waiters); i++) {
		kalloc_free(pop(&chain));
		served(test, waiters[i], WOKEN_WITHIN);
		for (later = i + 1; later < ARRAY_SIZE(waiters); later++)
			KUNIT_EXPECT_FALSE(test, completion_done(&waiters[later]->done));
	}
}

static void a_holder_gets_the_small_blocks_that_it_needs(struct kunit *test)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = ARENA);
	void *held = kt_alloc(test, arena, LARGE), *p;
	unsigned long began = jiffies;
	struct actor *waiter = start_waiter(test, arena, LARGE);
	unsigned int i;

	/* This has to queue, and may pass only when the waiter is overdue. */
	p = kalloc_wait(arena, 100, GFP_KERNEL, SERVED_WITHIN);
	KUNIT_EXPECT_NOT_NULL(test, p);
	KUNIT_EXPECT_GE(test, jiffies - began, HZ);
	kalloc_free(p);

	/* These add up to many times what is free, and some of their frees are saved. */
	for (i = 0; i < 200; i++) {
		kalloc_free(kt_alloc(test, arena, 20000));
		usleep_range(100, 200);
	}
	KUNIT_EXPECT_GT(test, READ_ONCE(arena->waiters.savings.round), 0);
	KUNIT_EXPECT_FALSE(test, completion_done(&waiter->done));
	kalloc_free(held);
	served(test, waiter, SERVED_WITHIN);
}

/* Take blocks up to the window or a refusal, and then replace a random one, again and again. */
static int rival(void *data)
{
	struct actor *actor = data;
	void **blocks = kcalloc(actor->window, sizeof(*blocks), GFP_KERNEL | __GFP_NOFAIL);
	struct rnd_state random;
	unsigned int n = 0, i;

	prandom_seed_state(&random, current->pid);
	while (!kthread_should_stop()) {
		void *p = actor->gfp ? kalloc(actor->arena, actor->size, actor->gfp) :
				       kalloc_wait(actor->arena, actor->size, KT_MAY_BLOCK, 1);

		actor->refused += !p;
		if (p)
			blocks[n++] = p;
		if (n && (!p || n == actor->window)) {
			complete_all(&actor->done);
			i = prandom_u32_state(&random) % n;
			kalloc_free(blocks[i]);
			blocks[i] = blocks[--n];
		}
		cond_resched();
	}
	kalloc_free_bulk(n, blocks);
	kfree(blocks);
	return 0;
}

/* A waiter for a large block, and a rival who has taken the room for it in small ones. */
struct contest {
	struct actor *waiter, *rival;
};

static struct contest begin(struct kunit *test, gfp_t gfp, unsigned int window, size_t reserve)
{
	struct kalloc_arena *arena = kt_arena(test, .reserve = reserve, .limit = ARENA);
	struct actor *other = start(test, rival, 1, (struct actor){ arena, 3000, gfp, window });

	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&other->done, SERVED_WITHIN));
	return (struct contest){ start(test, wait_once, 0, (struct actor){ arena, LARGE }), other };
}

static void outlast(struct kunit *test, struct contest contest)
{
	wait_for_completion(&contest.waiter->done);
	KUNIT_EXPECT_NOT_NULL_MSG(test, contest.waiter->p, "%pGg, window %u", &contest.rival->gfp,
				  contest.rival->window);
	kunit_release_action(test, stop_actor, contest.rival);
}

static void small_calls_cannot_starve_it(struct kunit *test)
{
	/* Rivals who queue sleep a tick for each free, so these three take their time together. */
	struct contest slow[] = {
		begin(test, 0, 200, ARENA), begin(test, 0, 1000, ARENA), begin(test, 0, 1000, 0),
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(slow); i++)
		outlast(test, slow[i]);
	for (i = 0; i < 2; i++) {
		outlast(test, begin(test, KT_MAY_BLOCK, 1000, i * ARENA));
		outlast(test, begin(test, KT_ATOMIC, 1000, i * ARENA));
	}
	outlast(test, begin(test, KT_ATOMIC, 200, ARENA));
}

static int take_turns(void *data)
{
	struct actor *actor = data;
	unsigned int i;

	for (i = 0; i < actor->window; i++) {
		void *p = kalloc_wait(actor->arena, actor->size, GFP_KERNEL, SERVED_WITHIN);

		actor->refused += !p;
		if (i % 2)
			schedule();
		(i % 3 ? free_in_task : free_in_irq)(p);
	}
	complete_all(&actor->done);
	return 0;
}

static void many_waiters_all_get_through(struct kunit *test)
{
	static const size_t sizes[] = { 64, 5000, 8192, 9000, 12000, 16384 };
	struct kalloc_arena *arena = kt_arena(test, .reserve = SZ_16K);
	struct actor *actors[ARRAY_SIZE(sizes)];
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++)
		actors[i] = start(test, take_turns, i, (struct actor){ arena, sizes[i], 0, 200 });
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		wait_for_completion(&actors[i]->done);
		KUNIT_EXPECT_EQ(test, actors[i]->refused, 0);
	}
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&arena->caches.pauses), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_free_wakes_it_under_every_policy),
	KUNIT_CASE(any_one_free_wakes_it),
	KUNIT_CASE(room_of_any_other_kind_wakes_it),
	KUNIT_CASE(cached_blocks_do_not_keep_it_waiting),
	KUNIT_CASE(it_times_out),
	KUNIT_CASE(it_does_not_wait_in_vain),
	KUNIT_CASE(waiters_are_served_in_order),
	KUNIT_CASE_SLOW(a_holder_gets_the_small_blocks_that_it_needs),
	KUNIT_CASE_SLOW(small_calls_cannot_starve_it),
	KUNIT_CASE_SLOW(many_waiters_all_get_through),
	{}
};

KT_SUITE(wait, cases);
