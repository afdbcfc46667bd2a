// SPDX-License-Identifier: GPL-2.0
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/prandom.h>

#include "crowd.h"

#define NR_THREADS	4
#define NR_SHELVES	64

struct parcel {
	u32 size;		/* of the contents */
	u8 seed, sender;
	u8 contents[];
};

struct crowd {
	struct kalloc_arena *arena;
	struct parcel *shelf[NR_SHELVES];
	unsigned int blocks;
	atomic_t next_id, spoiled, foreign;
	bool may_stop;
	struct completion done;
};

static struct parcel *resize(struct crowd *crowd, struct parcel *old, struct rnd_state *random)
{
	u32 dice = prandom_u32_state(random), size = (dice >> 8) % (16 << dice % 8);
	gfp_t gfp = dice & BIT(3) ? KT_MAY_BLOCK : KT_ATOMIC;
	size_t bytes = struct_size(old, contents, size);
	struct parcel *new = old ? kalloc_realloc(crowd->arena, old, bytes, gfp) :
				   kalloc(crowd->arena, bytes, gfp);

	if (!new)
		return old;
	if (old && !kt_holds(new->contents, min(new->size, size), new->seed))
		atomic_inc(&crowd->spoiled);
	new->size = size;
	new->seed = dice >> 24;
	kt_fill(new->contents, size, new->seed);
	return new;
}

static void open_and_free(struct crowd *crowd, struct parcel *parcel)
{
	if (parcel && !kt_holds(parcel->contents, parcel->size, parcel->seed))
		atomic_inc(&crowd->spoiled);
	kalloc_free(parcel);
}

static int work(void *arg)
{
	struct crowd *crowd = arg;
	unsigned int id = atomic_inc_return(&crowd->next_id), n;
	struct parcel *parcel = NULL;
	struct rnd_state random;

	prandom_seed_state(&random, id);
	for (n = 0; n < crowd->blocks || !READ_ONCE(crowd->may_stop); n++) {
		parcel = resize(crowd, parcel, &random);
		if (parcel)
			parcel->sender = id;
		parcel = xchg(&crowd->shelf[prandom_u32_state(&random) % NR_SHELVES], parcel);
		if (parcel && parcel->sender != id)
			atomic_inc(&crowd->foreign);
		if (n % 4) {
			open_and_free(crowd, parcel);
			parcel = NULL;
		}
		/* Let in the others that share this CPU; and do not starve a slow meddler. */
		if (n % 64 == 0 || n >= crowd->blocks)
			usleep_range(500, 1000);
	}
	open_and_free(crowd, parcel);
	kthread_complete_and_exit(&crowd->done, 0);
}

void kt_run_crowd(struct kunit *test, struct kalloc_arena *arena, unsigned int blocks,
		  kt_meddle_t meddle, unsigned int rounds)
{
	struct crowd *crowd = kunit_kzalloc(test, sizeof(*crowd), GFP_KERNEL);
	unsigned int threads, i;

	KUNIT_ASSERT_NOT_NULL(test, crowd);
	crowd->arena = arena;
	crowd->blocks = blocks;
	init_completion(&crowd->done);
	for (threads = 0; threads < NR_THREADS; threads++) {
		unsigned int cpu = cpumask_nth(threads % num_online_cpus(), cpu_online_mask);

		if (IS_ERR(kthread_run_on_cpu(work, crowd, cpu, "kalloc-test/%u")))
			break;
	}
	for (i = 0; i < rounds; i++) {
		meddle(test, arena, i);
		usleep_range(100, 200);
	}
	WRITE_ONCE(crowd->may_stop, true);
	for (i = 0; i < threads; i++)
		wait_for_completion(&crowd->done);

	kt_expect_sound(test, arena);
	for (i = 0; i < NR_SHELVES; i++)
		open_and_free(crowd, crowd->shelf[i]);
	KUNIT_EXPECT_EQ(test, threads, NR_THREADS);
	KUNIT_EXPECT_EQ(test, atomic_read(&crowd->spoiled), 0);
	KUNIT_EXPECT_GT(test, atomic_read(&crowd->foreign), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, live_blocks), 0);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, used_bytes), 0);
}
