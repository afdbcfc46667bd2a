/* SPDX-License-Identifier: GPL-2.0 */
/* Plays a trace on an allocator with no checks, against the clock. */
#ifndef _KALLOC_BENCH_LOOP_H
#define _KALLOC_BENCH_LOOP_H

#include "peer.h"

/**
 * struct player - one thread's way through a trace
 * @peer: the allocator
 * @trace: the calls
 * @slots: the live blocks; BULK_BLOCKS pointers a slot with CALL_BULK
 * @pos: the next call
 * @write_above: a new block of more bytes than this is written to once
 * @singly: time each call by itself, with IRQs off
 * @deadline: give up when ktime_get_ns() passes this; 0: never
 * @ns: time spent in the loop so far
 * @worst_ns: with @singly, the longest call so far
 */
struct player {
	const struct peer *peer;
	const struct trace *trace;
	void **slots;
	u32 pos;
	u32 write_above;
	bool singly;
	u64 deadline;
	u64 ns;
	u64 worst_ns;
};

static inline unsigned int blocks_per_op(enum peer_call call)
{
	return call == CALL_BULK ? BULK_BLOCKS : 1;
}

int player_init(struct player *player, const struct peer *peer, const struct trace *trace);
int player_run(struct player *player, u32 end);
int player_sprint(struct player *player);
void player_rewind(struct player *player);
void player_forget(struct player *player);
void player_release(struct player *player);

#endif /* _KALLOC_BENCH_LOOP_H */
