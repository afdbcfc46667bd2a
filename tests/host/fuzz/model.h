/* SPDX-License-Identifier: GPL-2.0 */
/* What an arena should hold, going only by kalloc.h, and calls that are checked against that. */
#ifndef _FUZZ_MODEL_H
#define _FUZZ_MODEL_H

#include "../host.h"
#include "input.h"

#define MAX_BLOCKS	2048
#define MAX_FREED	16

#define expect(holds)	((holds) ? (void)0 : host_fail("%s:%d: %s", __FILE__, __LINE__, #holds))
#define note(...)	(host_verbose ? (void)fprintf(stderr, __VA_ARGS__) : (void)0)

struct block {
	u8 *p;
	size_t size, usable;
	size_t align;		/* that it was asked for with; 0 once it has been resized */
	u8 contents;		/* which of the patterns it holds */
	bool zeroed;		/* every call on it has asked for zeroes */
};

struct model {
	struct kalloc_arena *arena;
	struct kalloc_config config;	/* with the present limit and policy */
	size_t ceiling;			/* the most that the arena may hold by now */
	struct block live[MAX_BLOCKS];	/* in address order, but for those that a call has */
	unsigned int nr_live;
	struct block freed[MAX_FREED];	/* since the last allocation */
	unsigned int nr_freed;
	size_t used_bytes;
	u64 failures, bad_frees;
	u64 effort;			/* spent on this input, in calls */
	unsigned long interrupts;
	bool unsettled;			/* a free may be waiting, for RCU or after an NMI */
	bool injecting;
	bool damaged;			/* the arena's own bytes have been overwritten */
};

extern struct model model;

/* These take a block out of the model, or put one in, around the call that they make. */
bool model_alloc(size_t size, size_t align, gfp_t gfp);
void model_alloc_bulk(size_t size, gfp_t gfp, size_t n);
void model_realloc(unsigned int i, size_t size, gfp_t gfp);
struct block model_free(unsigned int i);
void model_free_bulk(unsigned int i, size_t n);
void model_free_rcu(unsigned int i);

bool model_overlaps(const void *p, size_t size);
void model_check_contents(void);
void model_forget_blocks(void);
struct kalloc_stats model_check_stats(void);

/* Changes whenever something happens that excuses a failure. */
static inline unsigned long disturbances(void)
{
	return model.interrupts + host_faults.injected;
}

static inline bool promises_hold(void)
{
	return !model.unsettled && !model.injecting && !model.damaged;
}

/* Runs one input; @extra, if given, is one more kind of step. */
void run_sequence(const u8 *data, size_t len, void (*extra)(void));

#endif /* _FUZZ_MODEL_H */
