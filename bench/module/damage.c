// SPDX-License-Identifier: GPL-2.0
/*
 * A caller's bugs, committed on purpose and with no knowledge of an arena's layout.
 * No stray write leaves the pages of its block, so only the arena can suffer.
 */
#include <linux/mm.h>
#include <linux/string.h>

#include "trial.h"

#define VICTIMS		8
#define STRAY_BYTES	8
#define JUNK		0x41

static void overflow(struct trial *t, struct block *block)
{
	void *end = block->p + kalloc_usable_size(block->p);

	memset(block->p + block->size, JUNK,
	       min(end + STRAY_BYTES, PTR_ALIGN(end, PAGE_SIZE)) - (block->p + block->size));
}

static void underflow(struct trial *t, struct block *block)
{
	size_t bytes = min_t(size_t, offset_in_page(block->p), STRAY_BYTES);

	memset(block->p - bytes, JUNK, bytes);
}

/* The memory is still the arena's, since it is fixed in size. */
static void write_after_free(struct trial *t, struct block *block, int value, size_t bytes)
{
	trial_free(t, block);
	memset(block->p, value, min(bytes, block->size));
}

static void spoil_links(struct trial *t, struct block *block)
{
	write_after_free(t, block, JUNK, 2 * sizeof(void *));
	block->p = NULL;
}

static void spoil_payload(struct trial *t, struct block *block)
{
	write_after_free(t, block, JUNK, SIZE_MAX);
	block->p = NULL;
}

static void free_twice(struct trial *t, struct block *block)
{
	write_after_free(t, block, 0, 2 * sizeof(void *));
	trial_free(t, block);
	block->p = NULL;
}

static void free_bad_pointers(struct trial *t, struct block *block)
{
	size_t last_word = ALIGN_DOWN(block->size - 1, 8);

	trial_free(t, &(struct block){ block->p + 1, block->size });
	if (last_word)
		trial_free(t, &(struct block){ block->p + last_word, block->size });
	trial_free(t, &(struct block){ t->scratch, TRIAL_REALLOC_MAX });
}

static const struct {
	const char *name;
	void (*commit)(struct trial *t, struct block *block);
} bugs[] = {
	{ "overflow", overflow },
	{ "underflow", underflow },
	{ "links", spoil_links },
	{ "payload", spoil_payload },
	{ "second-free", free_twice },
	{ "bad-pointer", free_bad_pointers },
};

/* Commits the bug that damage= names on a few live blocks. */
int damage_arena(struct trial *t)
{
	size_t victims = min_t(size_t, t->nr_blocks, VICTIMS);
	unsigned int i = 0;

	while (strcmp(bugs[i].name, t->args->damage))
		if (++i == ARRAY_SIZE(bugs))
			return reply_error(-EINVAL, "unknown damage '%s'", t->args->damage);
	if (t->args->limit)
		return reply_error(-EINVAL, "damage= needs a fixed arena, with no limit=");
	while (victims--) {
		struct block block = trial_take(t);

		bugs[i].commit(t, &block);
		if (block.p)
			t->blocks[t->nr_blocks++] = block;
	}
	return 0;
}
