// SPDX-License-Identifier: GPL-2.0
/*
 * The timed loop. It is written once and compiled once for each allocator and
 * kind of call, so every allocator is called by name, as its users call it.
 *
 * PEER_NONE's copy keeps all of the loop's own work: fetching and decoding an
 * operation, testing the result and storing it. What another copy takes beyond
 * that is the allocator's: its arguments, the call and any inlined code.
 */
#include <linux/irqflags.h>
#include <linux/sched.h>
#include <linux/ktime.h>

#include "loop.h"

/* Calls between two chances to reschedule. */
#define SLICE_OPS	1024

static __always_inline gfp_t gfp_of(enum peer_call call)
{
	switch (call) {
	case CALL_NOWARN:
		return GFP_KERNEL | __GFP_NOWARN;
	case CALL_ATOMIC:
		return GFP_ATOMIC;
	case CALL_ZEROED:
		return GFP_KERNEL | __GFP_ZERO;
	default:
		return GFP_KERNEL;
	}
}

/* Stands for a call and its result, and takes no instruction. */
static __always_inline void *no_call(void)
{
	void *p;

	asm volatile("" : "=r" (p) : : "memory");
	return p;
}

static __always_inline void *alloc_one(const struct peer *peer, enum peer_kind kind,
				       enum peer_call call, size_t size)
{
	gfp_t gfp = gfp_of(call);

	switch (kind) {
	case PEER_KALLOC:
		if (call == CALL_ALIGNED)
			return kalloc_aligned(peer->arena, size, peer->align, gfp);
		return kalloc(peer->arena, size, gfp);
	case PEER_KMALLOC:
		return kmalloc(call == CALL_ALIGNED ? ALIGN(size, peer->align) : size, gfp);
	case PEER_KMEM_CACHE:
		return kmem_cache_alloc(peer->cache, gfp);
	case PEER_MEMPOOL:
		return mempool_alloc(peer->mempool, gfp);
	case PEER_GEN_POOL:
		return (void *)gen_pool_alloc(peer->gen_pool, size);
	default:
		return no_call();
	}
}

static __always_inline void *realloc_one(const struct peer *peer, enum peer_kind kind,
					 enum peer_call call, void **slot, size_t size)
{
	switch (kind) {
	case PEER_KALLOC:
		return kalloc_realloc(peer->arena, *slot, size, gfp_of(call));
	case PEER_KMALLOC:
		return krealloc(*slot, size, gfp_of(call));
	default:
		/* peer_choose() gives the others no trace with a realloc. */
		asm volatile("# unlike an alloc, so that the test for a realloc stays");
		return no_call();
	}
}

static __always_inline void free_one(const struct peer *peer, enum peer_kind kind, void **slot,
				     size_t size)
{
	void *p = *slot;

	switch (kind) {
	case PEER_KALLOC:
		kalloc_free(p);
		break;
	case PEER_KMALLOC:
		kfree(p);
		break;
	case PEER_KMEM_CACHE:
		kmem_cache_free(peer->cache, p);
		break;
	case PEER_MEMPOOL:
		mempool_free(p, peer->mempool);
		break;
	case PEER_GEN_POOL:
		gen_pool_free(peer->gen_pool, (unsigned long)p, size);
		break;
	default:
		no_call();
	}
}

/* Returns the first block, like alloc_one(). */
static __always_inline void *alloc_bulk(const struct peer *peer, enum peer_kind kind, size_t size,
					void **blocks)
{
	bool ok = true;

	if (kind == PEER_KALLOC)
		ok = kalloc_bulk(peer->arena, size, GFP_KERNEL, BULK_BLOCKS, blocks);
	else if (kind == PEER_KMEM_CACHE)
		ok = kmem_cache_alloc_bulk(peer->cache, GFP_KERNEL, BULK_BLOCKS, blocks);
	else
		no_call();
	if (!ok)
		blocks[0] = NULL;
	return ok ? blocks[0] : NULL;
}

static __always_inline void free_bulk(const struct peer *peer, enum peer_kind kind, void **blocks)
{
	if (kind == PEER_KALLOC)
		kalloc_free_bulk(BULK_BLOCKS, blocks);
	else if (kind == PEER_KMEM_CACHE)
		kmem_cache_free_bulk(peer->cache, BULK_BLOCKS, blocks);
	else
		no_call();
}

/* PEER_NONE's result is junk, so it spends the same test and branch on a sure thing. */
static __always_inline bool failed(enum peer_kind kind, void *p, const void *never_null)
{
	return unlikely(kind == PEER_NONE ? !never_null : !p);
}

/* Plays @n operations, or up to one that fails, and counts them in @player->pos. */
static __always_inline void loop(struct player *player, const struct trace_op *ops, u32 n,
				 enum peer_kind kind, enum peer_call call)
{
	const struct trace_op *op = ops, *end = ops + n;
	const struct peer *peer = player->peer;
	void **slots = player->slots;

