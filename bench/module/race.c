// SPDX-License-Identifier: GPL-2.0
/*
 * The "race" command: several allocators play one workload by turns, by the clock.
 *
 * A machine's speed drifts from one second to the next. Taking turns exposes all
 * allocators to the same drift, and each one's best pass is the least disturbed.
 *
 * A pass lasts from the first CPU's start to the last one's end. A sum of each
 * CPU's own time would favour the passes in which they did not meet.
 */
#include <linux/ktime.h>
#include <linux/sched.h>

#include "crew.h"
#include "handoff.h"

#define WARM_UP_PASSES	2

/* One CPU's part in one allocator's passes. */
struct lane {
	struct player player;
	u64 start, end;
	int err;
} __aligned(128);

struct runner {
	struct peer peer;
	struct lane *lanes;
	u64 best_ns;
	u64 together_ns;	/* the part of the best pass in which every CPU was at work */
};

struct race {
	struct handoff ring;
	struct crew crew;
	const struct args *args;
	bool handoff;
	unsigned int nr_runners;
	struct runner runners[NR_PEERS];
};

static int play_lane(struct race *race, struct runner *runner, unsigned int index)
{
	if (!race->handoff)
		return player_sprint(&runner->lanes[index].player);
	if (!index)
		return handoff_send(&race->ring, &runner->lanes->player);
	handoff_receive(&race->ring, &runner->lanes->player);
	return 0;
}

static bool has_failed(const struct race *race, const struct runner *runner)
{
	unsigned int i;

	for (i = 0; i < race->crew.size; i++)
		if (runner->lanes[i].err)
			return true;
	return false;
}

static void record_pass(const struct race *race, struct runner *runner)
{
	u64 first_start = U64_MAX, last_start = 0, first_end = U64_MAX, last_end = 0;
	const struct lane *lane;

	for (lane = runner->lanes; lane < runner->lanes + race->crew.size; lane++) {
		first_start = min(first_start, lane->start);
		last_start = max(last_start, lane->start);
		first_end = min(first_end, lane->end);
		last_end = max(last_end, lane->end);
	}
	if (last_end - first_start < runner->best_ns) {
		runner->best_ns = last_end - first_start;
		runner->together_ns = first_end - min(first_end, last_start);
	}
}

static void run_pass(struct race *race, struct runner *runner, unsigned int index, bool timed)
{
	struct lane *lane = &runner->lanes[index];

	crew_meet(&race->crew);
	lane->start = ktime_get_ns();
	lane->err = play_lane(race, runner, index);
	lane->end = ktime_get_ns();
	crew_meet(&race->crew);

	player_rewind(&lane->player);
	if (!index) {
		race->ring = (struct handoff){};
		if (timed)
			record_pass(race, runner);
	}
	cond_resched();
}

static void run_passes(struct crew *crew, unsigned int index)
{
	struct race *race = container_of(crew, struct race, crew);
	struct runner *runner;
	size_t pass;

	for (pass = 0; pass < WARM_UP_PASSES + race->args->passes; pass++)
		for (runner = race->runners; runner < race->runners + race->nr_runners; runner++)
			if (!has_failed(race, runner))
				run_pass(race, runner, index, pass >= WARM_UP_PASSES);
}

/* An allocator that cannot do the job stays out of the race. */
static int enter(struct race *race, const char *name, const struct trace *trace)
{
	struct runner *runner = &race->runners[race->nr_runners];
	int err = peer_describe(&runner->peer, name, race->args, trace);
	unsigned int i;

	if (err == -EOPNOTSUPP || (!err && race->handoff && !handoff_suits(&runner->peer)))
		return 0;
	if (err)
		return err;
	if (runner->peer.kind == PEER_NONE)
		return reply_error(-EINVAL, "peer 'none' has no blocks to write to");
	for (i = 0; i < race->nr_runners; i++)
		if (race->runners[i].peer.kind == runner->peer.kind)
			return reply_error(-EINVAL, "peer '%s' is named twice", name);

	runner->lanes = kcalloc(race->crew.size, sizeof(*runner->lanes), GFP_KERNEL);
	if (!runner->lanes)
		return -ENOMEM;
	race->nr_runners++;
	runner->best_ns = U64_MAX;
	for (i = 0; i < race->crew.size && !err; i++) {
		err = player_init(&runner->lanes[i].player, &runner->peer, trace);
		runner->lanes[i].player.write_above = 0;
	}
	return err ?: peer_create(&runner->peer);
}

static int enter_all(struct race *race, const struct trace *trace)
{
	char *names = kstrdup(race->args->peer, GFP_KERNEL), *rest = names;
	int err = names ? 0 : -ENOMEM;

	while (rest && !err)
		err = enter(race, strsep(&rest, ","), trace);
	kfree(names);
	return err;
}

static void leave(struct race *race, struct runner *runner)
{
	unsigned int i;

	peer_destroy(&runner->peer);
	for (i = 0; i < race->crew.size; i++)
		player_release(&runner->lanes[i].player);
	kfree(runner->lanes);
}

static void reply_runner(const struct race *race, const struct runner *runner)
{
	u64 ops = (u64)runner->lanes->player.trace->nr_ops * blocks_per_op(runner->peer.call);

	reply("peer=%s\t", peer_name(&runner->peer));
	if (has_failed(race, runner))
		reply("out_of_memory=1\n");
	else
		reply("ops=%llu\tns=%llu\ttogether_ns=%llu\n", ops, runner->best_ns,
		      runner->together_ns);
}

static int race_workload(const struct args *args, const struct trace *trace)
{
	struct race *race = kzalloc(sizeof(*race), GFP_KERNEL);
	struct runner *runner;
	int err;

	if (!race)
		return -ENOMEM;
	race->args = args;
	race->handoff = is_handoff(args);
	race->crew = (struct crew){ .size = args->threads, .work = run_passes };
	err = enter_all(race, trace) ?: crew_run(&race->crew);
	for (runner = race->runners; runner < race->runners + race->nr_runners; runner++) {
		if (!err)
			reply_runner(race, runner);
		leave(race, runner);
	}
	kfree(race);
	return err;
}

int race_command(const struct args *args)
{
	if (is_handoff(args) && args->threads != 2)
		return reply_error(-EINVAL, "pattern=handoff needs threads=2");
	return with_workload(args, race_workload);
}
