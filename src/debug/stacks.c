// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's stack depot takes a lock and cannot be emptied, so this has tables of its
 * own. They are allocated whole when tracking starts. A key may be in any of PROBES
 * places, which one atomic operation claims. What finds no place is counted.
 */
#include <linux/hash.h>
#include <linux/jhash.h>
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/stacktrace.h>

#include "../cache/drain.h"
#include "stacks.h"

#define PROBES		32

/* kalloc's own frames come first, and are left out. */
#define OWN_FRAMES	8

/* Unless the admin says how many blocks to expect, there is room for a full arena of this size. */
#define USUAL_BLOCK	128
#define USUAL_MIN	SZ_4K
#define USUAL_MAX	SZ_512K
#define BLOCKS_MAX	SZ_32M

#ifdef CONFIG_STACKTRACE
/* A bit for each of task, softirq, hard IRQ and NMI that is in the unwinder. */
static DEFINE_PER_CPU(unsigned long, unwinding);

/* Fills in the frames from @caller up, and returns how many, or 0. Preemption is off. */
static unsigned int unwind(unsigned long *frames, unsigned long caller)
{
	unsigned long *busy = this_cpu_ptr(&unwinding);
	unsigned int level = interrupt_context_level(), n, i;

	/* A probe on the unwinder may have called kalloc. */
	if (test_and_set_bit(level, busy))
		return 0;
	n = stack_trace_save(frames, OWN_FRAMES + STACK_DEPTH, 0);
	clear_bit(level, busy);
	for (i = 0; i < n && frames[i] != caller; i++)
		;
	/* What an interrupt happened to interrupt would only make one stack look like many. */
	n = filter_irq_stacks(frames + i, min(n - i, (unsigned int)STACK_DEPTH));
	memmove(frames, frames + i, n * sizeof(*frames));
	return n;
}
#else
static unsigned int unwind(unsigned long *frames, unsigned long caller)
{
	return 0;
}
#endif

/* Returns 1 plus the stack's index, or 0. Stacks are taken to be equal if their hashes are. */
static unsigned int intern(struct kalloc_stacks *table, const unsigned long *frames,
			   unsigned int depth)
{
	size_t bytes = depth * sizeof(*frames);
	u32 first = jhash(frames, bytes, 0), i;
	unsigned long hash = ((u64)first << 32 | jhash(frames, bytes, 1)) ?: 1;

	for (i = first; i != first + PROBES; i++) {
		struct kalloc_stack *stack = &table->stacks[i % NR_STACKS];
		unsigned long seen = READ_ONCE(stack->hash) ?: cmpxchg(&stack->hash, 0, hash);

		if (!seen) {
			memcpy(stack->frames, frames, bytes);
			/* Pairs with the acquire in count_record(). */
			smp_store_release(&stack->depth, depth);
		}
		if (!seen || seen == hash)
			return 1 + i % NR_STACKS;
	}
	return 0;
}

/* Find the record that has @key among the places for the block @p, and give it to @p. */
static struct kalloc_record *claim(struct kalloc_stacks *table, const void *p, const void *key)
{
	u32 first = hash_ptr(p, 32) >> (32 - ilog2(table->nr_records)), i;

	for (i = first; i != first + PROBES; i++) {
		struct kalloc_record *record = &table->records[i & (table->nr_records - 1)];

		if (READ_ONCE(record->p) == key && cmpxchg(&record->p, key, p) == key)
			return record;
	}
	return NULL;
}

static void add(struct kalloc_stacks *table, const void *p, unsigned long caller)
{
	unsigned long frames[OWN_FRAMES + STACK_DEPTH];
	unsigned int depth = unwind(frames, caller), stack;
	struct kalloc_record *record;

	if (!depth) {
		frames[depth++] = caller;
		atomic_long_inc(&table->no_unwind);
	}
	stack = intern(table, frames, depth);
	record = stack ? claim(table, p, p) ?: claim(table, p, NULL) : NULL;
	if (record)
		WRITE_ONCE(record->stack, stack);
	else
		atomic_long_inc(stack ? &table->no_record : &table->no_stack);
}

void kalloc_stacks_add(struct kalloc_view *view, const void *p, unsigned long caller)
{
	struct kalloc_stacks *table;

	preempt_disable();
	table = rcu_dereference_sched(view->stacks);
	if (table)
		add(table, p, caller);
	preempt_enable();
}

/* The block is still the caller's, so nobody else is at its record. */
void kalloc_stacks_remove(struct kalloc_view *view, const void *p)
{
	struct kalloc_record *record;
	struct kalloc_stacks *table;

	preempt_disable();
	table = rcu_dereference_sched(view->stacks);
	record = table ? claim(table, p, p) : NULL;
	if (record) {
		WRITE_ONCE(record->stack, 0);
		/* Pairs with the exchange in claim(). */
		smp_store_release(&record->p, NULL);
	}
	preempt_enable();
}

/* The arena is being reset, so no CPU is using it. */
void kalloc_stacks_clear(struct kalloc_view *view)
{
	struct kalloc_stacks *table = stacks_of(view);

	if (table)
		memset(table->records, 0, table->nr_records * sizeof(*table->records));
}

static void free_table(struct kalloc_stacks *table)
{
	if (table)
		kvfree(table->records);
	kvfree(table);
}

/* Put @table, which may be NULL, in the place of the arena's. */
static void replace(struct kalloc_view *view, struct kalloc_stacks *table)
{
	struct kalloc_stacks *old;

	mutex_lock(&view->pool->mutex);
	old = stacks_of(view);
	if (table) {
		kalloc_caches_pause(view->caches);
		kalloc_caches_drain(view->caches, ALL_CPUS);
	}
	rcu_assign_pointer(view->stacks, table);
	if (old)
		kalloc_caches_resume(view->caches);
	mutex_unlock(&view->pool->mutex);
	if (old)
		synchronize_rcu();
	free_table(old);
}

/* Start afresh, with room for @blocks, or if that is 0 for as many as the limit suggests. */
int kalloc_stacks_start(struct kalloc_view *view, size_t blocks)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct kalloc_stacks *table;

	if (blocks > BLOCKS_MAX)
		return -ERANGE;
	if (!blocks)
		blocks = clamp_t(size_t, READ_ONCE(view->pool->chunks.limit) / USUAL_BLOCK,
				 USUAL_MIN, USUAL_MAX);
	table = kvzalloc(sizeof(*table), gfp);
	if (table) {
		/* A table that is half empty seldom has PROBES places in a row taken. */
		table->nr_records = roundup_pow_of_two(max_t(size_t, 2 * blocks, PROBES));
		table->records = kvcalloc(table->nr_records, sizeof(*table->records), gfp);
	}
	if (!table || !table->records) {
		free_table(table);
		return -ENOMEM;
	}
	replace(view, table);
	return 0;
}

void kalloc_stacks_stop(struct kalloc_view *view)
{
	replace(view, NULL);
}
