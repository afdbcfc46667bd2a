// SPDX-License-Identifier: GPL-2.0
/*
 * The ring is the sender's slots, and the trace says which one each block goes
 * through. A side reads the other's count only when it has run out of work, so
 * that the ring costs as little as it can.
 */
#include <linux/sched.h>

#include "calls.h"
#include "handoff.h"

bool handoff_suits(const struct peer *peer)
{
	return peer->call == CALL_PLAIN &&
	       (peer->kind == PEER_KALLOC || peer->kind == PEER_KMALLOC);
}

/* Waits until the other side's count has reached @least, and returns it. */
static u32 await(const u32 *count, u32 least)
{
	u32 now;

	/* This pairs with the release that the other side makes after each block. */
	while ((now = smp_load_acquire(count)) < least) {
		cond_resched();
		cpu_relax();
	}
	return now;
}

/* A failure sends NULL and goes on, so that the receiver is never left waiting. */
static __always_inline int send(struct handoff *ring, const struct player *sender,
				enum peer_kind kind)
{
	const struct trace *trace = sender->trace;
	u32 capacity = trace->nr_slots - 1, room = capacity, i;
	int err = 0;

	for (i = 0; i < trace->nr_ops; i++) {
		u8 *p = alloc_one(sender->peer, kind, CALL_PLAIN, trace->ops[i].size);

		if (p)
			WRITE_ONCE(*p, 1);
		else
			err = -ENOMEM;
		if (i == room)
			room = await(&ring->freed, i - capacity + 1) + capacity;
		sender->slots[trace->ops[i].slot] = p;
		/* The receiver must find the block in its slot. */
		smp_store_release(&ring->sent, i + 1);
	}
	return err;
}

static __always_inline void receive(struct handoff *ring, const struct player *sender,
				    enum peer_kind kind)
{
	const struct trace *trace = sender->trace;
	u32 sent = 0, i;

	for (i = 0; i < trace->nr_ops; i++) {
		if (i == sent)
			sent = await(&ring->sent, i + 1);
		free_one(sender->peer, kind, &sender->slots[trace->ops[i].slot], 0);
		/* The sender must not fill the slot before it has been read. */
		smp_store_release(&ring->freed, i + 1);
	}
}

/* Both counts of @ring start at 0. Returns 0, or -ENOMEM if an allocation failed. */
int handoff_send(struct handoff *ring, const struct player *sender)
{
	if (sender->peer->kind == PEER_KALLOC)
		return send(ring, sender, PEER_KALLOC);
	return send(ring, sender, PEER_KMALLOC);
}

void handoff_receive(struct handoff *ring, const struct player *sender)
{
	if (sender->peer->kind == PEER_KALLOC)
		receive(ring, sender, PEER_KALLOC);
	else
		receive(ring, sender, PEER_KMALLOC);
}
