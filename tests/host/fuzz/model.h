/* SPDX-License-Identifier: GPL-2.0 */
/* What an arena should hold, going only by kalloc.h, and calls that are checked against that. */
#ifndef _FUZZ_MODEL_H
#define _FUZZ_MODEL_H

#include "../host.h"
#include "input.h"

#define MAX_BLOCKS	2048
#define MAX_FREED	16
#define MAX_WAITING	16

/* The promised bounds, in instructions. */
#define CALL_BOUND	3000
#define STRETCH_BOUND	10000

#define expect(holds)	((holds) ? (void)0 : host_fail("%s:%d: %s", __FILE__, __LINE__, #holds))
#define note(...)	(host_verbose ? (void)fprintf(stderr, __VA_ARGS__) : (void)0)

struct block {
	u8 *p;
	size_t size, usable;
	size_t align;		/* that it was asked for with; 0 once it has been resized */
	const u8 *contents;	/* what it should hold */
	bool zeroed;		/* every call on it has asked for zeroes */
};

struct rcu_object {
	struct kalloc_rcu_head head;
};

/* What callers' bugs have done so far. Each level takes some promises away. */
enum harm {
	UNHARMED,
	SCRIBBLED,	/* the payload of a freed block has been written to */
	DAMAGED,	/* bytes that were never a caller's have been */
};

struct model {
	struct kalloc_arena *arena;
	struct kalloc_config config;	/* with the present limit and policy */
	size_t range_bytes;		/* if the arena is in the model's own memory */
	size_t ceiling;			/* the most that the arena may hold by now */
	struct block live[MAX_BLOCKS];	/* in address order, but for those that a call has */
	unsigned int nr_live;
	struct block freed[MAX_FREED];	/* since the last allocation */
	unsigned int nr_freed;
	struct block waiting[MAX_WAITING];	/* for a grace period */
	unsigned int nr_waiting;
	size_t used_bytes;
	size_t adopted_bytes;
	u64 failures, bad_frees;
	u64 effort;			/* spent on this input, in calls */
	unsigned long interrupts;	/* and blocks freed by the reclaim function */
	unsigned long reclaim_calls;
	unsigned int evictable;		/* how many more blocks that function will free */
	bool sleeping;			/* in kalloc_wait(), which takes any task for its own */
	unsigned int depth;		/* of steps that have interrupted one another */
	bool unsettled;			/* a free may be waiting, for RCU or for the worker */
	bool injecting;
	bool adopts;			/* new blocks keep what they happen to hold */
	enum harm harm;
};

extern struct model model;

/* These take a block out of the model, or put one in, around the call that they make. */
bool model_alloc(size_t size, size_t align, gfp_t gfp);
void model_wait(size_t size, long timeout);
void model_alloc_bulk(size_t size, gfp_t gfp, size_t n);
void model_realloc(unsigned int i, size_t size, size_t align, gfp_t gfp);
struct block model_free(unsigned int i);
void model_free_bulk(unsigned int i, size_t n);
void model_free_rcu(unsigned int i);

/* For kalloc_config, and for host_faults. */
size_t model_reclaim(struct kalloc_arena *arena, size_t bytes, void *data);
void model_forget_waiting(void);

/* The same calls and their bounds, for a block that the model is not told of. */
void *checked_alloc(size_t size, size_t align, gfp_t gfp);
void checked_free(void *p);
void model_accept(void *p, size_t size);

/* From now on, live block @i is to hold what it holds now. False if the model has no room. */
bool model_adopt(unsigned int i);

/* End the grace period; and with that, run all deferred work. Not while a call is under way. */
void model_end_grace_period(void);
void model_settle(void);

/* An allocation has just been refused. Fail if it should not have been. */
void judge_refusal(size_t size, size_t align, gfp_t gfp);

/* A step: fill the arena with many more blocks than the model holds, and free them in any order. */
void step_flood(void);
void step_migrate(void);

bool model_has_room(size_t n);
unsigned int model_position(const u8 *p);
bool model_overlaps(const void *p, size_t size);
void model_check_contents(void);
void model_forget_blocks(void);
struct kalloc_stats model_check_stats(void);

/* Changes whenever something happens that excuses a failure. */
static inline unsigned long disturbances(void)
{
	return model.interrupts + host_faults.injected;
}

static inline size_t held_bytes(void)
{
	return host_pages_held * PAGE_SIZE + model.range_bytes;
}

static inline bool promises_hold(void)
{
	return !model.unsettled && !model.injecting && !model.harm;
}

static inline bool has_policy(const char *name)
{
	return !strcmp(model.config.policy, name);
}

/* Whether the promises of time and of no false failure are made for this arena. */
static inline bool is_plain_slab(void)
{
	return has_policy("slab") && !(model.config.flags & (KALLOC_DEBUG | KALLOC_TRACK));
}

/* Make a @call, which stands for @n if it is a bulk call, and hold it to the bound. */
#define bounded(n, gfp, call)								\
	do {										\
		unsigned long _since = host_meter.total;				\
											\
		call;									\
		if (is_plain_slab() && !gfpflags_allow_blocking(gfp))			\
			host_meter_expect(_since, (n) * CALL_BOUND);			\
	} while (0)

/* Runs one input; @extra, if given, is one more kind of step. */
void run_sequence(const u8 *data, size_t len, void (*extra)(void));

#endif /* _FUZZ_MODEL_H */
