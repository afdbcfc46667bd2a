/* SPDX-License-Identifier: GPL-2.0 */
/* One CPU allocates blocks and another frees them, with a ring between the two. */
#ifndef _KALLOC_BENCH_HANDOFF_H
#define _KALLOC_BENCH_HANDOFF_H

#include <linux/cache.h>

#include "loop.h"

/* Each count has one writer, and a cache line of its own on any processor. */
struct handoff {
	u32 sent __aligned(128);
	u32 freed __aligned(128);
};

bool handoff_suits(const struct peer *peer);
int handoff_send(struct handoff *ring, const struct player *sender);
void handoff_receive(struct handoff *ring, const struct player *sender);

#endif /* _KALLOC_BENCH_HANDOFF_H */
