// SPDX-License-Identifier: GPL-2.0
/*
 * The "hostile" command: the longest call that cannot block, and the longest stretch
 * with IRQs or preemption off, in a history that is meant to make them long.
 *
 * Every history has the same steps, and the arguments say how much of each there is:
 * fill the arena, thin it out, damage it, churn, and empty it in random order. Blocks
 * of all sizes are asked for at its fullest and when it is empty, and at both times
 * the calls that walk or rebuild an arena are watched.
 */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/mman.h>

#include "trial.h"

#define MAP_FILE_NAME	"/sys/kernel/debug/kalloc/arenas/" BENCH_ARENA_NAME "/map"
#define FULL_REFUSALS	64	/* an arena that has refused so many calls counts as full */
#define WORKER_TICKS	2	/* time for work that is queued with a delay */

static size_t next_size(struct trial *t)
{
	return t->args->alike ? t->args->size : random_size(&t->rnd, t->args->size, true);
}

static size_t next_align(struct trial *t)
{
	return t->args->align ? t->args->align >> prandom_u32_state(&t->rnd) % 8 : 0;
}

/* An arena that can grow is filled by calls that may block, which are not timed. */
static void fill(struct trial *t)
{
	const struct args *args = t->args;
	u64 used = 0, wanted = div_u64((u64)(args->limit ?: args->reserve) * args->fill, 100);

	t->step = "filling";
	while (t->nr_blocks < args->blocks && used < wanted && t->refused < FULL_REFUSALS) {
		size_t size = next_size(t);
		void *p = NULL;

		if (args->limit)
			p = kalloc(t->peer.arena, size, GFP_KERNEL | __GFP_NOWARN);
		p = p ?: trial_alloc(t, size, next_align(t));
		if (p)
			t->blocks[t->nr_blocks++] = (struct block){ p, size };
		used += kalloc_usable_size(p);
	}
}

static void free_shuffled(struct trial *t, const char *step, size_t blocks)
{
	t->step = step;
	while (blocks--) {
		struct block block = trial_take(t);

		trial_free(t, &block);
	}
}

/* A block that is refused is asked for again later, so the arena stays as full as it can. */
static void churn(struct trial *t, bool resize)
{
	size_t wanted = t->nr_blocks, i;

	t->step = "churn";
	for (i = 0; wanted && i < t->args->ops; i++) {
		struct block block = {};
		size_t size = next_size(t);
		void *p;

		if (t->nr_blocks == wanted || (t->nr_blocks && i % 2))
			block = trial_take(t);
		if (resize && block.p) {
			p = trial_realloc(t, &block, size);
		} else {
			trial_free(t, &block);
			block.p = NULL;
			p = trial_alloc(t, size, next_align(t));
		}
		if (p)
			block = (struct block){ p, size };
		if (block.p)
			t->blocks[t->nr_blocks++] = block;
	}
}

static void ask_for(struct trial *t, size_t size, size_t align)
{
	trial_free(t, &(struct block){ trial_alloc(t, size, align), size });
}

/* A large block comes first, before smaller calls have had a chance to tidy up. */
static void probe(struct trial *t, const char *step)
{
	size_t size;

	t->step = step;
	ask_for(t, SZ_64K, 0);
	ask_for(t, 4000000, 0);
	for (size = 8; size <= SZ_2M; size *= 2) {
		ask_for(t, size, 0);
		ask_for(t, size + size / 2, 0);
		ask_for(t, size, size);
	}
	/* A refusal that is to be logged has the same bound. */
	t->gfp &= ~__GFP_NOWARN;
	ask_for(t, KALLOC_MAX_SIZE, 0);
	t->gfp |= __GFP_NOWARN;
}

/* A debugfs file can be read only into user memory. */
static int read_map(struct trial *t, char __user *page)
{
	struct file *file = filp_open(MAP_FILE_NAME, O_RDONLY, 0);
	loff_t pos = 0;
	ssize_t len;

	if (IS_ERR(file))
		return PTR_ERR(file);
	do {
		len = file->f_op->read(file, page, PAGE_SIZE, &pos);
	} while (len > 0);
	fput(file);
	return len;
}

/* The calls that may take long, so long as they let others run meanwhile. */
static int watch_upkeep(struct trial *t, char __user *page)
{
	struct kalloc_arena *arena = t->peer.arena;
	struct kalloc_stats stats;
	int err = 0;

	watch_start(&t->watch, "the worker");
	schedule_timeout_uninterruptible(WORKER_TICKS);
	trial_rest();
	t->watch.doing = "stats";
	kalloc_arena_stats(arena, &stats);
	t->watch.doing = "check";
	if (kalloc_arena_check(arena) && !t->args->damage)
		err = reply_error(-EUCLEAN, "the arena failed its check");
	t->watch.doing = "the map";
	err = err ?: read_map(t, page);
	t->watch.doing = "a call that may block";
	kalloc_free(kalloc(arena, SZ_64K, GFP_KERNEL | __GFP_NOWARN));
	kalloc_free(kalloc(arena, KALLOC_MAX_SIZE, GFP_KERNEL | __GFP_NOWARN));
	t->watch.doing = "trim";
	kalloc_arena_trim(arena);
	watch_stop(&t->watch);
	return err;
}

static void watch_end(struct trial *t)
{
	watch_start(&t->watch, "reset");
	kalloc_arena_reset(t->peer.arena);
	t->watch.doing = "destroy";
	peer_destroy(&t->peer);
	watch_stop(&t->watch);
}

static int play_history(struct trial *t, char __user *page)
{
	int err = 0;

	fill(t);
	free_shuffled(t, "thinning", t->nr_blocks * t->args->thin / 100);
	t->step = "the damage";
	if (t->args->damage)
		err = damage_arena(t);
	if (err)
		return err;
	churn(t, !strcmp(t->args->call, "realloc"));
	probe(t, "probes when full");
	err = watch_upkeep(t, page);
	if (err)
		return err;
	free_shuffled(t, "emptying", t->nr_blocks);
	probe(t, "probes when empty");
	err = watch_upkeep(t, page);
	watch_end(t);
	return err;
}

static void reply_trial(const struct trial *t)
{
	reply_field("calls", t->calls);
	reply_field("refused", t->refused);
	reply_field("call_ns", t->worst.ns);
	reply("call=%s of %zu in %s", t->worst.call, t->worst.size, t->worst.step);
	if (t->untimed)
		reply(" (%llu of %llu calls not timed)", t->untimed, t->calls);
	reply("\t");
	watch_reply(&t->watch);
}

int hostile_command(const struct args *args)
{
	unsigned long page;
	struct trial trial;
	int err;

	if (!args->reserve || !args->blocks || !args->size || args->size > TRIAL_REALLOC_MAX)
		return reply_error(-EINVAL, "hostile needs reserve=, blocks=, and size= up to 64K");
	if (args->fill > 100 || args->thin > 100 || (args->align && !is_power_of_2(args->align)))
		return reply_error(-EINVAL, "fill= and thin= are percents; align= a power of two");
	if (strcmp(args->call, "plain") && strcmp(args->call, "realloc"))
		return reply_error(-EINVAL, "call= is plain or realloc");
	page = vm_mmap(NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, 0);
	if (IS_ERR_VALUE(page))
		return page;
	err = trial_begin(&trial, args) ?: play_history(&trial, (char __user *)page);
	if (!err)
		reply_trial(&trial);
	trial_end(&trial);
	vm_munmap(page, PAGE_SIZE);
	return err;
}
