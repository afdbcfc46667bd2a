// SPDX-License-Identifier: GPL-2.0
/*
 * The "lifecycle" command: what it costs to create an allocator, to read its
 * statistics, to free all of its blocks, and to destroy it while it has blocks.
 *
 * These calls may sleep, so the clock is the task's own CPU time.
 */
#include <linux/delay.h>
#include <linux/sched.h>

#include "loop.h"

#define STATS_READS	100

enum step { STEP_NOTHING, STEP_CREATE, STEP_STATS, STEP_RESET, STEP_DESTROY, NR_STEPS };

struct life {
	struct peer peer;
	struct player player;
	u64 best_ns[NR_STEPS];
};

/* The scheduler brings a task's time up to date when it sleeps. */
static u64 cpu_time(void)
{
	usleep_range(50, 100);
	return READ_ONCE(current->se.sum_exec_runtime);
}

static void read_stats(struct peer *peer)
{
	struct kalloc_stats stats;
	unsigned int i;

	for (i = 0; i < STATS_READS; i++) {
		if (peer->arena) {
			kalloc_arena_stats(peer->arena, &stats);
		} else if (peer->gen_pool) {
			stats.reserved_bytes = gen_pool_size(peer->gen_pool);
			stats.free_bytes = gen_pool_avail(peer->gen_pool);
		}
	}
}

/* Only an arena can drop its blocks at once. The others free them one by one. */
static int run_step(struct life *life, enum step step)
{
	struct peer *peer = &life->peer;
	u64 start = cpu_time();
	int err = 0;

	if (step == STEP_CREATE)
		err = peer_create(peer);
	if (step == STEP_STATS)
		read_stats(peer);
	if (step >= STEP_RESET && !peer->arena)
		player_rewind(&life->player);
	if (step == STEP_RESET && peer->arena)
		kalloc_arena_reset(peer->arena);
	if (step == STEP_DESTROY)
		peer_destroy(peer);

	life->best_ns[step] = min(life->best_ns[step], cpu_time() - start);
	if (step >= STEP_RESET)
		player_forget(&life->player);
	return err;
}

static int run_life(struct life *life, u32 blocks)
{
	int err = run_step(life, STEP_NOTHING) ?: run_step(life, STEP_CREATE);

	if (err)
		return err;
	err = player_run(&life->player, blocks);
	run_step(life, STEP_STATS);
	run_step(life, STEP_RESET);
	err = err ?: player_run(&life->player, blocks);
	run_step(life, STEP_DESTROY);
	return err;
}

static u64 step_ns(const struct life *life, enum step step)
{
	return life->best_ns[step] - min(life->best_ns[step], life->best_ns[STEP_NOTHING]);
}

static int measure(const struct args *args, const struct trace *trace)
{
	struct life life = { .best_ns = { [0 ... NR_STEPS - 1] = U64_MAX } };
	int err = peer_choose(&life.peer, args, trace);
	size_t pass;

	err = err ?: player_init(&life.player, &life.peer, trace);
	for (pass = 0; pass < args->passes && !err; pass++)
		err = run_life(&life, args->blocks);
	player_release(&life.player);
	if (err)
		return err;

	reply_field("reset", step_ns(&life, STEP_RESET));
	if (life.peer.kind != PEER_KMALLOC) {
		reply_field("create", step_ns(&life, STEP_CREATE));
		reply_field("destroy", step_ns(&life, STEP_DESTROY));
	}
	if (life.peer.kind == PEER_KALLOC || life.peer.kind == PEER_GEN_POOL)
		reply_field("stats", div_u64(step_ns(&life, STEP_STATS), STATS_READS));
	return 0;
}

int lifecycle_command(const struct args *args)
{
	struct args burst = *args;

	if (!args->reserve)
		return reply_error(-EINVAL, "lifecycle needs reserve=");
	burst.pattern = "burst";
	return with_workload(&burst, measure);
}
