// SPDX-License-Identifier: GPL-2.0
/* The calls that are made, in whatever context, and the checks on what they return. */
#include <linux/dma-mapping.h>
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/percpu.h>

#include "stress.h"

#define BURST_SLOTS	16
#define BULK_BLOCKS	6

/* A lane fills for this many bursts and then drains, so that chunks come and go. */
#define TIDE_BURSTS	512

/* The task on top of which each context of this CPU is inside kalloc, or NULL. */
static DEFINE_PER_CPU(struct task_struct *, calling[NR_CONTEXTS]);

#define IN_CALL(caller, statement)							\
	do {										\
		struct task_struct **mark = raw_cpu_ptr(&calling[(caller)->context]);	\
											\
		WRITE_ONCE(*mark, current);						\
		statement;								\
		WRITE_ONCE(*mark, NULL);						\
	} while (0)

/* Whether we have interrupted a call made in @context, or have @preempted one. */
bool stress_in_call(enum context context, bool preempted)
{
	struct task_struct *task = READ_ONCE(*raw_cpu_ptr(&calling[context]));

	return task && (preempted || task == current);
}

static u32 below(struct caller *caller, u32 bound)
{
	return reciprocal_scale(prandom_u32_state(&caller->random), bound);
}

static u32 pick_size(struct caller *caller, const struct lane *lane)
{
	u32 dice = below(caller, 1000);

	if (lane->config.flags & KALLOC_VIRTUAL && dice >= 900)
		return 1 + below(caller, SZ_64K);
	return 1 + below(caller, dice < 800 ? 256 : dice < 980 ? SZ_2K : SZ_16K);
}

/* Now and then a failure is left to be logged, since that too must work anywhere. */
static gfp_t pick_gfp(struct caller *caller)
{
	static const gfp_t kinds[] = { GFP_ATOMIC, GFP_NOWAIT, GFP_KERNEL, GFP_KERNEL, GFP_NOIO };
	gfp_t gfp = kinds[below(caller, caller->context == TASK ? ARRAY_SIZE(kinds) : 2)];

	return below(caller, 256) ? gfp | __GFP_NOWARN : gfp;
}

static void fill(struct caller *caller, struct slot *slot)
{
	u32 words = slot->size / 8, i;
	u64 word;

	slot->seed = prandom_u32_state(&caller->random);
	word = slot->seed * GOLDEN_RATIO_64;
	for (i = 0; i < words; i++, word += GOLDEN_RATIO_64)
		slot->p[i] = word;
	memcpy(slot->p + words, &word, slot->size % 8);
}

void stress_verify(struct lane *lane, const struct slot *slot)
{
	u64 word = slot->seed * GOLDEN_RATIO_64;
	u32 words = slot->size / 8, i;

	for (i = 0; i < words && slot->p[i] == word; i++)
		word += GOLDEN_RATIO_64;
	if (i < words || memcmp(slot->p + words, &word, slot->size % 8))
		stress_error(lane, "a block of %u bytes has changed at offset %u", slot->size,
			     8 * i);
}

/* The guest has no IOMMU, so a device reaches a block at its physical address. */
static void check_bus_address(struct lane *lane, const struct slot *slot)
{
	void *last = (void *)slot->p + slot->size - 1;

	if (kalloc_dma_addr(last) != (lane->device ? __pa(last) : DMA_MAPPING_ERROR))
		stress_error(lane, "a block of %u bytes has the wrong bus address", slot->size);
}

/* Check and fill the block in @slot, which is new from byte @kept on. */
static void adopt(struct caller *caller, struct lane *lane, struct slot *slot, u32 kept, u32 align)
{
	if (!IS_ALIGNED((unsigned long)slot->p, align))
		stress_error(lane, "a block of %u bytes is not aligned to %u", slot->size, align);
	if (slot->zeroed && memchr_inv((void *)slot->p + kept, 0, slot->size - kept))
		stress_error(lane, "a block of %u bytes is not zero from %u on", slot->size, kept);
	check_bus_address(lane, slot);
	if (lane->config.flags & KALLOC_VIRTUAL && is_vmalloc_addr(slot->p))
		atomic64_inc(&stress.mappings);
	fill(caller, slot);
	caller->operations++;
}

