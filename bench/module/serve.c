// SPDX-License-Identifier: GPL-2.0
/*
 * The "serve" command: the first fixed arena from reserve= up to limit= that plays the
 * trace rounds= times with no failure. With threads=, the calls move from CPU to CPU, so
 * that each cache holds its share and most blocks are freed on another CPU than their own.
 */
#include <linux/cpumask.h>
#include <linux/log2.h>
#include <linux/sched.h>

#include "crew.h"
#include "loop.h"

/* A prime, so that no pattern in a trace keeps a block's calls on one CPU. */
#define TURN_OPS	509
#define MIN_TURNS	16

struct service {
	struct crew crew;
	const struct args *args;
	struct peer peer;
	struct player player;
	unsigned int turns;
	size_t serves;
	int err;
};

static int play_round(struct service *s)
{
	u32 end = s->player.trace->nr_ops, turn = min_t(u32, TURN_OPS, end / MIN_TURNS + 1);
	int err = 0;

	while (s->player.pos < end && !err) {
		unsigned int cpu = cpumask_nth(s->turns++ % s->args->threads, cpu_online_mask);

		err = set_cpus_allowed_ptr(current, cpumask_of(cpu)) ?:
		      player_run(&s->player, min(end, s->player.pos + turn));
	}
	player_rewind(&s->player);
	return err;
}

/* A round number that is about a sixteenth more. */
static size_t next_size(size_t size)
{
	size_t step = max(rounddown_pow_of_two(size) / 16, PAGE_SIZE);

	return round_down(size, step) + step;
}

static void search(struct crew *crew, unsigned int index)
{
	struct service *s = container_of(crew, struct service, crew);
	size_t size, round;

	for (size = s->args->reserve; size <= s->args->limit; size = next_size(size)) {
		int err = 0;

		s->peer.config.reserve = size;
		s->peer.config.limit = 0;
		s->err = peer_create(&s->peer);
		if (s->err)
			return;
		for (round = 0; round < s->args->rounds && !err; round++)
			err = play_round(s);
		peer_destroy(&s->peer);
		if (err != -ENOMEM) {
			s->serves = size;
			s->err = err;
			return;
		}
	}
}

int serve_command(const struct args *args)
{
	struct service s = { .crew = { .size = 1, .work = search }, .args = args };
	int err = peer_choose(&s.peer, args, args->trace);

	if (err)
		return err;
	if (s.peer.kind != PEER_KALLOC || !args->reserve || !args->rounds)
		return reply_error(-EINVAL, "serve is for kalloc, and needs reserve= and rounds=");
	err = player_init(&s.player, &s.peer, args->trace);
	if (err)
		return err;
	err = crew_run(&s.crew) ?: s.err;
	player_release(&s.player);
	if (!err)
		reply_field("serves_bytes", s.serves);
	return err;
}
