// SPDX-License-Identifier: GPL-2.0
/* The checker finds each kind of damage that it claims to, and names the block and the rule. */
#include "../src/api/arena.h"
#include "../src/slab/run.h"
#include "../src/textbook/search.h"
#include "peek.h"
#include "variant.h"

#define NR_BLOCKS	6
#define SLOT_SIZE	48

/* Blocks in address order. The second and the fourth are free; the fourth was freed last. */
struct row {
	struct kalloc_heap *heap;
	struct kalloc_chunk *chunk;
	void *block[NR_BLOCKS];
};

/* Each of these does its damage, and returns the block to be named or NULL. */

static void *flip_live_tag(struct row *row)
{
	kt_flip(row->block[2] - 4);
	return row->block[2];
}

static void *flip_free_tag(struct row *row)
{
	kt_flip(row->block[1] - 1);
	return row->block[1];
}

static void *flip_free_footer(struct row *row)
{
	kt_flip(row->block[2] - 8);
	return row->block[1];
}

static void *flip_live_footer(struct row *row)
{
	kt_flip(row->block[3] - 8);
	return row->block[2];
}

static void *flip_tag_at_the_break(struct row *row)
{
	kt_flip(row->chunk->end - 4);
	return row->block[NR_BLOCKS - 1];
}

static void *flip_first_word(struct row *row)
{
	kt_flip(row->block[1]);
	return row->block[1];
}

static void *flip_second_word(struct row *row)
{
	kt_flip(row->block[1] + 4);
	return row->block[1];
}

static void *flip_live_state(struct row *row)
{
	kt_flip(header_state(row->block[2]));
	return row->block[2];
}

static void *flip_slot_state(struct row *row)
{
	kt_flip(frame_start(row->block[0]) + FRAME_BYTES - 1);
	return frame_start(row->block[0]);
}

static void *flip_run_bitmap(struct row *row)
{
	void *run = frame_start(row->block[0]);

	kt_flip(run + bitmap_offset(class_slots(class_of(SLOT_SIZE))));
	return run;
}

static void *unlist_run(struct row *row)
{
	slab_of(row->heap)->partial[class_of(SLOT_SIZE)] = 0;
	return frame_start(row->block[NR_BLOCKS - 1]);
}

static void *label_heap_block(struct row *row)
{
	guard(rcu)();
	pagemap_frame(row->block[0])->class = 1;
	return row->block[0];
}

static void *retag(void *p, u32 flip)
{
	kt_forge_tag(p, kt_tag(p) ^ flip);
	return p;
}

static void *forget_prev_free(struct row *row)
{
	retag(row->block[2], TAG_PREV_FREE);
	return row->block[1];
}

static void *tag_dead(struct row *row)
{
	return retag(row->block[0], TAG_DEAD);
}

static void *tag_free(struct row *row)
{
	return retag(row->block[0], TAG_FREE);
}

static void *tag_too_small(struct row *row)
{
	kt_forge_tag(row->block[0], 8);
	return row->block[0];
}

static void *tag_odd_size(struct row *row)
{
	kt_forge_tag(row->block[0], kt_tag(row->block[0]) + 16);
	return row->block[0];
}

static void *flip_aligned_tag(struct row *row)
{
	kt_flip(row->block[0] - 4);
	return row->chunk->first;
}

static void *free_without_merging(struct row *row)
{
	kalloc_free(row->block[2]);
	tagged_of(row->heap)->unmerged = false;
	return row->block[2];
}

static void *free_beside_buddy(struct row *row)
{
	/* As during a rebuild, so that the first block's links are not looked at. */
	tag_free(row);
	row->heap->relisting = true;
	return row->block[1];
}

/* The list is in LIFO order, which is not the order of addresses. */
static void *claim_address_order(struct row *row)
{
	tagged_of(row->heap)->fit = &kalloc_explicit_address;
	return row->block[3];
}

static void *mark_empty_list(struct row *row)
{
	lists_mark(&row->heap->lists.nonempty, NR_LISTS - 1);
	return NULL;
}

static void *head_outside(struct row *row)
{
	row->heap->lists.head[NR_LISTS - 1] = U32_MAX;
	return mark_empty_list(row);
}

static void *head_live(struct row *row)
{
	row->heap->lists.head[NR_LISTS - 1] = chunk_ref(row->chunk, row->block[0]);
	return mark_empty_list(row);
}

static void *miscount_free(struct row *row)
{
	row->heap->free_bytes -= 8;
	return NULL;
}

static void *miscount_used(struct row *row)
{
	row->heap->used_bytes += 8;
	return NULL;
}

static void *miscount_blocks(struct row *row)
{
	row->heap->used_blocks++;
	return NULL;
}

