// SPDX-License-Identifier: GPL-2.0
/* Owners, red zones, poison and the quarantine. All of it works in any context. */
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/poison.h>

#include "../heap/report.h"
#include "../heap/walk.h"
#include "../pages/sanitizer.h"
#include "guard.h"

#define RED_ZONE_MIN	8
#define RED_ZONE_PEEK	64	/* the bytes of it that are looked at under the lock */

static bool debugging(const struct kalloc_guard *guard)
{
	return guard->pool->flags & KALLOC_DEBUG;
}

/* init_on_free asks for zeroes, which serve as poison too. */
static u8 poison(void)
{
	return want_init_on_free() ? 0 : POISON_FREE;
}

/* Sets *@bytes to what the guard adds to each block. */
struct kalloc_guard *kalloc_guard_create(struct kalloc_pool *pool, u32 *bytes)
{
	struct kalloc_guard *guard = kzalloc(sizeof(*guard), GFP_KERNEL);
	u32 red_zone = pool->flags & KALLOC_DEBUG ? RED_ZONE_MIN : 0;

	*bytes = ALIGN(red_zone + sizeof(struct kalloc_owner), pool->align);
	if (guard)
		guard->pool = pool;
	return guard;
}

static struct kalloc_owner *owner_of(const void *p, u32 usable)
{
	return (void *)p + usable - sizeof(struct kalloc_owner);
}

/* The salt keeps a block from before a reset from looking live. */
static u32 owner_seal(const void *p, const struct kalloc_owner *owner)
{
	u32 salt;

	rcu_read_lock();
	salt = kalloc_frame_of(p)->chunk->salt;
	rcu_read_unlock();
	return jhash_3words(owner->caller, owner->size, (unsigned long)owner, salt);
}

void kalloc_guard_stamp(struct kalloc_guard *guard, void *p, u32 usable, u32 size,
			unsigned long caller)
{
	struct kalloc_owner *owner = owner_of(p, usable);

	sanitizer_open(p, usable);
	if (debugging(guard))
		memset(p + size, SLUB_RED_ACTIVE, (void *)owner - (p + size));
	owner->caller = caller;
	owner->size = size;
	/* Pairs with the barrier in overflowed(): a sealed block has its red zone. */
	smp_wmb();
	owner->seal = owner_seal(p, owner);
	sanitizer_alloc(p, size, usable);
}

/* Before anything else in a stamped block is overwritten. */
void kalloc_guard_unseal(void *p, u32 usable)
{
	owner_of(p, usable)->seal ^= 1;
	smp_wmb(); /* pairs with the barrier in overflowed() */
}

/* NULL unless the block is live and its end intact. */
const struct kalloc_owner *kalloc_guard_owner(const void *p, u32 usable)
{
	const struct kalloc_owner *owner = owner_of(p, usable);

	return usable > sizeof(*owner) && owner->seal == owner_seal(p, owner) ? owner : NULL;
}

static void report_overflow(struct kalloc_guard *guard, const void *p, unsigned long owner,
			    unsigned long caller)
{
	kalloc_report_bug_of(guard->pool, "overflow into the red zone of the block", p, owner,
			     caller);
}

/*
 * Returns the size that was asked for, or 0 after a report if the block must be
 * refused. An overflow that stayed within the red zone is reported and let pass.
 */
u32 kalloc_guard_verify(struct kalloc_guard *guard, const void *p, u32 usable, unsigned long caller)
{
	const struct kalloc_owner *owner = kalloc_guard_owner(p, usable);

	if (!owner) {
		kalloc_report_bug(guard->pool,
				  "second free, or overflow past the end of the block", p, caller);
		return 0;
	}
	sanitizer_open(p, usable);
	if (debugging(guard) &&
	    memchr_inv(p + owner->size, SLUB_RED_ACTIVE, (void *)owner - (p + owner->size)))
		report_overflow(guard, p, owner->caller, caller);
	sanitizer_alloc(p, owner->size, usable);
	return owner->size;
}

