// SPDX-License-Identifier: GPL-2.0
/*
 * Callers' bugs, with no debugging flag. Each gives one report with the arena,
 * the address and the caller, is counted, harms no other block, and leaves an
 * arena that still works.
 */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "../src/api/arena.h"
#include "../src/heap/heap.h"
#include "../src/heap/report.h"
#include "peek.h"
#include "variant.h"

#define NR_BLOCKS	7
#define VICTIM		3

/* Under "slab": from a run, from the heap through a cache, and from the heap. */
static const size_t sizes[] = { 48, 600, 20000 };

/* A row of blocks of one size. The one in the middle is what the bug is about. */
struct scene {
	struct kunit *test;
	struct kalloc_arena *arena;
	size_t size;
	void *block[NR_BLOCKS], *victim;
	u64 bad_frees;
};

/* So many bugs in a row would otherwise go unlogged. */
static void lift_rate_limit(struct kalloc_arena *arena)
{
	kalloc_ratelimit_init(&arena->pool.bug_limit);
}

static void set_scene(struct scene *scene, size_t size)
{
	void *others = NULL;

	kalloc_arena_reset(scene->arena);
	lift_rate_limit(scene->arena);
	scene->size = kalloc_size_roundup(scene->arena, size);
	if (size == sizes[0] && is_slab(&scene->arena->pool))
		others = kt_start_runs(scene->test, scene->arena, size);
	kt_alloc_row(scene->test, scene->arena, scene->size, NR_BLOCKS, scene->block);
	kt_free_chain(others);
	scene->victim = scene->block[VICTIM];
	scene->block[VICTIM] = NULL;
}

static struct scene *new_scene(struct kunit *test)
{
	struct scene *scene = kunit_kzalloc(test, sizeof(*scene), GFP_KERNEL);
	struct kalloc_config config = kt_config(test, SZ_2M, 0);

	KUNIT_ASSERT_NOT_NULL(test, scene);
	scene->test = test;
	scene->arena = kt_scratch_arena(test, &config);
	return scene;
}

static void expect_report(struct scene *scene, const char *what, const void *at, const char *caller)
{
	struct kunit *test = scene->test;

	KUNIT_EXPECT_EQ_MSG(test, kt_stat(scene->arena, bad_frees), scene->bad_frees + 1,
			    "%zu bytes", scene->size);
	KUNIT_EXPECT_TRUE(test, kt_logged("arena %s: ", scene->arena->pool.name));
	KUNIT_EXPECT_TRUE_MSG(test, kt_logged("at %p, caller %s", at, caller), "%zu bytes",
			      scene->size);
	kt_expect_line(test, what);
	scene->bad_frees = kt_stat(scene->arena, bad_frees);
}

static noinline void free_is_refused(struct scene *scene, const void *p, const char *what)
{
	u64 live = kt_stat(scene->arena, live_blocks);

	kalloc_free(p);
	expect_report(scene, what, p, __func__);
	KUNIT_EXPECT_EQ(scene->test, kt_stat(scene->arena, live_blocks), live);
}

static noinline void realloc_is_refused(struct scene *scene, struct kalloc_arena *arena,
					const void *p, size_t size, const char *what)
{
	KUNIT_EXPECT_NULL(scene->test, kalloc_realloc(arena, p, size, GFP_KERNEL));
	expect_report(scene, what, p, __func__);
}

/* New blocks are apart from each other and from the row, which has kept its contents. */
static noinline void carry_on(struct scene *scene)
{
	struct kunit *test = scene->test;
	void *fresh[NR_BLOCKS];
	unsigned int i;

	for (i = 0; i < NR_BLOCKS; i++) {
		fresh[i] = kalloc(scene->arena, scene->size, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, fresh[i]);
		kt_fill(fresh[i], scene->size, i + 1);
	}
	kt_await_worker(scene->arena);
	for (i = 0; i < NR_BLOCKS; i++) {
		KUNIT_EXPECT_TRUE(test, kt_holds(fresh[i], scene->size, i + 1));
		if (scene->block[i])
			KUNIT_EXPECT_TRUE(test, kt_holds(scene->block[i], scene->size, 0));
	}
	kalloc_free_bulk(NR_BLOCKS, fresh);
}

