/* SPDX-License-Identifier: GPL-2.0 */
/* What replay.c needs of an allocator in order to check it. */
#ifndef _KALLOC_BENCH_REPLAY_H
#define _KALLOC_BENCH_REPLAY_H

#include "command.h"

/**
 * struct subject - an allocator under replay. A function that fails has replied why.
 * @start: sets it up for the command's trace
 * @call: makes the call for @op on the block *@p, and puts the new block there. Sets
 *	*@usable to its size. Returns -ENOMEM, with no reply, if it got none.
 * @check: runs its heap checker; NULL if it has none
 * @stats: fills in as much as it knows
 * @pause: lets other tasks run
 * @stop: ends it, after a failed @start too
 * @fleeting: its blocks can be reached only during the command that started it, and
 *	those that the trace leaves live are not freed
 */
struct subject {
	int (*start)(const struct args *args);
	int (*call)(const struct trace_op *op, void **p, u32 *usable);
	int (*check)(void);
	void (*stats)(struct kalloc_stats *stats);
	void (*pause)(void);
	void (*stop)(void);
	bool fleeting;
};

extern const struct subject lab_subject;

#endif /* _KALLOC_BENCH_REPLAY_H */
