/* SPDX-License-Identifier: GPL-2.0 */
/* An arena under a hostile history, whose every call is timed by itself. */
#ifndef _KALLOC_BENCH_TRIAL_H
#define _KALLOC_BENCH_TRIAL_H

#include <linux/prandom.h>

#include "peer.h"
#include "watch.h"

struct block {
	void *p;
	size_t size;
};

/**
 * struct trial - the arena, its live blocks, and the worst that has been seen
 * @args: the command's arguments
 * @peer: has the arena
 * @rnd: decides sizes and orders, the same way each time
 * @gfp: of the timed calls
 * @blocks: the live blocks
 * @nr_blocks: how many there are
 * @step: the part of the history that is being played
 * @calls: timed calls so far
 * @refused: those of them that returned NULL
 * @untimed: those during which the emulator turned to another CPU
 * @sees_idle: it follows the CPUs into and out of idle, in order to tell
 * @idle_changes: how often they had done so when the clock was started
 * @clock_ns: what timing a call costs
 * @tick: the last tick that was slept through
 * @scratch: where a realloc's copying is repeated, to learn what it cost
 * @worst: the longest call
 * @worst.ns: its time
 * @worst.call: which function
 * @worst.size: of its block
 * @worst.step: @step at the time
 * @watch: the longest stretch with IRQs or preemption off
 */
struct trial {
	const struct args *args;
	struct peer peer;
	struct rnd_state rnd;
	gfp_t gfp;
	struct block *blocks;
	size_t nr_blocks;
	const char *step;
	u64 calls;
	u64 refused;
	u64 untimed;
	bool sees_idle;
	int idle_changes;
	u64 clock_ns;
	u64 tick;
	void *scratch;
	struct {
		u64 ns;
		const char *call;
		size_t size;
		const char *step;
	} worst;
	struct watch watch;
};

/* The largest block that trial_realloc() takes. */
#define TRIAL_REALLOC_MAX	SZ_64K

int trial_begin(struct trial *t, const struct args *args);
void trial_end(struct trial *t);
void *trial_alloc(struct trial *t, size_t size, size_t align);
void *trial_realloc(struct trial *t, const struct block *block, size_t size);
void trial_free(struct trial *t, const struct block *block);
struct block trial_take(struct trial *t);
void trial_rest(void);

int damage_arena(struct trial *t);

#endif /* _KALLOC_BENCH_TRIAL_H */