static void allocate(struct caller *caller, struct lane *lane, struct slot *slot, u32 size)
{
	u32 kind = below(caller, 16), align = 8;
	gfp_t gfp = pick_gfp(caller);

	if (!below(caller, 8192))
		size = 1 + below(caller, SZ_256K);
	slot->size = size;
	slot->zeroed = kind == 0;
	caller->requests++;
	if (slot->zeroed) {
		IN_CALL(caller, slot->p = kalloc_zalloc(lane->arena, size, gfp));
	} else if (kind == 1) {
		align <<= below(caller, 10);
		IN_CALL(caller, slot->p = kalloc_aligned(lane->arena, size, align, gfp));
	} else if (kind == 2 && gfpflags_allow_blocking(gfp) && !below(caller, 4)) {
		IN_CALL(caller, slot->p = kalloc_wait(lane->arena, size, gfp, 1));
		atomic64_inc(&stress.waits);
	} else {
		IN_CALL(caller, slot->p = kalloc(lane->arena, size, gfp));
	}
	if (slot->p)
		adopt(caller, lane, slot, 0, align);
	else
		caller->failures++;
}

static void resize(struct caller *caller, struct lane *lane, struct slot *slot, u32 size)
{
	gfp_t gfp = pick_gfp(caller) | (slot->zeroed ? __GFP_ZERO : 0);
	u32 kept = min(size, slot->size), align = below(caller, 8) ? 0 : 8 << below(caller, 10);
	void *p;

	if (kalloc_usable_size(slot->p) < slot->size)
		stress_error(lane, "a block of %u bytes has fewer usable", slot->size);
	caller->requests++;
	if (align)
		IN_CALL(caller, p = kalloc_realloc_aligned(lane->arena, slot->p, size, align, gfp));
	else
		IN_CALL(caller, p = kalloc_realloc(lane->arena, slot->p, size, gfp));
	align = align ?: 8;
	if (!p) {
		if (size <= slot->size && IS_ALIGNED((unsigned long)slot->p, align))
			stress_error(lane, "shrinking from %u to %u failed", slot->size, size);
		caller->failures++;
		return;
	}
	slot->p = p;
	slot->size = kept;
	stress_verify(lane, slot);
	slot->size = size;
	adopt(caller, lane, slot, kept, align);
}

static void release(struct caller *caller, struct slot *slot)
{
	struct { struct kalloc_rcu_head head; } *block = (void *)slot->p;

	if (caller->context == NMI && caller->failures)
		atomic64_inc(&stress.nmi_frees_after_refusal);
	/* call_rcu() is not for NMIs or probes. */
	if (caller->context < SWITCH && slot->size >= sizeof(*block) && !below(caller, 128))
		kalloc_free_rcu(block, head);
	else
		IN_CALL(caller, kalloc_free(block));
	slot->p = NULL;
	caller->operations++;
}

static void bulk(struct caller *caller, struct lane *lane, u32 size)
{
	struct slot slots[BULK_BLOCKS];
	gfp_t gfp = pick_gfp(caller);
	void *blocks[BULK_BLOCKS];
	size_t n, i;

	IN_CALL(caller, n = kalloc_bulk(lane->arena, size, gfp, BULK_BLOCKS, blocks));
	for (i = 0; i < n; i++) {
		slots[i] = (struct slot){ .p = blocks[i], .size = size };
		adopt(caller, lane, &slots[i], 0, 8);
	}
	for (i = 0; i < n; i++)
		stress_verify(lane, &slots[i]);
	IN_CALL(caller, kalloc_free_bulk(n, blocks));
	caller->operations += n;
	caller->requests++;
	caller->failures += !n;
}

