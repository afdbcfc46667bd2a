// SPDX-License-Identifier: GPL-2.0
/* The one replay loop. Every allocator is reached by an indirect call to its own function. */
#include <err.h>
#include <time.h>

#include "native.h"

struct allocator allocator_of(struct kalloc_arena *arena)
{
	return (struct allocator){
		.name = "kalloc",
		.arena = arena,
		.kalloc = kalloc,
		.kalloc_realloc = kalloc_realloc,
		.free = (void *)kalloc_free,
	};
}

static __always_inline bool loop(const struct allocator with, struct workload *work, bool is_kalloc)
{
	const struct trace_op *op = work->trace.ops, *end = op + work->trace.nr_ops;
	void **slots = work->slots, *p;

	for (; op < end; op++) {
		if (op->type == TRACE_FREE) {
			with.free(slots[op->slot]);
			slots[op->slot] = NULL;
			continue;
		}
		if (likely(op->type == TRACE_ALLOC))
			p = is_kalloc ? with.kalloc(with.arena, op->size, GFP_KERNEL) :
					with.malloc(op->size);
		else if (is_kalloc)
			p = with.kalloc_realloc(with.arena, slots[op->slot], op->size, GFP_KERNEL);
		else
			p = with.realloc(slots[op->slot], op->size);
		if (unlikely(!p) && op->size)
			return false;
		slots[op->slot] = p;
	}
	return true;
}

static noinline __aligned(64) bool loop_kalloc(const struct allocator *with, struct workload *work)
{
	return loop(*with, work, true);
}

static noinline __aligned(64) bool loop_malloc(const struct allocator *with, struct workload *work)
{
	return loop(*with, work, false);
}

/* False if an allocation fails. Blocks that are still live stay in the slots. */
bool replay(const struct allocator *with, struct workload *work)
{
	return with->arena ? loop_kalloc(with, work) : loop_malloc(with, work);
}

void free_leftovers(const struct allocator *with, struct workload *work)
{
	for (u32 i = 0; i < work->trace.nr_slots; i++) {
		if (work->slots[i])
			with->free(work->slots[i]);
		work->slots[i] = NULL;
	}
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Nanoseconds per operation of one replay, the loop included. */
double time_replay(const struct allocator *with, struct workload *work)
{
	double start = now_ns(), elapsed;

	if (!replay(with, work))
		errx(1, "%s: %s ran out of memory", work->name, with->name);
	elapsed = now_ns() - start;
	free_leftovers(with, work);
	return elapsed / work->trace.nr_ops;
}
