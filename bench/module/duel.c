// SPDX-License-Identifier: GPL-2.0
/*
 * The "duel" command: a special kind of arena and the allocator that it replaces, by turns.
 * peer= names that allocator, and with it the kind of arena:
 *
 *   kvmalloc   a virtual arena
 *   gen_pool   an arena in memory from vmalloc()
 *   dma_pool   an arena of DMA memory; each block's bus address is looked up too
 *   kmalloc    a plain arena, on a machine that has only single pages
 */
#include <linux/device.h>
#include <linux/dma-mapping.h>
#include <linux/dmapool.h>
#include <linux/ktime.h>
#include <linux/vmalloc.h>

#include "../../src/compat.h"
#include "fragment.h"
#include "peer.h"

#define GROW_STEPS	8
#define GEN_POOL_ORDER	3
#define GFP_DUEL	(GFP_KERNEL | __GFP_NOWARN)

enum side { KVMALLOC, GEN_POOL, DMA_POOL, KMALLOC, ARENA };

/*
 * BURST allocates all blocks and then frees them. In the others one block comes and goes: of
 * one size, of sizes from a quarter of it, or growing to it.
 */
enum shape { BURST, PAIR, VARIED, GROW };

enum phase { ALLOCATING, FREEING, ALL, NR_PHASES };

struct block {
	void *p;
	size_t size;
	dma_addr_t bus;
};

struct duel {
	const struct args *args;
	enum side peer;
	enum shape shape;
	struct block *blocks;
	struct kalloc_arena *arena;
	struct gen_pool *gen_pool;
	struct dma_pool *dma_pool;
	struct device *dev;
	void *memory;
	struct list_head pinned;
	u64 best_ns[2][NR_PHASES];
};

static __always_inline bool take(struct duel *duel, enum side side, struct block *block)
{
	if (side == ARENA) {
		block->p = kalloc(duel->arena, block->size, GFP_DUEL);
		if (duel->dev)
			block->bus = kalloc_dma_addr(block->p);
	} else if (side == KVMALLOC) {
		block->p = kvmalloc(block->size, GFP_DUEL);
	} else if (side == GEN_POOL) {
		block->p = (void *)gen_pool_alloc(duel->gen_pool, block->size);
	} else if (side == DMA_POOL) {
		block->p = dma_pool_alloc(duel->dma_pool, GFP_DUEL, &block->bus);
	} else {
		block->p = kmalloc(block->size, GFP_DUEL);
	}
	if (block->p)
		*(u8 *)block->p = 0;
	return block->p;
}

static __always_inline void give(struct duel *duel, enum side side, struct block *block)
{
	if (side == ARENA)
		kalloc_free(block->p);
	else if (side == KVMALLOC)
		kvfree(block->p);
	else if (side == GEN_POOL)
		gen_pool_free(duel->gen_pool, (unsigned long)block->p, block->size);
	else if (side == DMA_POOL)
		dma_pool_free(duel->dma_pool, block->p, block->bus);
	else
		kfree(block->p);
}

/* Whether it succeeds or not, the block is left to be freed. */
static bool grow(struct duel *duel, enum side side, struct block *block)
{
	size_t step = block->size / GROW_STEPS, size;
	u8 *p;

	block->p = NULL;
	for (size = step; size <= block->size; size += step) {
		p = side == ARENA ? kalloc_realloc(duel->arena, block->p, size, GFP_DUEL) :
				    kvrealloc_from(block->p, size - step, size, GFP_DUEL);
		if (!p)
			return false;
		p[size - 1] = 0;
		block->p = p;
	}
	return true;
}

/* Sets *@halfway to the time at which a burst starts to free. */
static __always_inline int play(struct duel *duel, enum side side, u64 *halfway)
{
	struct block *block, *first = duel->blocks, *end = first + duel->args->blocks;
	bool served = true;

	if (duel->shape == BURST) {
		for (block = first; block < end && take(duel, side, block); block++)
			;
		*halfway = ktime_get_ns();
		while (first < block)
			give(duel, side, first++);
		return block == end ? 0 : -ENOMEM;
	}
	for (block = first; block < end && served; block++) {
		served = duel->shape == GROW ? grow(duel, side, block) : take(duel, side, block);
		if (block->p)
			give(duel, side, block);
	}
	return served ? 0 : -ENOMEM;
}

static int play_side(struct duel *duel, enum side side, u64 *halfway)
{
	switch (side) {
	case KVMALLOC:
		return play(duel, KVMALLOC, halfway);
	case GEN_POOL:
		return play(duel, GEN_POOL, halfway);
	case DMA_POOL:
		return play(duel, DMA_POOL, halfway);
	case KMALLOC:
		return play(duel, KMALLOC, halfway);
	default:
		return play(duel, ARENA, halfway);
	}
}

