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

#include "calls.h"
#include "loop.h"

/* Calls between two chances to reschedule. */
#define SLICE_OPS	1024

/* PEER_NONE's result is junk, so it spends the same test and branch on a sure thing. */
static __always_inline bool failed(enum peer_kind kind, void *p, const void *never_null)
{
	return unlikely(kind == PEER_NONE ? !never_null : !p);
}

static __always_inline void write_to(void **blocks, unsigned int n)
{
	while (n--)
		WRITE_ONCE(*(u8 *)blocks[n], 1);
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
		if (op->size > player->write_above)
			write_to(slot, blocks_per_op(call));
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
DEFINE_LOOPS(nolock, NOLOCK);
DEFINE_LOOPS(kmem_cache, KMEM_CACHE);
DEFINE_LOOPS(mempool, MEMPOOL);
DEFINE_LOOPS(gen_pool, GEN_POOL);

static const struct loops * const loops[NR_PEERS] = {
	[PEER_NONE] = &none_loops,
	[PEER_KALLOC] = &kalloc_loops,
	[PEER_KMALLOC] = &kmalloc_loops,
	[PEER_NOLOCK] = &nolock_loops,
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
	*player = (struct player){ .peer = peer, .trace = trace, .write_above = U32_MAX };
	/* Two players must not share a cache line. */
	player->slots = kvzalloc(max_t(size_t, slots_size(player), PAGE_SIZE), GFP_KERNEL);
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

/* Plays the whole trace with no look at the clock. Returns 0 or -ENOMEM, as player_run() does. */
int player_sprint(struct player *player)
{
	play(player, player->trace->ops, player->trace->nr_ops);
	return player->pos < player->trace->nr_ops ? -ENOMEM : 0;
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
