// SPDX-License-Identifier: GPL-2.0
/*
 * Takes memory by the megabyte, for the tests of how kalloc lives with the rest of the machine.
 * A command is a line written to the parameter "do": a verb from commands[], up to three
 * numbers, and for some verbs a word. What it has counted is then in the parameter "result".
 */
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/module.h>

#include "../../bench/module/fragment.h"
#include "../../kalloc.h"
#include "../../src/compat.h"

/* A call that cannot block gives the worker this many milliseconds to make room. */
#define PATIENCE_MS	500

struct command {
	size_t a, b, c;
	char word[32];
};

static struct kalloc_arena *arena;
static gfp_t gfp;
static void **chain;	/* the live blocks, linked through their first word */
static LIST_HEAD(pinned);

static unsigned long result;
module_param(result, ulong, 0444);

static int do_fragment(const struct command *cmd)
{
	fragment_machine(&pinned);
	return 0;
}

static int do_unpin(const struct command *cmd)
{
	unpin_pages(&pinned);
	return 0;
}

static int do_destroy(const struct command *cmd)
{
	kalloc_arena_destroy(arena);
	arena = NULL;
	chain = NULL;
	return 0;
}

/* RESERVE LIMIT 0 [FLAGS]: replaces the arena "tenant". A limit of 0 is none. */
static int do_create(const struct command *cmd)
{
	struct kalloc_config config = { .reserve = cmd->a, .limit = cmd->b ?: SIZE_MAX };
	int err = do_destroy(cmd) ?: kalloc_parse_flags(cmd->word, &config.flags);
	struct kalloc_arena *created = err ? ERR_PTR(err) : kalloc_arena_create("tenant", &config);

	gfp = GFP_KERNEL | __GFP_NOWARN;
	if (!IS_ERR(created))
		arena = created;
	return PTR_ERR_OR_ZERO(created);
}

/* 0 0 0 NAME: the gfp of later calls */
static int do_gfp(const struct command *cmd)
{
	static const char *const names[] = { "account", "atomic", "atomic-account" };
	static const gfp_t masks[] = { GFP_KERNEL_ACCOUNT, GFP_NOWAIT, GFP_NOWAIT | __GFP_ACCOUNT };
	int i = match_string(names, ARRAY_SIZE(names), cmd->word);

	if (i >= 0)
		gfp = masks[i] | __GFP_NOWARN;
	return min(i, 0);
}

static void **take_one(size_t size, size_t align)
{
	unsigned int waited = 0;
	void **block;

	while (!(block = kalloc_aligned(arena, size, align, gfp)) &&
	       !gfpflags_allow_blocking(gfp) && waited++ < PATIENCE_MS)
		usleep_range(1000, 2000);
	return block;
}

/* COUNT SIZE [ALIGN]: counts the blocks that were served before the first refusal */
static int do_take(const struct command *cmd)
{
	void **block;

	for (result = 0; result < cmd->a && (block = take_one(cmd->b, cmd->c ?: 1)); result++) {
		((u8 *)block)[cmd->b - 1] = 0;
		*block = chain;
		chain = block;
		cond_resched();
	}
	return 0;
}

/* [N]: free all blocks, or all but every Nth */
static int do_release(const struct command *cmd)
{
	void **block = chain, **next;
	size_t i;

	for (chain = NULL, i = 1; block; block = next, i++) {
		next = *block;
		if (cmd->a && i % cmd->a == 0) {
			*block = chain;
			chain = block;
		} else {
			kalloc_free(block);
		}
		cond_resched();
	}
	return 0;
}

/* As "take", and give it all back before the caller can want a page for itself. */
static int do_exhaust(const struct command *cmd)
{
	do_take(cmd);
	do_release(&(struct command){});
	kalloc_arena_trim(arena);
	return 0;
}

/* STEP MOST: grow one buffer by realloc, and count the size that it reaches */
static int do_grow(const struct command *cmd)
{
	size_t *buffer = NULL, *larger, words = cmd->a / sizeof(*buffer), i;
	int err = 0;

	for (result = 0; result < cmd->b; result += cmd->a) {
		larger = kalloc_realloc(arena, buffer, result + cmd->a, gfp);
		if (!larger)
			break;
		buffer = larger;
		for (i = result / sizeof(*buffer); i < result / sizeof(*buffer) + words; i++)
			buffer[i] = i;
	}
	for (i = 0; i < result / sizeof(*buffer); i++)
		err = buffer[i] == i ? err : -EILSEQ;
	kalloc_free(buffer);
	return err;
}

/* Run the shrinkers as reclaim does, and count the pages that it is credited with. */
static int do_credit(const struct command *cmd)
{
	struct file *file = filp_open("/proc/sys/vm/drop_caches", O_WRONLY, 0);
	struct reclaim_state state = {};
	loff_t pos = 0;
	ssize_t ret;

	if (IS_ERR(file))
		return PTR_ERR(file);
	current->reclaim_state = &state;
	ret = kernel_write(file, "2", 1, &pos);
	current->reclaim_state = NULL;
	filp_close(file, NULL);
	result = reclaimed_pages(&state);
	return min_t(ssize_t, ret, 0);
}

#define COMMAND(verb) { #verb, do_##verb }

static const struct {
	const char *verb;
	int (*run)(const struct command *cmd);
} commands[] = {
	COMMAND(fragment), COMMAND(unpin), COMMAND(create), COMMAND(destroy), COMMAND(gfp),
	COMMAND(take), COMMAND(release), COMMAND(exhaust), COMMAND(grow), COMMAND(credit),
};

static int run_command(const char *line, const struct kernel_param *param)
{
	struct command cmd = {};
	char verb[16];
	int i;

	if (sscanf(line, "%15s %zu %zu %zu %31s", verb, &cmd.a, &cmd.b, &cmd.c, cmd.word) < 1)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(verb, commands[i].verb))
			return commands[i].run(&cmd);
	return -EINVAL;
}
module_param_call(do, run_command, NULL, NULL, 0200);

static void __exit tenant_exit(void)
{
	do_destroy(NULL);
	do_unpin(NULL);
}
module_exit(tenant_exit);

MODULE_DESCRIPTION("Takes much memory through kalloc for the guest tests");
MODULE_LICENSE("GPL");
