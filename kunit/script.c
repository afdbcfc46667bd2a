// SPDX-License-Identifier: GPL-2.0
#include <linux/seq_buf.h>

#include "../src/api/arena.h"
#include "../src/heap/walk.h"
#include "script.h"
#include "variant.h"

#define NR_NAMES	('z' - 'a' + 1)
#define WORD_BYTES	12

struct player {
	struct kalloc_arena *arena;
	void *block[NR_NAMES];
	size_t size[NR_NAMES];

	struct seq_buf layout;
	struct kalloc_chunk *chunk;
	char word[WORD_BYTES];
	unsigned int repeats;		/* of the word, not yet written */
	char text[256];
};

static void flush_word(struct player *player)
{
	if (player->repeats > 2)
		seq_buf_printf(&player->layout, " %sx%u", player->word, player->repeats);
	else
		while (player->repeats--)
			seq_buf_printf(&player->layout, " %s", player->word);
	player->repeats = 0;
}

static void add_word(struct player *player, const char *word)
{
	if (strcmp(word, player->word))
		flush_word(player);
	strscpy(player->word, word);
	player->repeats++;
}

static char name_of(const struct player *player, const struct kalloc_info *info)
{
	unsigned int i;

	if (info->kind == KALLOC_FREE || info->kind == KALLOC_DEAD)
		return info->kind == KALLOC_FREE ? '_' : '#';
	for (i = 0; i < NR_NAMES; i++)
		if (player->block[i] == info->payload)
			return 'a' + i;
	return '?';
}

static void draw_block(struct kalloc_block block, const struct kalloc_info *info, void *arg)
{
	struct player *player = arg;
	char word[WORD_BYTES];

	if (player->chunk && player->chunk != block.chunk)
		add_word(player, "|");
	player->chunk = block.chunk;

	if (info->kind == KALLOC_RUN)
		strscpy(word, "@");
	else if (info->kind == KALLOC_FREE && block_end(block) == chunk_limit(block.chunk))
		strscpy(word, "_");
	else
		snprintf(word, sizeof(word), "%c%u", name_of(player, info), tag_size(block.tag));
	add_word(player, word);
}

static const char *draw(struct kunit *test, struct player *player)
{
	seq_buf_init(&player->layout, player->text, sizeof(player->text));
	player->chunk = NULL;
	KUNIT_EXPECT_EQ(test, kalloc_survey(&player->arena->pool, draw_block, player), 0);
	flush_word(player);
	return skip_spaces(seq_buf_str(&player->layout));
}

static void call(struct kunit *test, struct player *player, const struct kt_step *step)
{
	unsigned int i = step->block - 'a';
	void *p = player->block[i];

	if (!step->size)
		kalloc_free(p);
	else if (p)
		p = kalloc_realloc(player->arena, p, step->size, GFP_KERNEL);
	else if (step->align)
		p = kalloc_aligned(player->arena, step->size, step->align, GFP_KERNEL);
	else
		p = kalloc(player->arena, step->size, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, p);
	KUNIT_EXPECT_TRUE(test, kt_holds(p, min(player->size[i], step->size), i));

	kt_fill(p, step->size, i);
	player->block[i] = step->size ? p : NULL;
	player->size[i] = step->size;
}

static void play(struct kunit *test, struct player *player, const struct kt_step *step)
{
	for (; step && step->block; step++) {
		if (step->block == KT_TRIM)
			kalloc_arena_trim(player->arena);
		else
			call(test, player, step);
		if (!step->layout)
			continue;
		KUNIT_ASSERT_STREQ_MSG(test, draw(test, player), step->layout, "%s, after %c %zu",
				       player->arena->pool.policy->name, step->block, step->size);
		KUNIT_ASSERT_EQ(test, kalloc_arena_check(player->arena), 0);
	}
}

static void play_under(struct kunit *test, const struct kt_script *script, const char *policy)
{
	struct player *player = kunit_kzalloc(test, sizeof(*player), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, player);
	player->arena = kt_arena(test, .reserve = SZ_64K, .limit = SZ_1M, .policy = policy,
				 .flags = script->flags);
	play(test, player, script->setup);
	play(test, player, script->steps);
}

void kt_follows_script(struct kunit *test)
{
	const struct kt_script *script = test->param_value;
	unsigned int i;

	if (script->policy)
		play_under(test, script, script->policy);
	else
		for (i = 0; kt_tag_policy(i); i++)
			play_under(test, script, kt_tag_policy(i));
}
