/* SPDX-License-Identifier: GPL-2.0 */
/* The main numbers that trade speed against memory or latency, and why they have their values. */
#ifndef _KALLOC_TUNING_H
#define _KALLOC_TUNING_H

#include <linux/sizes.h>

/*
 * The work that one call may do, in units of about 25 instructions. Each step
 * that can repeat is charged to the call, which stops when nothing is left. Less would
 * shorten the worst call, and make batches too small to pay for their lock.
 */
#define CALL_EFFORT		52

/* A call that may block has only to keep IRQs off for under 10,000 instructions at a time. */
#define PATIENT_EFFORT		(4 * CALL_EFFORT)

/* A walk lets go of the lock after this many blocks, to keep IRQs off for under 10,000. */
#define WALK_STEP		8

/*
 * Size classes for each power of two. Rounding wastes half a step on average,
 * and each class needs a bin on every CPU.
 */
#define CLASS_STEPS		16

/*
 * A class gets runs once it has this many bytes out. Until then a run would be
 * mostly empty, which costs more than the few headers that it saves.
 */
#define RUN_DEMAND		SZ_8K

/* A class gets runs at all only if they waste no more than headers would, plus this. */
#define RUN_WASTE		136

/* An empty bin takes no more than this at once: few trips to a heap, and little left idle. */
#define BATCH_MAX		32
#define BATCH_BYTES		SZ_16K

/*
 * The bins together, and the depots together, may each hold at least this part of an arena
 * that has room to spare. A call that may block takes all of it back when it needs to.
 */
#define CACHE_SHARE		2

/*
 * A call that cannot block reaches only a few cached blocks and cannot grow the arena. So its
 * arena caches no more than this part, and only out of memory that it holds and has never needed.
 */
#define CACHE_SHARE_ATOMIC	4

/* An arena with no room to spare still caches this part of what is in use, to stay fast. */
#define CACHE_SHARE_FULL	128

/* An arena whose demand has come within this part of its limit has no room to spare. */
#define TIGHT_SHARE		8

/*
 * The caches earn their whole budget over so many reviews without a rise in demand. A cache
 * whose limit has not changed makes a few trips to the heaps before it asks for the next.
 */
#define CALM_REVIEWS		1024
#define RESTING_TRIPS		4

/*
 * An arena that has served a block of LARGE_SHARE of its limit starts afresh when its use falls
 * to EMPTY_SHARE of its highest: it empties its caches, and serves FRESH_CALLS without them.
 */
#define LARGE_SHARE		16
#define EMPTY_SHARE		16
#define FRESH_CALLS		512

/*
 * After so many frees that the caches had to turn away, the arena makes room for
 * them. That disturbs every CPU, so it should be worth it.
 */
#define CRAMPED_FREES		2048

/* A CPU's heap borrows between these many bytes at a time: few trips, and little left idle. */
#define LOAN_MIN		SZ_32K
#define LOAN_MAX		SZ_256K

/* An arena grows by this part of itself, so that the number of chunks stays logarithmic. */
#define GROWTH_SHARE		4

/*
 * After a spike, a page goes back for each so many allocations. Fewer would hold less
 * memory, and make callers pay more for the pages that the next spike takes again.
 */
#define EBB_ALLOCS		64

/* A block that realloc grows in place gets this part extra, so its next steps take no lock. */
#define REALLOC_SHARE		16

#endif /* _KALLOC_TUNING_H */
