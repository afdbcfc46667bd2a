// SPDX-License-Identifier: GPL-2.0
/*
 * The "fit" command: the smallest fixed arena, in whole pages, that replays the
 * trace with no failure. With rounds=, the one arena must serve it so many times.
 *
 * A larger arena can fail where a smaller one serves, so only a scan upward from
 * the trace's peak is exact. That is slow for a policy that wastes much or searches
 * long. So a bisection first finds some size that serves, and that size stands, as
 * a bound, if the budget runs out before the scan reaches it.
 */
#include <linux/ktime.h>

#include "loop.h"

struct search {
	struct peer peer;
	struct player player;
	u32 end;	/* just past the last call that can fail */
	size_t least;	/* every arena of fewer pages fails */
	size_t serves;	/* the fewest pages seen to serve; 0: none yet */
	size_t rounds;
	u32 replays;
};

static int play_rounds(struct search *s)
{
	size_t round;

	for (round = 1; round < s->rounds; round++) {
		int err = player_run(&s->player, s->player.trace->nr_ops);

		if (err)
			return err;
		player_rewind(&s->player);
	}
	return player_run(&s->player, s->end);
}

/* Returns 1 if an arena of @pages serves, 0 if it does not, or an error. */
static int try_pages(struct search *s, size_t pages)
{
	int err;

	s->peer.config.reserve = pages << PAGE_SHIFT;
	s->peer.config.limit = 0;
	err = peer_create(&s->peer);
	if (err)
		return err;
	err = play_rounds(s);
	peer_destroy(&s->peer);
	player_forget(&s->player);
	s->replays++;
	if (err)
		return err == -ENOMEM ? 0 : err;
	s->serves = pages;
	return 1;
}

/* Leaves @s->serves at 0 if not even @most pages serve. */
static int bisect(struct search *s, size_t most)
{
	size_t fails = s->least - 1, step = DIV_ROUND_UP(s->least, 16);

	while (s->serves ? s->serves - fails > 1 : fails < most) {
		size_t pages = s->serves ? (fails + s->serves) / 2 : min(fails + step, most);
		int ret = try_pages(s, pages);

		if (ret < 0)
			return ret;
		if (!ret)
			fails = pages;
		if (!s->serves)
			step *= 2;
	}
	return 0;
}

static int scan(struct search *s)
{
	while (s->least < s->serves) {
		int ret = try_pages(s, s->least);

		if (ret < 0)
			return ret;
		if (!ret)
			s->least++;
	}
	return 0;
}

int fit_command(const struct args *args)
{
	const struct trace *trace = args->trace;
	struct search s = { .rounds = args->rounds };
	int err = peer_choose(&s.peer, args, trace);

	if (err)
		return err;
	if (s.peer.kind != PEER_KALLOC || !args->limit)
		return reply_error(-EINVAL, "fit is for kalloc, and needs limit=");
	s.peer.call = CALL_NOWARN;
	err = player_init(&s.player, &s.peer, trace);
	if (err)
		return err;
	if (args->budget_ms)
		s.player.deadline = ktime_get_ns() + (u64)args->budget_ms * NSEC_PER_MSEC;
	for (s.end = trace->nr_ops; s.end && trace->ops[s.end - 1].type == TRACE_FREE;)
		s.end--;
	s.least = clamp_t(u64, PFN_UP(trace->peak_bytes), 1, SIZE_MAX >> PAGE_SHIFT);

	err = bisect(&s, args->limit >> PAGE_SHIFT) ?: scan(&s);
	player_release(&s.player);
	if (err && err != -ETIME)
		return err;
	reply_field("serves_bytes", s.serves << PAGE_SHIFT);
	reply_field("exact", s.serves == s.least);
	reply_field("out_of_time", err == -ETIME);
	reply_field("replays", s.replays);
	return 0;
}