/* The row can be freed, and nothing more is reported. */
static void end_scene(struct scene *scene)
{
	carry_on(scene);
	kalloc_free_bulk(NR_BLOCKS, scene->block);
	kalloc_arena_trim(scene->arena);
	KUNIT_EXPECT_EQ_MSG(scene->test, kt_stat(scene->arena, bad_frees), scene->bad_frees,
			    "%zu bytes", scene->size);
	scene->bad_frees = kt_stat(scene->arena, bad_frees);
	kt_log_clear();
}

/* An overwritten tag has been reported. A call on a neighbour may meet it too, but only one. */
static void end_damaged(struct scene *scene)
{
	carry_on(scene);
	kalloc_free_bulk(NR_BLOCKS, scene->block);
	memset(scene->block, 0, sizeof(scene->block));
	kalloc_arena_trim(scene->arena);
	KUNIT_EXPECT_LE(scene->test, kt_stat(scene->arena, bad_frees), scene->bad_frees + 1);
	scene->bad_frees = kt_stat(scene->arena, bad_frees);
	end_scene(scene);
}

static void end_unharmed(struct scene *scene)
{
	end_scene(scene);
	kt_expect_sound(scene->test, scene->arena);
	KUNIT_EXPECT_EQ(scene->test, kt_stat(scene->arena, live_blocks), 0);
}

static void a_second_free(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		set_scene(scene, sizes[i]);
		kalloc_free(scene->victim);
		free_is_refused(scene, scene->victim, "second free");

		/* From another CPU, and with a later free in front of it in the cache. */
		kalloc_free(xchg(&scene->block[0], NULL));
		kt_move_to(test, i + 1);
		free_is_refused(scene, scene->victim, "second free");

		/* Out of the cache, and merged with the blocks on both sides. */
		kalloc_free(xchg(&scene->block[VICTIM - 1], NULL));
		kalloc_free(xchg(&scene->block[VICTIM + 1], NULL));
		kalloc_arena_trim(scene->arena);
		realloc_is_refused(scene, scene->arena, scene->victim, 8, "second free");
		end_unharmed(scene);

		/* With nothing left of its neighbours, nor of its run. */
		free_is_refused(scene, scene->victim, "");
	}
}

static void a_free_after_reset(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		set_scene(scene, sizes[i]);
		kalloc_arena_reset(scene->arena);
		memset(scene->block, 0, sizeof(scene->block));
		free_is_refused(scene, scene->victim, "");
		end_unharmed(scene);
	}
}

static void an_interior_pointer(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		set_scene(scene, sizes[i]);
		free_is_refused(scene, scene->victim + 1, "interior");
		free_is_refused(scene, scene->victim + 16, "interior");
		KUNIT_EXPECT_EQ(test, kalloc_usable_size(scene->victim + 16), 0);

		/* Behind a copy of the block's own tag, which is good at one address only. */
		kt_copy(scene->victim + 28, scene->victim - 4, 4);
		realloc_is_refused(scene, scene->arena, scene->victim + 32, 8, "interior");

		/* Behind bytes that happen to decode as a free block's tag, with no next one. */
		kt_forge_tag(scene->victim + 32, 8 | TAG_FREE);
		kt_forge_tag(scene->victim + 40, 0);
		free_is_refused(scene, scene->victim + 32, "interior");
		kalloc_free(scene->victim);
		end_unharmed(scene);
	}
}

static void realloc_with_the_wrong_arena(struct kunit *test)
{
	struct kalloc_arena *other = kt_variant_arena(test, SZ_64K, 0);
	struct scene *scene = new_scene(test);

	set_scene(scene, 600);
	realloc_is_refused(scene, other, scene->victim, 6000, "wrong arena");
	realloc_is_refused(scene, other, scene->victim, scene->size, "wrong arena");
	realloc_is_refused(scene, other, scene->victim, 0, "wrong arena");
	KUNIT_EXPECT_EQ(test, kt_stat(other, allocs), 0);
	scene->block[VICTIM] = scene->victim;
	end_unharmed(scene);
}