/* With cold=1 an arena starts each pass with nothing, and the whole pass includes giving back. */
static int run_pass(struct duel *duel, enum side side, bool timed)
{
	u64 *best = duel->best_ns[side == ARENA], start = ktime_get_ns(), halfway = start, end;
	int err = play_side(duel, side, &halfway);

	end = ktime_get_ns();
	if (side == ARENA && duel->args->cold)
		kalloc_arena_reset(duel->arena);
	/* The kernel unmaps lazily. Each side is to pay for that in its own pass. */
	if (duel->peer == KVMALLOC && duel->args->size > KMALLOC_MAX_SIZE)
		vm_unmap_aliases();
	if (timed) {
		best[ALL] = min(best[ALL], ktime_get_ns() - start);
		best[ALLOCATING] = min(best[ALLOCATING], halfway - start);
		best[FREEING] = min(best[FREEING], end - halfway);
	}
	cond_resched();
	return err;
}

static struct kalloc_arena *set_up_range(struct duel *duel, size_t size)
{
	duel->memory = vmalloc(2 * size);
	duel->gen_pool = gen_pool_create(GEN_POOL_ORDER, NUMA_NO_NODE);
	if (!duel->memory || !duel->gen_pool ||
	    gen_pool_add(duel->gen_pool, (unsigned long)duel->memory + size, size, NUMA_NO_NODE))
		return ERR_PTR(-ENOMEM);
	return kalloc_arena_create_in(BENCH_ARENA_NAME, NULL, duel->memory, size);
}

static struct kalloc_arena *set_up_dma(struct duel *duel, const struct kalloc_config *config)
{
	struct device *dev = root_device_register(KBUILD_MODNAME);

	if (IS_ERR(dev))
		return ERR_CAST(dev);
	duel->dev = dev;
	if (dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(32)))
		return ERR_PTR(-ENODEV);
	duel->dma_pool = dmam_pool_create(KBUILD_MODNAME, dev, duel->args->size, 8, 0);
	if (!duel->dma_pool)
		return ERR_PTR(-ENOMEM);
	return dmam_kalloc_arena_create(dev, BENCH_ARENA_NAME, config);
}

static struct kalloc_arena *set_up(struct duel *duel)
{
	struct kalloc_config config = { duel->args->reserve, duel->args->limit };

	if (duel->peer == GEN_POOL)
		return set_up_range(duel, config.limit);
	if (duel->peer == DMA_POOL)
		return set_up_dma(duel, &config);
	if (duel->peer == KMALLOC)
		fragment_machine(&duel->pinned);
	else
		config.flags = KALLOC_VIRTUAL;
	return kalloc_arena_create(BENCH_ARENA_NAME, &config);
}

static void tear_down(struct duel *duel)
{
	if (duel->dev)
		root_device_unregister(duel->dev);
	else
		kalloc_arena_destroy(duel->arena);
	if (duel->gen_pool)
		gen_pool_destroy(duel->gen_pool);
	vfree(duel->memory);
	unpin_pages(&duel->pinned);
	kvfree(duel->blocks);
}

static int choose_sizes(struct duel *duel)
{
	size_t size = duel->args->size, i;
	struct rnd_state random;

	duel->blocks = kvcalloc(duel->args->blocks, sizeof(*duel->blocks), GFP_DUEL);
	if (!duel->blocks)
		return -ENOMEM;
	prandom_seed_state(&random, 1);
	for (i = 0; i < duel->args->blocks; i++) {
		duel->blocks[i].size = size;
		if (duel->shape == VARIED)
			duel->blocks[i].size -= prandom_u32_state(&random) % (size - size / 4);
	}
	return 0;
}

int duel_command(const struct args *args)
{
	static const char *const peers[] = { "kvmalloc", "gen_pool", "dma_pool", "kmalloc" };
	static const char *const shapes[] = { "burst", "pair", "varied", "grow" };
	int peer = match_string(peers, ARRAY_SIZE(peers), args->peer);
	int shape = match_string(shapes, ARRAY_SIZE(shapes), args->pattern ?: "");
	struct duel duel = { args, peer, shape, .pinned = LIST_HEAD_INIT(duel.pinned) };
	size_t pass;
	int err, i;

	if (peer < 0 || shape < 0 || !args->blocks || args->size < GROW_STEPS ||
	    (shape == GROW && peer != KVMALLOC))
		return reply_error(-EINVAL, "duel needs a peer, pattern, blocks, size and limit");
	memset(duel.best_ns, 0xff, sizeof(duel.best_ns));
	err = choose_sizes(&duel);
	if (!err) {
		duel.arena = set_up(&duel);
		err = PTR_ERR_OR_ZERO(duel.arena);
	}
	for (pass = 0; pass <= args->passes && !err; pass++)
		err = run_pass(&duel, ARENA, pass) ?: run_pass(&duel, peer, pass);
	tear_down(&duel);
	for (i = 1; i >= 0 && !err; i--)
		reply("peer=%s\tallocating=%llu\tfreeing=%llu\tall=%llu\n",
		      i ? "kalloc" : peers[peer], duel.best_ns[i][ALLOCATING],
		      duel.best_ns[i][FREEING], duel.best_ns[i][ALL]);
	return err;
}
