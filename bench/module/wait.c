// SPDX-License-Identifier: GPL-2.0
/*
 * The "wait" command: kalloc_wait() and mempool_alloc() by turns, by the clock, as in
 * race.c. Each takes ops= / 2 blocks of size=, in one of these patterns:
 *
 *   burst  takes blocks= at a time and frees them, with memory to spare
 *   brim   the same, where there is room for just so many
 *   relay  takes them one by one with that much room. Another thread frees them, and
 *          sleeps whenever it has caught up; with threads=2 it is on another CPU.
 *
 * A mempool has no limit until its allocator fails, so in all but "burst" it does at once.
 */
#include <linux/completion.h>
#include <linux/kthread.h>
#include <linux/ktime.h>
#include <linux/mempool.h>
#include <linux/sched.h>

#include "command.h"
#include "crew.h"

#define WARM_UP_PASSES	2

enum pattern { BURST, BRIM, RELAY };

struct contest {
	struct crew crew;
	const struct args *args;
	enum pattern pattern;
	struct kalloc_arena *arena;
	struct kmem_cache *cache;
	mempool_t *mempool;
	bool capped;

	/* The blocks on their way to be freed, and the one who frees them. */
	void **blocks;
	size_t nr_blocks;
	bool by_kalloc;
	struct completion taken, freed;

	u64 best_ns[2];
	int err;
};

static __always_inline void *take(struct contest *c, bool by_kalloc)
{
	void *p = by_kalloc ? kalloc_wait(c->arena, c->args->size, GFP_NOIO, MAX_SCHEDULE_TIMEOUT) :
			      mempool_alloc(c->mempool, GFP_NOIO);

	if (likely(p))
		WRITE_ONCE(*(u8 *)p, 1);
	else
		c->err = -ENOMEM;
	return p;
}

static __always_inline void give(struct contest *c, bool by_kalloc, void *p)
{
	if (by_kalloc)
		kalloc_free(p);
	else
		mempool_free(p, c->mempool);
}

static __always_inline void play_bursts(struct contest *c, bool by_kalloc)
{
	size_t n = c->args->blocks, done, i;

	for (done = 0; done < c->nr_blocks; done += n) {
		for (i = 0; i < n; i++)
			c->blocks[i] = take(c, by_kalloc);
		for (i = 0; i < n; i++)
			give(c, by_kalloc, c->blocks[i]);
	}
}

static int free_blocks(void *data)
{
	struct contest *c = data;
	size_t i;

	for (i = 0; i < c->nr_blocks; i++) {
		wait_for_completion(&c->taken);
		give(c, c->by_kalloc, c->blocks[i]);
	}
	kthread_complete_and_exit(&c->freed, 0);
}

static void play_relay(struct contest *c)
{
	size_t i;

	for (i = 0; i < c->nr_blocks; i++) {
		c->blocks[i] = take(c, c->by_kalloc);
		complete(&c->taken);
	}
	wait_for_completion(&c->freed);
}

static u64 time_pass(struct contest *c, bool by_kalloc)
{
	struct task_struct *other;
	u64 start;

	c->by_kalloc = by_kalloc;
	if (c->pattern == RELAY) {
		other = kthread_create(free_blocks, c, KBUILD_MODNAME "/free");
		if (IS_ERR(other)) {
			c->err = PTR_ERR(other);
			return 0;
		}
		kthread_bind(other, cpumask_nth(c->args->threads - 1, cpu_online_mask));
		wake_up_process(other);
	}
	start = ktime_get_ns();
	if (c->pattern == RELAY)
		play_relay(c);
	else if (by_kalloc)
		play_bursts(c, true);
	else
		play_bursts(c, false);
	return ktime_get_ns() - start;
}

static void run_passes(struct crew *crew, unsigned int index)
{
	struct contest *c = container_of(crew, struct contest, crew);
	size_t pass;

	for (pass = 0; pass < 2 * (WARM_UP_PASSES + c->args->passes) && !c->err; pass++) {
		u64 ns = time_pass(c, pass % 2);

		if (pass / 2 >= WARM_UP_PASSES)
			c->best_ns[pass % 2] = min_not_zero(c->best_ns[pass % 2], ns);
		cond_resched();
	}
}

static void *take_unless_capped(gfp_t gfp, void *data)
{
	struct contest *c = data;

	return c->capped ? NULL : kmem_cache_alloc(c->cache, gfp);
}

static void give_to_cache(void *p, void *data)
{
	kmem_cache_free(((struct contest *)data)->cache, p);
}

/* Fill the arena, and free just as many blocks as the mempool has. */
static int leave_room(struct contest *c)
{
	size_t size = c->args->size, i;
	const gfp_t gfp = GFP_KERNEL | __GFP_NOWARN;

	if (!kalloc_bulk(c->arena, size, gfp, c->args->blocks, c->blocks))
		return reply_error(-ENOMEM, "reserve= is too small for these blocks");
	while (kalloc(c->arena, size, gfp))
		cond_resched();
	for (i = 0; i < c->args->blocks; i++)
		kalloc_free(c->blocks[i]);
	return 0;
}

static int set_up(struct contest *c)
{
	const struct args *args = c->args;
	struct kalloc_config config = { .reserve = args->reserve };

	if (c->pattern == BURST)
		config.limit = args->limit;
	c->arena = kalloc_arena_create("bench", &config);
	if (IS_ERR(c->arena))
		return PTR_ERR(c->arena);
	c->blocks = kvcalloc(c->nr_blocks, sizeof(*c->blocks), GFP_KERNEL);
	/* A usercopy region keeps it from being merged with another cache, and costs nothing. */
	c->cache = kmem_cache_create_usercopy(KBUILD_MODNAME, args->size, 0, 0, 0, args->size,
					      NULL);
	if (!c->blocks || !c->cache)
		return -ENOMEM;
	if (c->pattern == BURST)
		c->mempool = mempool_create_slab_pool(args->blocks, c->cache);
	else
		c->mempool = mempool_create(args->blocks, take_unless_capped, give_to_cache, c);
	if (!c->mempool)
		return -ENOMEM;
	c->capped = c->pattern != BURST;
	return c->capped ? leave_room(c) : 0;
}

int wait_command(const struct args *args)
{
	static const char *const patterns[] = { "burst", "brim", "relay" };
	int pattern = match_string(patterns, ARRAY_SIZE(patterns), args->pattern ?: "");
	struct contest c = { .crew = { .size = 1, .work = run_passes }, .args = args };
	int err;

	if (pattern < 0 || !args->blocks || args->size < sizeof(long) ||
	    args->size > KALLOC_MAX_SIZE || args->ops < 2 * args->blocks)
		return reply_error(-EINVAL, "wait needs pattern=, blocks=, size= and enough ops=");
	c.pattern = pattern;
	c.nr_blocks = rounddown(args->ops / 2, args->blocks);
	init_completion(&c.taken);
	init_completion(&c.freed);
	err = set_up(&c) ?: crew_run(&c.crew) ?: c.err;
	if (!err) {
		reply("peer=kalloc\tops=%zu\tns=%llu\n", 2 * c.nr_blocks, c.best_ns[true]);
		reply("peer=mempool\tops=%zu\tns=%llu\n", 2 * c.nr_blocks, c.best_ns[false]);
	}
	mempool_destroy(c.mempool);
	kmem_cache_destroy(c.cache);
	kvfree(c.blocks);
	kalloc_arena_destroy(c.arena);
	return err;
}