static void foreign_pointers(struct kunit *test)
{
	struct scene scene = { test, kalloc_default_arena() };
	struct kalloc_arena *gone = kalloc_arena_create(NULL, &(struct kalloc_config){ SZ_64K });
	static u64 in_data[4];
	u64 on_stack[4] = {};
	void *foreign[] = {
		kunit_kzalloc(test, 64, GFP_KERNEL), kunit_kzalloc(test, SZ_64K, GFP_KERNEL),
		vzalloc(PAGE_SIZE), on_stack, in_data, ERR_PTR(-ENOMEM), LIST_POISON1,
		ZERO_SIZE_PTR + 8, IS_ERR(gone) ? gone : kalloc(gone, 64, GFP_KERNEL),
	};
	unsigned int i;

	kalloc_arena_destroy(gone);
	scene.bad_frees = kt_stat(scene.arena, bad_frees);
	for (i = 0; i < ARRAY_SIZE(foreign); i++) {
		lift_rate_limit(scene.arena);
		KUNIT_EXPECT_EQ(test, kalloc_usable_size(foreign[i]), 0);
		free_is_refused(&scene, foreign[i], "no arena");
		realloc_is_refused(&scene, scene.arena, foreign[i], 8, "no arena");
	}
	for (i = 0; i < 5; i++)
		KUNIT_EXPECT_TRUE(test, foreign[i] && kt_all(foreign[i], sizeof(on_stack), 0));
	vfree(foreign[2]);
	kt_expect_sound(test, scene.arena);
}

static void bulk_and_rcu_frees_are_checked_too(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	struct { struct kalloc_rcu_head head; } *freed;
	void *twice[3];

	set_scene(scene, 48);
	twice[0] = scene->victim;
	twice[1] = xchg(&scene->block[0], NULL);
	twice[2] = scene->victim;
	kalloc_free_bulk(ARRAY_SIZE(twice), twice);
	expect_report(scene, "second free", scene->victim, __func__);

	freed = scene->victim;
	kalloc_free_rcu(freed, head);
	expect_report(scene, "second free", scene->victim, __func__);
	end_unharmed(scene);
}

/* Slots of a run have no tag. */
static void an_overwritten_tag_of_a_live_block(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	unsigned int i;

	for (i = 1; i < ARRAY_SIZE(sizes); i++) {
		set_scene(scene, sizes[i]);
		kt_overwrite_tag(scene->victim, i == 1 ? 0 : 0x41);
		free_is_refused(scene, scene->victim, "overwritten tag");
		end_damaged(scene);
		KUNIT_EXPECT_TRUE(test, kt_holds(scene->victim, scene->size, 0));
	}
}

/* Damage to a free block is met when the block is next wanted. */
static void meet_damage(struct scene *scene)
{
	carry_on(scene);
	expect_report(scene, "overwritten", scene->victim, "carry_on");
	end_scene(scene);
}

static void an_overwritten_tag_of_a_free_block(struct kunit *test)
{
	struct scene *scene = new_scene(test);

	set_scene(scene, 20000);
	kalloc_free(scene->victim);
	kalloc_arena_trim(scene->arena);
	kt_overwrite_tag(scene->victim, 0x41);
	if (kt_keeps(test, KT_REUSES)) {
		meet_damage(scene);
		return;
	}
	free_is_refused(scene, xchg(&scene->block[VICTIM - 1], NULL), "overwritten tag after");
	end_scene(scene);
}

static struct scene *new_heap_scene(struct kunit *test, size_t size)
{
	struct scene *scene = new_scene(test);

	if (scene->arena->pool.ops->relist != kalloc_heap_relist)
		kunit_skip(test, "no boundary tags");
	set_scene(scene, size);
	return scene;
}

static void *footer_of(struct scene *scene, void *p)
{
	return p + tag_size(kt_tag(p)) - scene->arena->pool.header - TAG_BYTES;
}

