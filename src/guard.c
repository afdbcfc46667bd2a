// SPDX-License-Identifier: GPL-2.0
/* Owners, red zones, poison and the quarantine. All of it works in any context. */
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/poison.h>

#include "deferred.h"
#include "guard.h"
#include "walk.h"

#define RED_ZONE_MIN	8
#define RED_ZONE_PEEK	64	/* the bytes of it that are looked at under the lock */

static bool debugging(const struct kalloc_arena *arena)
{
	return arena->pool.flags & KALLOC_DEBUG;
}

/* init_on_free asks for zeroes, which serve as poison too. */
static u8 poison(void)
{
	return want_init_on_free() ? 0 : POISON_FREE;
}

int kalloc_guard_init(struct kalloc_arena *arena)
{
	u32 red_zone = debugging(arena) ? RED_ZONE_MIN : 0;

	arena->guard_bytes = ALIGN(red_zone + sizeof(struct kalloc_owner), arena->pool.align);
	arena->guard = kzalloc(sizeof(*arena->guard), GFP_KERNEL);
	return arena->guard ? 0 : -ENOMEM;
}

static struct kalloc_owner *owner_of(const void *p, u32 usable)
{
	return (void *)p + usable - sizeof(struct kalloc_owner);
}

/* The salt keeps a block from before a reset from looking live. */
static u32 seal_of(const struct kalloc_owner *owner)
{
	u32 salt;

	rcu_read_lock();
	salt = pagemap_chunk(owner)->salt;
	rcu_read_unlock();
	return jhash_3words(owner->caller, owner->size, (unsigned long)owner, salt);
}

/* The block is open to the sanitizer. */
void kalloc_guard_stamp(struct kalloc_arena *arena, void *p, u32 usable, u32 size,
			unsigned long caller)
{
	struct kalloc_owner *owner = owner_of(p, usable);

	if (debugging(arena))
		memset(p + size, SLUB_RED_ACTIVE, (void *)owner - (p + size));
	owner->caller = caller;
	owner->size = size;
	/* Pairs with the barrier in overflowed(): a sealed block has its red zone. */
	smp_wmb();
	owner->seal = seal_of(owner);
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

	return usable > sizeof(*owner) && owner->seal == seal_of(owner) ? owner : NULL;
}

static void __cold report_overflow(struct kalloc_arena *arena, const void *p, unsigned long owner,
				   unsigned long caller)
{
	char what[128];

	snprintf(what, sizeof(what), "overflow into the red zone of the block from %pS",
		 (void *)owner);
	kalloc_pool_report(&arena->pool, what, p, caller);
}

/*
 * Returns the size that was asked for, or 0 after a report if the block must be
 * refused. An overflow that stayed within the red zone is reported and let pass.
 */
u32 kalloc_guard_verify(struct kalloc_arena *arena, void *p, u32 usable, unsigned long caller)
{
	const struct kalloc_owner *owner = kalloc_guard_owner(p, usable);

	if (!owner) {
		kalloc_pool_report(&arena->pool,
				   "second free, or overflow past the end of the block", p, caller);
		return 0;
	}
	sanitizer_open(p, usable);
	if (debugging(arena) &&
	    memchr_inv(p + owner->size, SLUB_RED_ACTIVE, (void *)owner - (p + owner->size)))
		report_overflow(arena, p, owner->caller, caller);
	sanitizer_alloc(p, owner->size, usable);
	return owner->size;
}

/* Free a block that has left the quarantine. False if it was written to there. */
static bool discharge(struct kalloc_arena *arena, void *p, unsigned long caller)
{
	struct kalloc_chunk *chunk;
	bool intact;
	u32 usable;

	preempt_disable();
	chunk = pagemap_chunk(p);
	usable = pool_usable(&arena->pool, chunk, p);
	preempt_enable();

	sanitizer_open(p, usable);
	intact = !memchr_inv(p, poison(), usable);
	sanitizer_free(p, usable);
	if (!intact)
		kalloc_pool_report(&arena->pool, "write after free to the block", p, caller);
	atomic_long_sub(usable, &arena->guard->bytes);
	atomic_long_dec(&arena->guard->blocks);
	arena_release(arena, chunk, p, caller);
	return intact;
}

/* The verified block @p is being freed. True if the quarantine has taken it. */
bool kalloc_guard_retire(struct kalloc_arena *arena, void *p, u32 usable, unsigned long caller)
{
	struct kalloc_guard *guard = arena->guard;

	kalloc_guard_unseal(p, usable);
	if (!debugging(arena))
		return false;
	sanitizer_open(p, usable);
	memset(p, poison(), usable);
	sanitizer_free(p, usable);
	atomic_long_add(usable, &guard->bytes);
	atomic_long_inc(&guard->blocks);
	p = xchg(&guard->quarantine[(u32)atomic_inc_return(&guard->next) % QUARANTINE_BLOCKS], p);
	if (p)
		discharge(arena, p, caller);
	return true;
}

/* Empty the quarantine. False if a block in it was written to. */
bool kalloc_guard_flush(struct kalloc_arena *arena, unsigned long caller)
{
	bool intact = true;
	unsigned int i;

	for (i = 0; i < QUARANTINE_BLOCKS && atomic_long_read(&arena->guard->blocks); i++) {
		void *p = xchg(&arena->guard->quarantine[i], NULL);

		if (p && !discharge(arena, p, caller))
			intact = false;
	}
	return intact;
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

/* Verify the poison of freed blocks and the red zones of live ones. Needs the pool's mutex. */
int kalloc_guard_check(struct kalloc_arena *arena)
{
	bool intact = kalloc_guard_flush(arena, _RET_IP_);
	struct overflow found = {};
	struct kalloc_chunk *chunk;

	if (!debugging(arena))
		return 0;
	for_each_chunk(chunk, &arena->pool.table)
		kalloc_survey_chunk(&arena->pool, chunk, find_overflow, &found);
	if (found.p)
		report_overflow(arena, found.p, found.owner, _RET_IP_);
	return intact && !found.p ? 0 : -EUCLEAN;
}