	for (; op < end; op++) {
		void **slot = slots + op->slot * blocks_per_op(call);
		void *p;

		if (op->type == TRACE_FREE) {
			if (call == CALL_BULK)
				free_bulk(peer, kind, slot);
			else
				free_one(peer, kind, slot, op->size);
			*slot = NULL;
			continue;
		}
		if (unlikely(op->type == TRACE_REALLOC))
			p = realloc_one(peer, kind, call, slot, op->size);
		else if (call == CALL_BULK)
			p = alloc_bulk(peer, kind, op->size, slot);
		else
			p = alloc_one(peer, kind, call,
				      call == CALL_CONSTANT ? CONSTANT_SIZE : op->size);
		if (failed(kind, p, slot))
			break;
		*slot = p;
	}
	player->pos += op - ops;
}

struct loops {
	void (*by_call[NR_CALLS])(struct player *player, const struct trace_op *ops, u32 n);
};

#define DEFINE_LOOP(name, kind, call)						\
static void name(struct player *player, const struct trace_op *ops, u32 n)	\
{										\
	loop(player, ops, n, kind, call);					\
}

#define DEFINE_LOOPS(peer, kind)						\
DEFINE_LOOP(peer##_plain_loop, PEER_##kind, CALL_PLAIN)				\
DEFINE_LOOP(peer##_nowarn_loop, PEER_##kind, CALL_NOWARN)			\
DEFINE_LOOP(peer##_atomic_loop, PEER_##kind, CALL_ATOMIC)			\
DEFINE_LOOP(peer##_zeroed_loop, PEER_##kind, CALL_ZEROED)			\
DEFINE_LOOP(peer##_aligned_loop, PEER_##kind, CALL_ALIGNED)			\
DEFINE_LOOP(peer##_constant_loop, PEER_##kind, CALL_CONSTANT)			\
DEFINE_LOOP(peer##_bulk_loop, PEER_##kind, CALL_BULK)				\
static const struct loops peer##_loops = { {					\
	[CALL_PLAIN] = peer##_plain_loop,					\
	[CALL_NOWARN] = peer##_nowarn_loop,					\
	[CALL_ATOMIC] = peer##_atomic_loop,					\
	[CALL_ZEROED] = peer##_zeroed_loop,					\
	[CALL_ALIGNED] = peer##_aligned_loop,					\
	[CALL_CONSTANT] = peer##_constant_loop,					\
	[CALL_BULK] = peer##_bulk_loop,						\
} }

DEFINE_LOOPS(none, NONE);
DEFINE_LOOPS(kalloc, KALLOC);
DEFINE_LOOPS(kmalloc, KMALLOC);
DEFINE_LOOPS(kmem_cache, KMEM_CACHE);
DEFINE_LOOPS(mempool, MEMPOOL);
DEFINE_LOOPS(gen_pool, GEN_POOL);

static const struct loops * const loops[NR_PEERS] = {
	[PEER_NONE] = &none_loops,
	[PEER_KALLOC] = &kalloc_loops,
	[PEER_KMALLOC] = &kmalloc_loops,
	[PEER_KMEM_CACHE] = &kmem_cache_loops,
	[PEER_MEMPOOL] = &mempool_loops,
	[PEER_GEN_POOL] = &gen_pool_loops,
};

static void play(struct player *player, const struct trace_op *ops, u32 n)
{
	loops[player->peer->kind]->by_call[player->peer->call](player, ops, n);
}

static size_t slots_size(const struct player *player)
{
	return array3_size(player->trace->nr_slots, blocks_per_op(player->peer->call),
			   sizeof(*player->slots));
}

int player_init(struct player *player, const struct peer *peer, const struct trace *trace)
{
	*player = (struct player){ .peer = peer, .trace = trace };
	player->slots = kvzalloc(slots_size(player), GFP_KERNEL);
	return player->slots ? 0 : -ENOMEM;
}

/**
 * player_run() - play on, and add the time taken to @player->ns
 * @player: the player
 * @end: the operation to stop before
 *
 * Return: 0, -ENOMEM if the operation at @player->pos failed, or -ETIME.
 */
int player_run(struct player *player, u32 end)
{
	while (player->pos < end) {
		const struct trace_op *op = player->trace->ops + player->pos;
		u32 n = min_t(u32, end - player->pos, player->singly ? 1 : SLICE_OPS);
		u32 slice_end = player->pos + n;
		u64 start, stop;

		if (player->singly)
			local_irq_disable();
		start = ktime_get_ns();
		play(player, op, n);
		stop = ktime_get_ns();
		if (player->singly)
			local_irq_enable();

		player->ns += stop - start;
		player->worst_ns = max(player->worst_ns, stop - start);
		if (player->pos < slice_end)
			return -ENOMEM;
		if (player->deadline && stop > player->deadline)
			return -ETIME;
		cond_resched();
	}
	return 0;
}

/* Frees the live blocks, off the clock, and goes back to the trace's start. */
void player_rewind(struct player *player)
{
	u32 i = player->pos;

	while (i--) {
		/* The last operation on a live slot knows its block's size. */
		struct trace_op op = player->trace->ops[i];

		op.type = TRACE_FREE;
		if (player->slots[op.slot * blocks_per_op(player->peer->call)])
			play(player, &op, 1);
		if (!(i % SLICE_OPS))
			cond_resched();
	}
	player->pos = 0;
}

/* Goes back to the trace's start, when the live blocks went with their arena. */
void player_forget(struct player *player)
{
	memset(player->slots, 0, slots_size(player));
	player->pos = 0;
}

void player_release(struct player *player)
{
	kvfree(player->slots);
}