/* As a call does that meets damage; the repair then follows. */
static void drop_lists_and_repair(struct kalloc_arena *arena)
{
	struct kalloc_call call = KALLOC_CALL(_RET_IP_);
	struct kalloc_heap *heap;
	unsigned int i;

	for_each_heap(heap, i, &arena->pool) {
		kalloc_heap_enter(heap, &call);
		kalloc_heap_drop_lists(heap);
		kalloc_heap_unlock(heap);
	}
	kalloc_arena_trim(arena);
}

/* It is met from before, through the tag, and from behind; the block is not lost. */
static void an_overwritten_footer(struct kunit *test)
{
	struct scene *scene = new_heap_scene(test, 20000);
	int side;

	for (side = -1; side <= 1; side += 2) {
		set_scene(scene, 20000);
		kalloc_free(scene->victim);
		kalloc_arena_trim(scene->arena);
		kt_scribble(footer_of(scene, scene->victim), 4, 0x41);
		kalloc_free(xchg(&scene->block[VICTIM + side], NULL));
		kalloc_arena_trim(scene->arena);
		KUNIT_EXPECT_EQ(test, kt_stat(scene->arena, bad_frees), ++scene->bad_frees);
		kt_expect_line(test, "overwritten");
		end_unharmed(scene);
	}
}

/* A rebuild has to give the block a tag. Its old footer must not make it look free. */
static void a_live_block_is_never_healed_into_a_free_one(struct kunit *test)
{
	struct scene *scene = new_heap_scene(test, 20000);
	u32 size = tag_size(kt_tag(scene->victim));

	kalloc_free(xchg(&scene->block[VICTIM - 1], NULL));
	kalloc_arena_trim(scene->arena);
	kt_forge_tag(footer_of(scene, scene->victim) + TAG_BYTES,
		     (size | TAG_FREE) ^ FOOTER_MARK);
	/* Garbled, as happens once in a thousand times, into a free block that fits the chunk. */
	kt_forge_tag(scene->victim, (2 * size + 64) | TAG_FREE);
	drop_lists_and_repair(scene->arena);

	KUNIT_EXPECT_EQ(test, kt_tag(scene->victim), size | TAG_DEAD | TAG_PREV_FREE);
	end_scene(scene);
	KUNIT_EXPECT_TRUE(test, kt_holds(scene->victim, scene->size - TAG_BYTES, 0));
}

/* In a large block, some word is likely to decode as a tag that leads to a real one. */
static void a_rebuild_takes_no_data_for_a_free_block(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	u64 data, after;
	void *inside;

	set_scene(scene, 20000);
	inside = scene->victim + 64;
	kt_forge_tag(inside, (tag_size(kt_tag(scene->victim)) - 64) | TAG_FREE);
	kt_copy(&data, inside, sizeof(data));
	kt_overwrite_tag(scene->victim, 0x41);
	drop_lists_and_repair(scene->arena);

	kt_copy(&after, inside, sizeof(after));
	KUNIT_EXPECT_EQ(test, after, data);
	carry_on(scene);
}

/* Under "slab" the free itself goes to a cache, and the overflow is met when that is emptied. */
static void an_overflow_into_the_next_tag(struct kunit *test)
{
	struct scene *scene = new_heap_scene(test, 600);
	void *next = scene->victim + tag_size(kt_tag(scene->victim));

	kt_flip(next - 4);
	kalloc_free(scene->victim);
	kalloc_arena_trim(scene->arena);
	KUNIT_EXPECT_EQ(test, kt_stat(scene->arena, bad_frees), ++scene->bad_frees);
	kt_expect_line(test, "overwritten tag after");
	scene->block[VICTIM + 1] = NULL;
	end_scene(scene);
	KUNIT_EXPECT_TRUE(test, kt_holds(next, scene->size, 0));
}

/* Under "slab", a free slot has none once it has left its bin. */
static bool has_links(struct kunit *test, size_t size, bool trimmed)
{
	if (kt_policy_is(test, "slab"))
		return !trimmed || size != sizes[0];
	return !kt_policy_is(test, "bump") &&
	       !str_has_prefix(kt_config(test, 0, 0).policy, "implicit");
}

