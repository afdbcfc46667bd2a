// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzz target for callers with bugs. A bad pointer must be refused, logged
 * and counted. After an overwrite, calls may fail and memory may be lost, but
 * live blocks must stay intact and apart, and every call must return.
 *
 * A keyed check misses now and then by design, and a fuzzer would seek that out.
 * So no word is used that happens to decode as a tag; miss-rates.c counts those.
 */
#include "../../../src/heap/report.h"
#include "model.h"

static bool decodes_as_tag(const void *word)
{
	const struct kalloc_chunk *chunk = kalloc_frame_of(word)->chunk;

	return chunk && tag_size(tag_decode(chunk, word + TAG_BYTES, *(u32 *)word)) <= chunk->size;
}

static bool in_arena(const void *p)
{
	return kalloc_frame_of(p)->chunk;
}

static u64 bad_frees(struct kalloc_arena *arena)
{
	struct kalloc_stats stats;

	kalloc_arena_stats(arena, &stats);
	return stats.bad_frees;
}

static void misuse(void *p)
{
	unsigned int how = pick(4);

	if (how == 0)
		expect(!kalloc_realloc(model.arena, p, 1 + pick(256), GFP_ATOMIC));
	else if (how == 1)
		kalloc_free_bulk(1, &p);
	else
		kalloc_free(p);
}

static void expect_refusal(const char *what, void *p)
{
	struct kalloc_arena *blamed = in_arena(p) ? model.arena : kalloc_default_arena();
	u64 before = bad_frees(blamed);
	unsigned long lines;

	kalloc_reports_flush();
	lines = host_log_lines;
	note("cpu %u: BUG: %s %p\n", smp_processor_id(), what, p);
	expect(!kalloc_usable_size(p) || model.damaged);
	if (one_in(4))
		host_interrupt(smp_processor_id(), NMI_OFFSET, misuse, p);
	else
		misuse(p);
	kalloc_reports_flush();
	expect(model.damaged || (bad_frees(blamed) == before + 1 && host_log_lines == lines + 1));
	model.bad_frees += blamed == model.arena;
}

static const struct block *pick_freed(void)
{
	if (!model.nr_freed && model.nr_live)
		model_free(pick(model.nr_live));
	return model.nr_freed ? &model.freed[pick(model.nr_freed)] : NULL;
}

/* Once a free block is overwritten it may pass for a live one, and be freed again. */
static void free_twice(void)
{
	const struct block *block = pick_freed();

	if (block && !model.damaged)
		expect_refusal("second free of", block->p);
}

static void free_interior(void)
{
	const struct block *block = &model.live[pick(model.nr_live ?: 1)];
	u8 *p;

	if (!model.nr_live || block->size < 2)
		return;
	p = block->p + 1 + pick(block->size - 1);
	if (pick(2) && p - block->p >= BLOCK_ALIGN)
		p = PTR_ALIGN_DOWN(p, BLOCK_ALIGN);
	if (!IS_ALIGNED((unsigned long)p, TAG_BYTES) || !decodes_as_tag(p - TAG_BYTES))
		expect_refusal("interior pointer", p);
}

static void free_foreign(void)
{
	struct kalloc_chunk *chunk = kalloc_frame_of(model.nr_live ? model.live[0].p : NULL)->chunk;
	void *heap = malloc(1), *wild = (void *)(host_mix(1 + pick(256)) >> pick(32));
	void *pointers[] = { &chunk, &model, heap, wild, ERR_PTR(-ENOMEM), ZERO_SIZE_PTR + 1 };
	void *p = pick_from(pointers);

	if (chunk && one_in(2))
		p = pick(2) ? chunk->base - BLOCK_ALIGN : chunk_limit(chunk);
	if (!in_arena(p))
		expect_refusal("foreign pointer", p);
	free(heap);
}

static void realloc_elsewhere(void)
{
	if (!model.nr_live)
		return;
	note("BUG: realloc with the wrong arena\n");
	expect(!kalloc_realloc(kalloc_default_arena(), model.live[pick(model.nr_live)].p, pick(256),
			       GFP_ATOMIC));
	model.bad_frees++;
}

/* Change one byte of a word that no caller owns, or all four. */
static void overwrite(const char *what, u32 *word)
{
	unsigned int how = pick(4);
	u32 was;

	/* A block that waits for RCU is still its caller's, though the model has let it go. */
	rcu_barrier();
	if (!in_arena(word) || model_overlaps(word, sizeof(*word)))
		return;
	was = *word;
	if (how < 2)
		*word ^= (1 + pick(255)) << 8 * pick(4);
	else
		*word = how == 2 ? 0 : host_mix(pick(BIT(16)));
	if (decodes_as_tag(word)) {
		*word = was;
		return;
	}
	note("BUG: %s at %p, %#x to %#x\n", what, word, was, *word);
	model.damaged = true;
}

static u32 *end_of(const struct block *block)
{
	return (u32 *)PTR_ALIGN(block->p + block->usable, sizeof(u32));
}

static void write_beside_live(void)
{
	const struct block *block = &model.live[pick(model.nr_live ?: 1)];

	if (!model.nr_live)
		return;
	if (pick(2)) {
		overwrite("underflow", (u32 *)block->p - 1 - pick(2));
		return;
	}
	for (unsigned int i = pick(2), end = i + 1 + pick(6); i < end; i++)
		overwrite("overflow", end_of(block) + i);
}

static void write_after_free(void)
{
	const struct block *block = pick_freed();

	if (block)
		overwrite("write after free",
			  pick(4) ? (u32 *)block->p - 1 + pick(5) : end_of(block) - pick(2));
}

/* Lead the allocator to the damage before something else covers it. */
static void write_and_reuse(void)
{
	const struct block *block = pick_freed();
	size_t size;

	if (!block)
		return;
	size = block->size;
	overwrite("write after free", (u32 *)block->p + pick(2));
	model_alloc(size, 1, GFP_ATOMIC);
	model_alloc(size, 1, GFP_ATOMIC);
}

static void pass_bad_pointer(void)
{
	static void (*const bugs[])(void) = {
		free_twice, free_twice, free_interior, free_interior, free_foreign,
		realloc_elsewhere,
	};

	pick_from(bugs)();
}

static void write_astray(void)
{
	static void (*const bugs[])(void) = {
		write_beside_live, write_after_free, write_and_reuse, pass_bad_pointer,
	};

	pick_from(bugs)();
}

/* Less can be expected after an overwrite, so half of the inputs make none. */
int fuzz_one(const u8 *data, size_t len)
{
	run_sequence(data, len, len && data[0] % 2 ? write_astray : pass_bad_pointer);
	return 0;
}
