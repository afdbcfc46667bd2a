// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzz target for callers with bugs. A bad pointer must be refused, logged and
 * counted. After a write to a freed block, memory may be lost, but every legal free
 * must be taken and every second one refused. After a write to a tag, calls may fail.
 * Whatever happens, live blocks must stay intact and apart, and every call must return.
 *
 * A keyed check misses now and then by design, and a fuzzer would seek that out. So no
 * tag is replaced by a word that happens to decode as one; bench/native/misses.c counts those.
 */
#include "../../../src/heap/report.h"
#include "model.h"

#define MAX_RELICS	8
#define RELIC_BYTES	1024

/* What a freed block once held: links, footers and whatever else kalloc had put there. */
static struct relic {
	u8 *from;
	size_t size;
	u8 bytes[RELIC_BYTES];
} relics[MAX_RELICS];

static bool decodes_as_tag(const void *word)
{
	const struct kalloc_chunk *chunk = kalloc_frame_of(word)->chunk;

	return tag_size(tag_decode(chunk, word + TAG_BYTES, *(u32 *)word)) <= chunk->size;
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

/* Bad pointers. */

static void free_somehow(void *p)
{
	switch (pick(in_nmi() ? 6 : 8)) {
	case 0 ... 1:
		kalloc_free(p);
		break;
	case 2:
		kalloc_free_bulk(1, &p);
		break;
	case 3:
		expect(!kalloc_realloc(model.arena, p, 1 + pick(256), GFP_ATOMIC));
		break;
	case 4:
		expect(ZERO_OR_NULL_PTR(kalloc_realloc(model.arena, p, 0, GFP_ATOMIC)));
		break;
	case 5:
		expect(!kalloc_realloc_aligned(model.arena, p, 1 + pick(256), 64, GFP_ATOMIC));
		break;
	default:
		__kalloc_free_rcu(p, 0);
	}
}

static void misuse(void *p)
{
	bounded(1, GFP_ATOMIC, free_somehow(p));
}

static void expect_refusal(const char *what, void *p)
{
	struct kalloc_arena *blamed = in_arena(p) ? model.arena : kalloc_default_arena();
	u64 before = bad_frees(blamed);
	unsigned long lines;

	note("cpu %u: BUG: %s %p\n", smp_processor_id(), what, p);
	kalloc_reports_flush();
	lines = host_log_lines;
	expect(!kalloc_usable_size(p) || model.harm == DAMAGED);
	if (one_in(4))
		host_interrupt(smp_processor_id(), NMI_OFFSET, misuse, p);
	else
		misuse(p);
	kalloc_reports_flush();
	expect(bad_frees(blamed) == before + 1 && host_log_lines == lines + 1);
	model.bad_frees += blamed == model.arena;
}

static const struct block *pick_freed(void)
{
	if (model.nr_live && (!model.nr_freed || one_in(4)))
		model_free(pick(model.nr_live));
	return model.nr_freed ? &model.freed[pick(model.nr_freed)] : NULL;
}

/* A block whose free was refused for an overwritten tag may be healed, and then freed after all. */
static void free_twice(void)
{
	const struct block *block = pick_freed();

	if (block && model.harm != DAMAGED)
		expect_refusal("second free of", block->p);
}

static void free_after_rcu(void)
{
	if (model.harm == DAMAGED)
		return;
	if (model.nr_live)
		model_free_rcu(pick(model.nr_live));
	if (model.nr_waiting)
		expect_refusal("free after kalloc_free_rcu() of",
			       model.waiting[pick(model.nr_waiting)].p);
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

/* Old contents in live blocks. These are no bugs at all. */

/* The pages of a freed block may have been given back. */
static bool is_held(const u8 *p, size_t size)
{
	for (const u8 *page = frame_start(p); page < p + size; page += PAGE_SIZE)
		if (!in_arena(page))
			return false;
	return true;
}

/* kalloc's own words are near the two ends of a block. */
static size_t pick_part(const struct block *block, u8 **start)
{
	size_t size = min_t(size_t, block->usable, RELIC_BYTES);

	*start = pick(4) ? block->p : block->p + block->usable - size;
	return is_held(*start, size) ? size : 0;
}

static void keep_relic(void)
{
	const struct block *block = pick_freed();
	struct relic *relic = &relics[pick(MAX_RELICS)];

	if (!block)
		return;
	relic->size = pick_part(block, &relic->from);
	memcpy(relic->bytes, relic->from, relic->size);
}

/* Copy what @relic has for the bytes from @start to @end, or else its first bytes. */
static void restore(const struct relic *relic, u8 *start, u8 *end)
{
	u8 *from = max(start, relic->from), *to = min(end, relic->from + relic->size);

	if (from < to)
		memcpy(from, relic->bytes + (from - relic->from), to - from);
	else
		memcpy(start, relic->bytes, min_t(size_t, relic->size, end - start));
}

static void restore_live(const struct relic *relic, unsigned int i)
{
	const struct block *block = &model.live[i];

	note("old contents of %p into the live %p\n", relic->from, block->p);
	restore(relic, block->p, block->p + block->size);
	if (!model_adopt(i))
		memcpy(block->p, block->contents, block->size);
}

static void copy_into_live(void)
{
	const struct relic *relic = &relics[pick(MAX_RELICS)];
	unsigned int i = pick(2) ? model_position(relic->from) : pick(model.nr_live ?: 1);

	if (i < model.nr_live && relic->size)
		restore_live(relic, i);
}

static void toggle_adoption(void)
{
	model.adopts = !model.adopts;
}

/* Writes to freed blocks. */

static void scribble_word(u8 *start, size_t size)
{
	u8 *at = start + min_t(size_t, size - sizeof(u64), pick(2) ? 4 * pick(8) : size);
	u64 words[] = {
		0, -1, host_mix(pick(BIT(16))), (uintptr_t)start, 2 * (uintptr_t)start,
		(uintptr_t)model.live[pick(model.nr_live ?: 1)].p,
		(uintptr_t)model.freed[pick(model.nr_freed)].p,
	};
	u64 word = pick_from(words);

	if (pick(2))
		memcpy(at, &word, pick(2) ? sizeof(u64) : sizeof(u32));
	else
		at[pick(sizeof(u64))] ^= BIT(pick(8));
}

static void scribble(void)
{
	const struct block *block = pick_freed();
	unsigned int how = pick(8);
	size_t size;
	u8 *start;

	size = block ? pick_part(block, &start) : 0;
	if (size < sizeof(u64))
		return;
	note("BUG: write of kind %u to the freed %p, at %p\n", how, block->p, start);
	if (how == 0)
		memset(start, pick(2) ? 0 : pick(256), pick(2) ? size : min_t(size_t, size, 16));
	else if (how == 1)
		for (size_t i = 0; i < size; i++)
			start[i] = host_mix(model.effort + i);
	else if (how < 5)
		restore(&relics[pick(MAX_RELICS)], start, start + size);
	else
		scribble_word(start, size);
	model.harm = max_t(int, model.harm, SCRIBBLED);
}

/* Lead the allocator to the damage before something else covers it. */
static void scribble_and_reuse(void)
{
	size_t size;

	scribble();
	if (!model.nr_freed)
		return;
	size = model.freed[pick(model.nr_freed)].size;
	model_alloc(size, 1, GFP_ATOMIC);
	model_alloc(size, 1, GFP_ATOMIC);
}

/*
 * Links that were right once are the hardest to doubt. Free some blocks that do not touch,
 * have them again, free some of those, and then put back what all of them held.
 */
static void turn_back_time(void)
{
	size_t size = 1 + pick(pick(2) ? SZ_1K : SZ_16K);
	unsigned int n = 2 + pick(3), i, at;

	for (i = 0; i < 2 * n; i++)
		model_alloc(size, 1, GFP_KERNEL);
	for (i = 0, at = 0; i < n && at < model.nr_live; at++)
		if (model.live[at].size == size)
			relics[i++].from = model_free(at).p;
	for (n = i, i = 0; i < n; i++) {
		relics[i].size = min_t(size_t, is_held(relics[i].from, size) ? size : 0,
				       RELIC_BYTES);
		memcpy(relics[i].bytes, relics[i].from, relics[i].size);
	}
	for (i = 0; i < n; i++)
		model_alloc(size, 1, GFP_ATOMIC);

	for (i = 0; i < n; i++) {
		at = model_position(relics[i].from);
		if (at == model.nr_live || model.live[at].p != relics[i].from ||
		    model.live[at].size < relics[i].size)
			continue;
		if (pick(2)) {
			restore_live(&relics[i], at);
			continue;
		}
		model_free(at);
		note("BUG: old contents into the freed %p\n", relics[i].from);
		restore(&relics[i], relics[i].from, relics[i].from + relics[i].size);
		model.harm = max_t(int, model.harm, SCRIBBLED);
	}
}

/* Writes to tags. */

/* Change one byte of a word that no caller owns, or all four. */
static void overwrite(const char *what, u32 *word)
{
	unsigned int how = pick(4);
	u32 was;

	/* A block that waits for RCU is still its caller's. */
	model_end_grace_period();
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
	model.harm = DAMAGED;
}

static u32 *end_of(const struct block *block)
{
	return (u32 *)PTR_ALIGN(block->p + block->usable, sizeof(u32));
}

static void write_beside(void)
{
	const struct block *block = one_in(4) ? pick_freed() :
				    model.nr_live ? &model.live[pick(model.nr_live)] : NULL;

	if (!block)
		return;
	if (pick(2)) {
		overwrite("underflow", (u32 *)block->p - 1 - pick(2));
		return;
	}
	for (unsigned int i = pick(2), end = i + 1 + pick(6); i < end; i++)
		overwrite("overflow", end_of(block) + i);
}

/* Each of these steps includes the one before. */

static void pass_bad_pointer(void)
{
	static void (*const bugs[])(void) = {
		free_twice, free_twice, free_after_rcu, free_interior, free_interior, free_foreign,
		realloc_elsewhere, keep_relic, copy_into_live, toggle_adoption,
	};

	pick_from(bugs)();
}

static void write_after_free(void)
{
	static void (*const bugs[])(void) = {
		scribble, scribble_and_reuse, free_twice, keep_relic, copy_into_live,
		turn_back_time, pass_bad_pointer,
	};

	pick_from(bugs)();
}

static void write_astray(void)
{
	(pick(2) ? write_beside : write_after_free)();
}

/* Less can be expected after each kind of harm, so an input goes only so far. */
int fuzz_one(const u8 *data, size_t len)
{
	static void (*const steps[])(void) = { pass_bad_pointer, write_after_free, write_astray };

	memset(relics, 0, sizeof(relics));
	run_sequence(data, len, steps[len ? data[0] % ARRAY_SIZE(steps) : 0]);
	return 0;
}