static void an_overwritten_link(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	unsigned int i;

	for (i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		set_scene(scene, sizes[i / 2]);
		kalloc_free(scene->victim);
		if (i % 2)
			kalloc_arena_trim(scene->arena);
		/* With a pointer to a live block, as a use after free might store. */
		kt_copy(scene->victim, &scene->block[0], sizeof(void *));
		if (has_links(test, sizes[i / 2], i % 2))
			meet_damage(scene);
		else
			end_unharmed(scene);
	}
}

/* A block that has been merged away must not vouch for a link that leads to where it was. */
static void a_link_to_a_merged_block(struct kunit *test)
{
	struct kalloc_config config = { .reserve = SZ_1M, .policy = "segregated" };
	struct kalloc_arena *arena = kt_scratch_arena(test, &config);
	void *row[NR_BLOCKS];
	u32 link;

	kt_alloc_row(test, arena, 600, NR_BLOCKS, row);
	kalloc_free(row[4]);
	kalloc_free(row[1]);
	kt_copy(&link, row[1], sizeof(link));
	kalloc_free(row[3]);
	kt_copy(row[1], &link, sizeof(link));

	KUNIT_EXPECT_PTR_EQ(test, kalloc(arena, 600, GFP_KERNEL), row[1]);
	kt_expect_line(test, "overwritten link");
	kt_expect_sound(test, arena);
}

/* Neither a neighbour's address nor its ref, on either side. */
static void links_are_encoded(struct kunit *test)
{
	struct scene *scene = new_scene(test);
	struct kalloc_chunk *chunk = kalloc_chunks_next(&scene->arena->pool.chunks, 0);
	unsigned int i, other;
	union {
		void *address;
		u32 ref;
	} link;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		set_scene(scene, sizes[i]);
		kalloc_free(scene->block[1]);
		kalloc_free(scene->victim);
		kalloc_free(scene->block[5]);
		kt_copy(&link, scene->victim, sizeof(link));
		for (other = 1; other <= 5; other += 4) {
			KUNIT_EXPECT_PTR_NE(test, link.address, scene->block[other]);
			KUNIT_EXPECT_NE(test, link.ref, chunk_ref(chunk, scene->block[other]));
		}
	}
}

static void reports_are_rate_limited_but_all_counted(struct kunit *test)
{
	struct kalloc_arena *arena = kt_scratch_arena(test, &(struct kalloc_config){ SZ_64K });
	void *p = kt_alloc(test, arena, 64);
	unsigned int i;

	for (i = 0; i <= 100; i++)
		kalloc_free(p);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, bad_frees), 100);
	KUNIT_EXPECT_GT(test, kt_log_lines(), 0);
	KUNIT_EXPECT_LT(test, kt_log_lines(), 50);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(a_second_free, kt_policies),
	KUNIT_CASE_PARAM(a_free_after_reset, kt_policies),
	KUNIT_CASE_PARAM(an_interior_pointer, kt_policies),
	KUNIT_CASE_PARAM(realloc_with_the_wrong_arena, kt_policies),
	KUNIT_CASE(foreign_pointers),
	KUNIT_CASE_PARAM(bulk_and_rcu_frees_are_checked_too, kt_policies),
	KUNIT_CASE_PARAM(an_overwritten_tag_of_a_live_block, kt_policies),
	KUNIT_CASE_PARAM(an_overwritten_tag_of_a_free_block, kt_policies),
	KUNIT_CASE_PARAM(an_overwritten_footer, kt_policies),
	KUNIT_CASE_PARAM(a_live_block_is_never_healed_into_a_free_one, kt_policies),
	KUNIT_CASE_PARAM(a_rebuild_takes_no_data_for_a_free_block, kt_policies),
	KUNIT_CASE_PARAM(an_overflow_into_the_next_tag, kt_policies),
	KUNIT_CASE_PARAM(an_overwritten_link, kt_policies),
	KUNIT_CASE(a_link_to_a_merged_block),
	KUNIT_CASE_PARAM(links_are_encoded, kt_policies),
	KUNIT_CASE(reports_are_rate_limited_but_all_counted),
	{}
};

KT_SUITE(bugs, cases);
