// SPDX-License-Identifier: GPL-2.0
/*
 * The "age" command: how much memory an allocator holds over a long life.
 *
 * A steady set of blocks is replaced at random, a few of them often and most of them
 * rarely. In each epoch a spike of more blocks comes and goes while that goes on, and
 * a few of the spike's blocks stay for long. Each epoch ends with a line of figures.
 */
#include <linux/mm.h>
#include <linux/prandom.h>
#include <linux/sched.h>
#include <linux/vmstat.h>

#include "calls.h"

#define SPIKE_FACTOR	3	/* a spike's blocks for each steady one */
#define SURVIVOR_ODDS	100	/* one of so many outlives its spike */
#define SPIKE_KINDS	4	/* spikes differ in their largest size, and come round again */

/* The shares of the steady blocks, and of the replacements, in percent. */
static const struct lifetime {
	u32 first_block, blocks, replacements;
} lifetimes[] = {
	{ 0, 60, 1 },
	{ 60, 30, 19 },
	{ 90, 10, 80 },
};

struct aged_block {
	void *p;
	u32 size;
};

struct life {
	const struct args *args;
	struct peer peer;
	struct rnd_state rnd;
	struct aged_block *steady, *spike;
	u64 live_bytes;
	u64 ops;
	long slab_pages;	/* at the start */
	int err;
};

static u32 random_below(struct life *life, u32 bound)
{
	return prandom_u32_state(&life->rnd) % bound;
}

static void release(struct life *life, struct aged_block *block)
{
	if (!block->p)
		return;
	free_one(&life->peer, life->peer.kind, &block->p, block->size);
	life->live_bytes -= block->size;
	life->ops++;
	block->p = NULL;
}

static void renew(struct life *life, struct aged_block *block, u32 max_size)
{
	release(life, block);
	block->size = random_size(&life->rnd, max_size, true);
	block->p = alloc_one(&life->peer, life->peer.kind, CALL_NOWARN, block->size);
	if (block->p)
		life->live_bytes += block->size;
	else
		life->err = -ENOMEM;
	life->ops++;
	cond_resched();
}

static struct aged_block *steady_block(struct life *life, const struct lifetime *lifetime)
{
	size_t hundredth = life->args->blocks / 100;

	return life->steady + hundredth * lifetime->first_block +
	       random_below(life, hundredth * lifetime->blocks);
}

static void replace_one(struct life *life)
{
	const struct lifetime *lifetime = lifetimes;
	u32 draw = random_below(life, 100);

	while (draw >= lifetime->replacements)
		draw -= lifetime++->replacements;
	renew(life, steady_block(life, lifetime), life->args->size);
}

/* kmalloc's pages are what the slab has gained, so the machine must be doing nothing else. */
static u64 held_bytes(struct life *life)
{
	long pages = global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B) - life->slab_pages;
	struct kalloc_stats stats;

	if (!life->peer.arena)
		return (u64)max(pages, 0L) << PAGE_SHIFT;
	kalloc_arena_stats(life->peer.arena, &stats);
	return stats.reserved_bytes + stats.metadata_bytes;
}

static void live_epoch(struct life *life, size_t epoch)
{
	size_t blocks = life->args->blocks * SPIKE_FACTOR, i;
	u32 max_size = max_t(u32, life->args->size >> (epoch % SPIKE_KINDS), 1);

	for (i = 0; i < blocks; i++) {
		/* Shuffling as they come has the blocks freed in random order. */
		struct aged_block *place = &life->spike[random_below(life, i + 1)];

		renew(life, &life->spike[i], max_size);
		swap(life->spike[i], *place);
		replace_one(life);
	}
	reply("spike_live=%llu\tspike_held=%llu\t", life->live_bytes, held_bytes(life));

	for (i = 0; i < blocks; i++) {
		if (!random_below(life, SURVIVOR_ODDS)) {
			struct aged_block *old = steady_block(life, lifetimes);

			swap(life->spike[i], *old);
		}
		release(life, &life->spike[i]);
		replace_one(life);
	}
	for (i = 0; i < 2 * blocks; i++)
		replace_one(life);
	if (life->args->trim && life->peer.arena)
		kalloc_arena_trim(life->peer.arena);
	reply("calm_live=%llu\tcalm_held=%llu\tops=%llu\n", life->live_bytes, held_bytes(life),
	      life->ops);
}

static int live(struct life *life)
{
	const struct args *args = life->args;
	int err = peer_create(&life->peer);
	size_t i;

	if (err)
		return err;
	life->slab_pages = global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B);
	for (i = 0; i < args->blocks; i++)
		renew(life, &life->steady[i], args->size);
	for (i = 0; i < args->rounds && !life->err; i++)
		live_epoch(life, i);
	for (i = 0; i < args->blocks; i++)
		release(life, &life->steady[i]);
	peer_destroy(&life->peer);
	return life->err;
}

int age_command(const struct args *args)
{
	struct life life = {
		.args = args,
		.peer.kind = strcmp(args->peer, "kalloc") ? PEER_KMALLOC : PEER_KALLOC,
		.peer.config = { .reserve = args->reserve, .limit = args->limit },
	};
	int err;

	if (strcmp(args->peer, peer_name(&life.peer)))
		return reply_error(-EINVAL, "age is for kalloc and kmalloc");
	if (args->blocks < 100 || args->blocks > TRACE_MAX_OPS || !args->size ||
	    args->size > KALLOC_MAX_SIZE || !args->rounds || args->rounds > MAX_PASSES)
		return reply_error(-EINVAL, "blocks=, size= or rounds= is missing or out of range");
	life.steady = kvcalloc(args->blocks, (1 + SPIKE_FACTOR) * sizeof(*life.steady), GFP_KERNEL);
	if (!life.steady)
		return -ENOMEM;
	life.spike = life.steady + args->blocks;
	prandom_seed_state(&life.rnd, 1);
	err = live(&life);
	kvfree(life.steady);
	return err;
}
