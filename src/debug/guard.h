/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What KALLOC_TRACK and KALLOC_DEBUG add to the end of a block:
 *
 *   +---------------------+----------------------+----------------------+
 *   | the bytes asked for | red zone (if DEBUG)  | caller, size, seal   |
 *   +---------------------+----------------------+----------------------+
 *
 * Sizes here are the pool's usable sizes, which include all of this.
 */
#ifndef _KALLOC_GUARD_H
#define _KALLOC_GUARD_H

#include "../heap/pool.h"

#define QUARANTINE_BLOCKS	64

/* Under KALLOC_DEBUG, freed blocks wait here, poisoned, before they can be used again. */
struct kalloc_guard {
	struct kalloc_pool *pool;
	atomic_t next;
	atomic_long_t bytes, blocks;
	void *quarantine[QUARANTINE_BLOCKS];
};

struct kalloc_owner {
	u64 caller;
	u32 size;
	u32 seal;
} __packed;

struct kalloc_guard *kalloc_guard_create(struct kalloc_pool *pool, u32 *bytes);
void kalloc_guard_stamp(struct kalloc_guard *guard, void *p, u32 usable, u32 size,
			unsigned long caller);
const struct kalloc_owner *kalloc_guard_owner(const void *p, u32 usable);
u32 kalloc_guard_verify(struct kalloc_guard *guard, const void *p, u32 usable,
			unsigned long caller);
void kalloc_guard_unseal(void *p, u32 usable);
bool kalloc_guard_retire(struct kalloc_guard *guard, void **p, u32 usable, unsigned long caller);
void *kalloc_guard_discharge(struct kalloc_guard *guard, unsigned int i, unsigned long caller,
			     bool *intact);
bool kalloc_guard_check(struct kalloc_guard *guard);

#endif /* _KALLOC_GUARD_H */
