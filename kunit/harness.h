/* SPDX-License-Identifier: GPL-2.0 */
/* What all suites share. A case starts bound to CPU 0, with an empty log: see log.h. */
#ifndef _KALLOC_TEST_HARNESS_H
#define _KALLOC_TEST_HARNESS_H

#include <kunit/test.h>
#include <linux/prandom.h>

#include "../kalloc.h"
#include "log.h"

/* For calls that are meant to fail. */
#define KT_MAY_BLOCK	(GFP_KERNEL | __GFP_NOWARN)
#define KT_ATOMIC	(GFP_ATOMIC | __GFP_NOWARN)

int kt_init(struct kunit *test);

#define KT_SUITE(subject, cases)				\
	static struct kunit_suite subject##_suite = {		\
		.name = "kalloc-" #subject,			\
		.suite_init = kt_log_start,			\
		.suite_exit = kt_log_stop,			\
		.init = kt_init,				\
		.test_cases = cases,				\
	};							\
	kunit_test_suite(subject##_suite)

/* An arena that is destroyed when the case ends. */
struct kalloc_arena *kt_scratch_arena(struct kunit *test, const struct kalloc_config *config);

/* One that must also pass kt_expect_sound() then, and have counted no caller's bug. */
struct kalloc_arena *kt_checked_arena(struct kunit *test, const struct kalloc_config *config);

#define kt_arena(test, ...)	kt_checked_arena(test, &(struct kalloc_config){ __VA_ARGS__ })

/* The checker passes and the stats add up. */
void kt_expect_sound(struct kunit *test, struct kalloc_arena *arena);

u64 kt_stat_at(struct kalloc_arena *arena, size_t offset);

#define kt_stat(arena, field)	kt_stat_at(arena, offsetof(struct kalloc_stats, field))

/* Random choices are the same on every run with the same kalloc_test.seed. */
void kt_seed(struct rnd_state *random, u32 which);

/* Contents that depend on @seed and on each byte's offset. */
void kt_fill(void *p, size_t size, u8 seed);
bool kt_holds(const void *p, size_t size, u8 seed);

/* A block that must be had, filled for seed 0. */
void *kt_alloc(struct kunit *test, struct kalloc_arena *arena, size_t size);

/* @n of them, in address order. */
void kt_alloc_row(struct kunit *test, struct kalloc_arena *arena, size_t size, size_t n,
		  void **row);

/* Allocate until the default policy serves @size from a run. Returns a chain, as below. */
void *kt_start_runs(struct kunit *test, struct kalloc_arena *arena, size_t size);

/* Allocate until it fails. Returns how many, and chains them through their first word. */
size_t kt_exhaust(struct kalloc_arena *arena, size_t size, gfp_t gfp, void **chain);
void kt_free_chain(void *chain);

/* Bind the case to another CPU; on a machine with fewer, the number wraps round. */
void kt_move_to(struct kunit *test, unsigned int cpu);
void kt_need_cpus(struct kunit *test, unsigned int n);

/* Wait until the arena's worker has done all that was asked of it. */
void kt_await_worker(struct kalloc_arena *arena);

#endif /* _KALLOC_TEST_HARNESS_H */