/* A block leaves the quarantine. Clears *@intact if it was written to there. */
static void *let_out(struct kalloc_guard *guard, void *p, unsigned long caller, bool *intact)
{
	u32 usable;

	if (!p)
		return NULL;
	preempt_disable();
	usable = guard->pool->ops->usable(guard->pool, kalloc_frame_of(p)->chunk, p);
	preempt_enable();

	sanitizer_open(p, usable);
	if (memchr_inv(p, poison(), usable)) {
		kalloc_report_bug(guard->pool, "write after free to the block", p, caller);
		*intact = false;
	}
	sanitizer_free(p, usable);
	atomic_long_sub(usable, &guard->bytes);
	atomic_long_dec(&guard->blocks);
	return p;
}

/*
 * The verified block *@p is being freed. If the quarantine takes it, this returns true and
 * sets *@p to the block that the caller is to free in its place, or NULL.
 */
bool kalloc_guard_retire(struct kalloc_guard *guard, void **p, u32 usable, unsigned long caller)
{
	bool intact;
	u32 i;

	kalloc_guard_unseal(*p, usable);
	if (!debugging(guard))
		return false;
	sanitizer_open(*p, usable);
	memset(*p, poison(), usable);
	sanitizer_free(*p, usable);
	atomic_long_add(usable, &guard->bytes);
	atomic_long_inc(&guard->blocks);
	i = (u32)atomic_inc_return(&guard->next) % QUARANTINE_BLOCKS;
	*p = let_out(guard, xchg(&guard->quarantine[i], *p), caller, &intact);
	return true;
}

/* Empty place @i of the quarantine. Returns the block for the caller to free, or NULL. */
void *kalloc_guard_discharge(struct kalloc_guard *guard, unsigned int i, unsigned long caller,
			     bool *intact)
{
	if (!READ_ONCE(guard->quarantine[i]))
		return NULL;
	return let_out(guard, xchg(&guard->quarantine[i], NULL), caller, intact);
}

struct overflow {
	const void *p;
	unsigned long owner;
};

/* The block's user may be freeing or resizing it, so it must be sealed before and after. */
static bool overflowed(const u8 *p, u32 usable)
{
	const struct kalloc_owner *owner = kalloc_guard_owner(p, usable);
	u32 size, end, i;

	if (!owner)
		return false;
	size = owner->size;
	end = min_t(size_t, size + RED_ZONE_PEEK, (const u8 *)owner - p);
	smp_rmb(); /* pairs with the barrier in kalloc_guard_stamp() */
	for (i = size; i < end && p[i] == SLUB_RED_ACTIVE; i++)
		;
	smp_rmb(); /* pairs with the barrier in kalloc_guard_unseal() */
	return i < end && kalloc_guard_owner(p, usable) && owner->size == size &&
	       p[i] != SLUB_RED_ACTIVE;
}

static void find_overflow(struct kalloc_block block, const struct kalloc_info *info, void *arg)
{
	struct overflow *found = arg;
	u32 i;

	for (i = 0; i < info->slots && !found->p; i++) {
		const void *p = info->payload + i * info->stride;

		/* overflowed() allows for the block's user being at work. */
		if (data_race(overflowed(p, info->usable))) {
			found->p = p;
			found->owner = data_race(owner_of(p, info->usable)->caller); /* as above */
		}
	}
}

/* Whether the red zones of all live blocks are intact. This needs the pool's mutex. */
bool kalloc_guard_check(struct kalloc_guard *guard)
{
	struct overflow found = {};
	struct kalloc_chunk *chunk;

	if (!debugging(guard))
		return true;
	for_each_chunk(chunk, &guard->pool->chunks)
		kalloc_survey_piece(chunk, chunk->base, chunk_limit(chunk), find_overflow, &found);
	if (found.p)
		report_overflow(guard, found.p, found.owner, _RET_IP_);
	return !found.p;
}
