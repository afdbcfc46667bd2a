/* SPDX-License-Identifier: GPL-2.0 */
/* Trace replay in user space, with the module's source built against tests/host/stub. */
#ifndef _KALLOC_BENCH_NATIVE_H
#define _KALLOC_BENCH_NATIVE_H

#include "../../tests/host/host.h"
#include "../module/trace.h"

struct workload {
	const char *name;
	struct trace trace;
	void **slots;
};

/* kalloc if it has an arena, else a library's functions. */
struct allocator {
	const char *name;
	struct kalloc_arena *arena;
	void *(*kalloc)(struct kalloc_arena *arena, size_t size, gfp_t gfp);
	void *(*kalloc_realloc)(struct kalloc_arena *arena, const void *p, size_t size, gfp_t gfp);
	void *(*malloc)(size_t size);
	void *(*realloc)(void *p, size_t size);
	void (*free)(void *p);
};

struct allocator allocator_of(struct kalloc_arena *arena);
bool replay(const struct allocator *with, struct workload *work);
void free_leftovers(const struct allocator *with, struct workload *work);
double time_replay(const struct allocator *with, struct workload *work);

void compare(struct workload *works, unsigned int n, unsigned int rounds);
void print_utilization(struct workload *works, unsigned int n, struct kalloc_config config);
void print_fit(struct workload *works, unsigned int n, struct kalloc_config config);
void print_misses(const char *policy, u64 trials);
struct kalloc_arena *create_arena(const struct kalloc_config *config);

#endif /* _KALLOC_BENCH_NATIVE_H */