/* The calls that only look at an arena are for any context too. */
static void look(struct caller *caller, struct lane *lane, u32 size)
{
	struct kalloc_stats stats;

	IN_CALL(caller, kalloc_arena_stats(lane->arena, &stats));
	if (stats.frees > stats.allocs || kalloc_size_roundup(lane->arena, size) < size)
		stress_error(lane, "the stats or a rounded size make no sense");
	if (caller->context < NMI)
		IN_CALL(caller, kalloc_arena_reset_peak(lane->arena));
}

static void visit(struct caller *caller, struct lane *lane, struct slot *slot, u32 size,
		  bool draining)
{
	if (!below(caller, 512))
		look(caller, lane, size);
	if (slot->p) {
		stress_verify(lane, slot);
		if (draining || below(caller, 4))
			release(caller, slot);
		else
			resize(caller, lane, slot, size);
	} else if (!below(caller, 64)) {
		bulk(caller, lane, size);
	} else {
		allocate(caller, lane, slot, size);
		if (draining && slot->p)
			release(caller, slot);
	}
}

static bool take_for(struct caller *caller, struct lane *lane, struct slot *slot, u32 size)
{
	slot->p = kalloc(lane->arena, size, GFP_KERNEL | __GFP_NOWARN);
	slot->size = size;
	slot->zeroed = false;
	if (slot->p)
		adopt(caller, lane, slot, 0, 8);
	return slot->p;
}

/*
 * A virtual arena maps a block only if it is too fragmented to serve it in one piece. So fill
 * an empty lane, free every other block, and ask for larger ones. No caller is in the lane.
 */
void stress_force_mappings(struct lane *lane)
{
	struct caller caller;
	unsigned int n = 0, i;

	stress_caller_init(&caller, TASK, stress.arenas);
	while (n < LANE_SLOTS && take_for(&caller, lane, &lane->slots[n], SZ_16K))
		n++;
	for (i = 1; i < n; i += 2) {
		kalloc_free(lane->slots[i].p);
		lane->slots[i].p = NULL;
	}
	for (i = 1; i < n; i += 2)
		take_for(&caller, lane, &lane->slots[i], SZ_16K + 1 + below(&caller, SZ_16K));
}

/* An arena's reclaim callback. The caller has a slot of its own claimed, which is passed over. */
size_t stress_reclaim(struct kalloc_arena *arena, size_t bytes, void *data)
{
	u32 first = hash_64(atomic64_inc_return(&stress.reclaims), 32), i;
	struct lane *lane = data;
	size_t freed = 0;

	might_sleep();
	for (i = 0; i < BURST_SLOTS && freed < bytes; i++) {
		struct slot *slot = &lane->slots[(first + i) % LANE_SLOTS];

		if (!slot_claim(slot))
			continue;
		if (slot->p) {
			stress_verify(lane, slot);
			freed += slot->size;
			kalloc_free(slot->p);
			slot->p = NULL;
		}
		slot_release(slot);
	}
	return freed;
}

/* Work on a row of slots. Half of all bursts keep to one size, to fill and empty a cache's bin. */
void stress_burst(struct caller *caller)
{
	struct lane *lane = &stress.lanes[below(caller, stress.nr_lanes)];
	bool draining = atomic_inc_return(&lane->bursts) & TIDE_BURSTS;
	u32 first = below(caller, LANE_SLOTS), i;
	u32 size = below(caller, 2) ? pick_size(caller, lane) : 0;

	caller->operations = 0;
	caller->requests = 0;
	caller->failures = 0;
	for (i = 0; i < BURST_SLOTS; i++) {
		struct slot *slot = &lane->slots[(first + i) % LANE_SLOTS];

		if (slot_claim(slot)) {
			visit(caller, lane, slot, size ?: pick_size(caller, lane), draining);
			slot_release(slot);
		}
	}
	atomic64_add(caller->operations, &stress.operations[caller->context]);
	atomic64_add(caller->requests, &stress.requests[caller->context]);
	atomic64_add(caller->failures, &stress.refusals[caller->context]);
	if (caller->context == NMI && stress_in_call(KPROBE, false))
		atomic64_add(caller->failures, &stress.nmi_refusals_over_kprobe);
}
