/* SPDX-License-Identifier: GPL-2.0 */
/* The commands of kalloc_bench, their arguments and their replies. */
#ifndef _KALLOC_BENCH_COMMAND_H
#define _KALLOC_BENCH_COMMAND_H

#include <linux/prandom.h>

#include "../../kalloc.h"
#include "trace.h"

#define MAX_PASSES	1000

/* A command's NAME=VALUE words, which docs/benchmarks.md describes. */
struct args {
	const struct trace *trace;	/* the loaded one; NULL if there is none */
	const char *file;
	/* the allocator */
	const char *peer;
	const char *call;
	const char *policy;
	const char *flags;
	size_t reserve;
	size_t limit;
	size_t tight;
	size_t align;
	/* the workload */
	const char *pattern;
	size_t blocks;
	size_t size;
	size_t ops;
	size_t alike;
	size_t fill;
	size_t thin;
	const char *damage;
	size_t trim;
	/* the method */
	size_t passes;
	size_t rounds;
	size_t cold;
	size_t threads;
	size_t turn;
	size_t remote;
	size_t worst;
	size_t budget_ms;
	size_t samples;
	const char *stop;
};

/* A reply is lines of tab-separated NAME=VALUE fields. */
__printf(1, 2) void reply(const char *fmt, ...);
__printf(2, 3) int reply_error(int err, const char *fmt, ...);

static inline void reply_field(const char *name, u64 value)
{
	reply("%s=%llu\t", name, value);
}

u32 random_size(struct rnd_state *rnd, u32 max, bool log);
int with_workload(const struct args *args,
		  int (*run)(const struct args *args, const struct trace *trace));
bool is_handoff(const struct args *args);
ssize_t read_file(const char *path, size_t most, void **data);

int replay_command(const struct args *args);
int resume_command(const struct args *args);
void replay_abandon(void);
int open_command(const struct args *args);
int close_command(const struct args *args);
int time_command(const struct args *args);
int race_command(const struct args *args);
int hostile_command(const struct args *args);
int watch_command(const struct args *args);
int duel_command(const struct args *args);
int age_command(const struct args *args);
int fit_command(const struct args *args);
int serve_command(const struct args *args);
int wait_command(const struct args *args);
int lifecycle_command(const struct args *args);

#endif /* _KALLOC_BENCH_COMMAND_H */
