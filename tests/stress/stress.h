/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stress module. Callers in every context, on every CPU, work on lanes: an
 * arena and a table of its live blocks. Any caller may claim any slot of a
 * table, so a block is mostly freed by another context or CPU than made it.
 */
#ifndef _KALLOC_STRESS_H
#define _KALLOC_STRESS_H

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/platform_device.h>
#include <linux/prandom.h>
#include <linux/sched.h>

#include "../../kalloc.h"

#define MAX_LANES	24
#define LANE_SLOTS	512
#define OWN_BYTES	(200 * SZ_1K)

/* SWITCH is a probe on sched_switch, and KPROBE one on the locking inside a call of kalloc. */
enum context { TASK, RAW_LOCK, SOFTIRQ, TIMER, IPI, SWITCH, NMI, KPROBE, NR_CONTEXTS };

struct slot {
	unsigned long claimed;
	u64 *p;
	u32 size;
	u32 seed;	/* of the block's contents */
	bool zeroed;	/* every call on the block has passed __GFP_ZERO */
};

struct lane {
	struct kalloc_arena *arena;	/* stays while any slot is claimed */
	struct kalloc_config config;
	char name[16];
	void *memory;			/* the caller's own, for kalloc_arena_create_in() */
	struct platform_device *device;	/* for dmam_kalloc_arena_create() */
	atomic_t bursts;
	struct slot slots[LANE_SLOTS];
};

/* One context on one CPU. It never runs twice at once. */
struct caller {
	enum context context;
	struct rnd_state random;
	unsigned int operations, requests, failures;	/* of the current burst */
};

struct run {
	struct lane *lanes;
	unsigned int nr_lanes;
	atomic_t errors;
	atomic64_t operations[NR_CONTEXTS];	/* blocks allocated, resized or freed */
	atomic64_t interruptions[NR_CONTEXTS][NR_CONTEXTS];	/* [by whom][whose call] */
	atomic64_t requests[NR_CONTEXTS];	/* calls that may give NULL */
	atomic64_t refusals[NR_CONTEXTS];	/* those that did */
	atomic64_t nmi_refusals_over_kprobe;	/* with two calls interrupted */
	atomic64_t nmi_frees_after_refusal;	/* in the same NMI and arena */
	atomic64_t bad_calls;			/* pairs of calls that must be logged */
	atomic64_t early_lines;			/* that were printed from inside such a call */
	atomic64_t waits, reclaims, mappings;
	u64 busy_failures, audits, arenas, resets;
};

extern struct run stress;

#define stress_error(lane, fmt, ...)						\
	do {									\
		if (atomic_inc_return(&stress.errors) <= 10)			\
			pr_err("%s: " fmt "\n", (lane)->name, ##__VA_ARGS__);	\
	} while (0)

static inline bool slot_claim(struct slot *slot)
{
	return !test_and_set_bit_lock(0, &slot->claimed);
}

static inline void slot_release(struct slot *slot)
{
	clear_bit_unlock(0, &slot->claimed);
}

/* Whether the kernel's fault injection, with its task filter on, picks on this task. */
static inline void invite_faults(bool invite)
{
#ifdef CONFIG_FAULT_INJECTION
	current->make_it_fail = invite;
#endif
}

/* calls.c */
void stress_burst(struct caller *caller);
void stress_verify(struct lane *lane, const struct slot *slot);
void stress_force_mappings(struct lane *lane);
bool stress_in_call(enum context context, bool preempted);
size_t stress_reclaim(struct kalloc_arena *arena, size_t bytes, void *lane);

/* probes.c */
int stress_probes_start(u64 seed);
void stress_probes_stop(void);

/* contexts.c */
void stress_caller_init(struct caller *caller, enum context context, u64 seed);
int stress_contexts_start(u64 seed);
void stress_contexts_stop(void);
bool stress_context_exists(enum context context);
bool stress_can_interrupt(enum context inner, enum context outer);

/* lane.c; these may sleep. */
int stress_lane_open(struct lane *lane);
void stress_lane_recycle(struct lane *lane, u32 choice);
void stress_lane_close(struct lane *lane);

#endif /* _KALLOC_STRESS_H */