static const struct damage {
	const char *desc;
	void *(*inflict)(struct row *row);
	const char *rule;
	const char *policy;		/* NULL: each one */
	unsigned int flags, align;
	bool slots;
} damages[] = {
	{ "live tag", flip_live_tag, "its tag is overwritten", NULL, KALLOC_NO_CACHE },
	{ "free tag", flip_free_tag, "its tag is overwritten", NULL, KALLOC_NO_CACHE },
	{ "free_bytes", miscount_free, "add up to free_bytes" },
	{ "used_bytes", miscount_used, "add up to used_bytes" },
	{ "live_blocks", miscount_blocks, "live_blocks", "slab" },
	{ "free footer", flip_free_footer, "footer differs", "implicit-first" },
	{ "live footer", flip_live_footer, "footer differs", "explicit-best", KALLOC_FOOTERS },
	{ "prev-free bit", forget_prev_free, "wrong about whether it is free", "implicit-next" },
	{ "dead block", tag_dead, "given up", "segregated" },
	{ "small block", tag_too_small, "too small", "segregated" },
	{ "unaligned block", tag_odd_size, "not aligned", "segregated", 0, 32 },
	{ "missed merge", free_without_merging, "so is the block before", "explicit-lifo",
	  KALLOC_DEFER_COALESCE },
	{ "next link", flip_first_word, "next link", "explicit-address" },
	{ "prev link", flip_second_word, "prev link", "segregated-pow2" },
	{ "list order", claim_address_order, "address order", "explicit-lifo" },
	{ "bitmap", mark_empty_list, "bitmap", "segregated" },
	{ "wild head", head_outside, "outside the arena", "segregated" },
	{ "live head", head_live, "not a free block", "segregated" },
	{ "slab: heap link", flip_first_word, "next link", "slab", KALLOC_NO_CACHE },
	{ "slab: state", flip_live_state, "state is overwritten", "slab", KALLOC_NO_CACHE },
	{ "slab: slot state", flip_slot_state, "run's slots", "slab", KALLOC_NO_CACHE, 0, true },
	{ "slab: run bitmap", flip_run_bitmap, "bitmap", "slab", KALLOC_NO_CACHE, 0, true },
	{ "slab: lost run", unlist_run, "on no list", "slab", KALLOC_NO_CACHE, 0, true },
	{ "slab: false label", label_heap_block, "not that run", "slab", KALLOC_NO_CACHE },
	{ "bump: break", flip_tag_at_the_break, "at the break", "bump" },
	{ "bump: flag", tag_free, "never sets", "bump" },
	{ "simple: size", tag_odd_size, "that of no list", "simple-segregated" },
	{ "simple: link", flip_first_word, "next link", "simple-segregated" },
	{ "buddy: size", tag_odd_size, "no power of two", "buddy" },
	{ "buddy: dead block", tag_dead, "given up", "buddy" },
	{ "buddy: link", flip_first_word, "next link", "buddy" },
	{ "buddy: missed merge", free_beside_buddy, "so is its buddy", "buddy" },
	{ "buddy: aligned tag", flip_aligned_tag, "aligned payload", "buddy", 0, 64 },
};

KUNIT_ARRAY_PARAM_DESC(damages, damages, desc);

static void find_under(struct kunit *test, const struct damage *damage, const char *policy)
{
	struct kalloc_config config = {
		.reserve = SZ_512K,
		.policy = policy,
		.align = damage->align,
		.flags = damage->flags | KALLOC_SPLIT_FRONT | KALLOC_BIND_NODE,
	};
	struct kalloc_arena *arena = kt_scratch_arena(test, &config);
	struct row row = { arena->pool.heaps[0], kalloc_chunks_next(&arena->pool.chunks, 0) };
	void *blamed;

	if (damage->slots)
		kt_start_runs(test, arena, SLOT_SIZE);
	kt_alloc_row(test, arena, damage->slots ? SLOT_SIZE : 600, NR_BLOCKS, row.block);
	kalloc_free(row.block[1]);
	kalloc_free(row.block[3]);
	KUNIT_ASSERT_EQ(test, kalloc_arena_check(arena), 0);

	blamed = damage->inflict(&row);
	KUNIT_EXPECT_EQ_MSG(test, kalloc_arena_check(arena), -EUCLEAN, "%s", policy);
	KUNIT_EXPECT_TRUE(test, kt_logged("arena %s: check: ", arena->pool.name));
	if (blamed)
		KUNIT_EXPECT_TRUE_MSG(test, kt_logged("%p", blamed), "%s", policy);
	kt_expect_line(test, damage->rule);
}

static void damage_is_found(struct kunit *test)
{
	const struct damage *damage = test->param_value;
	unsigned int i;

	if (damage->policy)
		find_under(test, damage, damage->policy);
	else
		for (i = 0; kalloc_policy_name(i); i++)
			find_under(test, damage, kalloc_policy_name(i));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(damage_is_found, damages_gen_params),
	{}
};

KT_SUITE(checker, cases);
