// SPDX-License-Identifier: GPL-2.0
/* Workloads that are generated instead of read. The same arguments give the same calls. */
#include <linux/log2.h>
#include <linux/prandom.h>
#include <linux/string.h>

#include "command.h"

enum pattern { BURST, GROW, CHURN, CHURN_LOG, HANDOFF };

static const char * const pattern_names[] = {
	[BURST] = "burst",
	[GROW] = "grow",
	[CHURN] = "churn",
	[CHURN_LOG] = "churn-log",
	[HANDOFF] = "handoff",
};

#define GROW_STEPS		8
#define HANDOFF_MIN_SIZE	64

/* Block i lives in slot i + 1, past TRACE_NULL_SLOT. */
static void emit(struct trace *trace, enum trace_op_type type, u32 block, u32 size)
{
	trace->ops[trace->nr_ops] = (struct trace_op){ type, block + 1, size, trace->nr_ops + 1 };
	trace->nr_ops++;
}

/* Allocates the blocks, brings them to their size in @steps equal steps, and frees them. */
static void emit_round(struct trace *trace, const struct args *args, u32 steps)
{
	u32 step, i;

	for (step = 1; step <= steps; step++)
		for (i = 0; i < args->blocks; i++)
			emit(trace, step == 1 ? TRACE_ALLOC : TRACE_REALLOC, i,
			     args->size * step / steps);
	for (i = 0; i < args->blocks; i++)
		emit(trace, TRACE_FREE, i, args->size);
}

/* From 1 to @max: each size alike, or with @log each of 1-8, 9-16, 17-32 and so on alike. */
u32 random_size(struct rnd_state *rnd, u32 max, bool log)
{
	u32 low = 0, high = max;

	if (log) {
		high = max >> (prandom_u32_state(rnd) % (ilog2(DIV_ROUND_UP(max, 8)) + 1));
		low = high > 8 ? high / 2 : 0;
	}
	return low + 1 + prandom_u32_state(rnd) % (high - low);
}

/* Allocates the blocks, replaces random ones in the calls that @total leaves, and frees them. */
static int emit_churn(struct trace *trace, const struct args *args, u32 total, bool log)
{
	u32 *sizes = kvcalloc(args->blocks, sizeof(*sizes), GFP_KERNEL);
	struct rnd_state rnd;
	u64 live = 0;
	u32 i;

	if (!sizes)
		return -ENOMEM;
	prandom_seed_state(&rnd, 1);
	while (trace->nr_ops + args->blocks < total) {
		i = trace->nr_ops;
		if (i >= args->blocks) {
			i = prandom_u32_state(&rnd) % args->blocks;
			emit(trace, TRACE_FREE, i, sizes[i]);
			live -= sizes[i];
		}
		sizes[i] = random_size(&rnd, args->size, log);
		emit(trace, TRACE_ALLOC, i, sizes[i]);
		live += sizes[i];
		trace->peak_bytes = max(trace->peak_bytes, live);
	}
	for (i = 0; i < args->blocks; i++)
		emit(trace, TRACE_FREE, i, sizes[i]);
	kvfree(sizes);
	return 0;
}

/* Only the allocations. They go round the slots, which another CPU empties: see handoff.c. */
static void emit_handoff(struct trace *trace, const struct args *args, u32 total)
{
	u32 least = min_t(u32, args->size, HANDOFF_MIN_SIZE);
	struct rnd_state rnd;

	prandom_seed_state(&rnd, 1);
	while (trace->nr_ops < total)
		emit(trace, TRACE_ALLOC, trace->nr_ops % args->blocks,
		     least - 1 + random_size(&rnd, args->size - least + 1, false));
}

/**
 * pattern_generate() - make the workload that a command asks for
 * @trace: the result, for trace_release() even on failure
 * @args: pattern, blocks, size and ops: a round is repeated, or churn goes on,
 *	for at least so many calls
 *
 * Return: 0 or an error.
 */
static int pattern_generate(struct trace *trace, const struct args *args)
{
	int pattern = match_string(pattern_names, ARRAY_SIZE(pattern_names), args->pattern);
	bool churn = pattern == CHURN || pattern == CHURN_LOG;
	u32 steps = pattern == GROW ? GROW_STEPS : 1;
	u32 round_ops = args->blocks * (steps + 1), total;

	*trace = (struct trace){};
	if (pattern < 0)
		return reply_error(-EINVAL, "unknown pattern '%s'", args->pattern);
	if (!args->blocks || args->blocks > TRACE_MAX_OPS || args->ops > TRACE_MAX_OPS ||
	    !args->size || args->size > KALLOC_MAX_SIZE)
		return reply_error(-EINVAL, "blocks=, size= or ops= is missing or too large");

	total = churn ? round_ops + ALIGN(args->ops, 2) : roundup(args->ops ?: 1, round_ops);
	if (total > TRACE_MAX_OPS)
		return reply_error(-E2BIG, "more than %u operations", TRACE_MAX_OPS);
	trace->nr_slots = args->blocks + 1;
	trace->ops = kvcalloc(total, sizeof(*trace->ops), GFP_KERNEL);
	if (!trace->ops)
		return -ENOMEM;

	if (churn)
		return emit_churn(trace, args, total, pattern == CHURN_LOG);
	trace->peak_bytes = (u64)args->blocks * args->size;
	if (pattern == HANDOFF)
		emit_handoff(trace, args, total);
	while (trace->nr_ops < total)
		emit_round(trace, args, steps);
	return 0;
}

/* Calls @run with the pattern that a command names, or else with the loaded trace. */
int with_workload(const struct args *args,
		  int (*run)(const struct args *args, const struct trace *trace))
{
	struct trace trace;
	int err;

	if (!args->pattern)
		return run(args, args->trace);
	err = pattern_generate(&trace, args) ?: run(args, &trace);
	trace_release(&trace);
	return err;
}

bool is_handoff(const struct args *args)
{
	return args->pattern && !strcmp(args->pattern, pattern_names[HANDOFF]);
}
