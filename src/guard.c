// SPDX-License-Identifier: GPL-2.0
/* Owners, red zones, poison and the quarantine. All of it works in any context. */
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/poison.h>

#include "deferred.h"
#include "guard.h"

#define RED_ZONE_MIN	8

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
	arena->guard_bytes = ALIGN(sizeof(struct kalloc_owner) + (debugging(arena) ? RED_ZONE_MIN : 0),
				   arena->pool.align);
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
	owner->seal = seal_of(owner);
}

/* NULL unless the block is live and its end intact. */
const struct kalloc_owner *kalloc_guard_owner(const void *p, u32 usable)
{
	const struct kalloc_owner *owner = owner_of(p, usable);

	return usable > sizeof(*owner) && owner->seal == seal_of(owner) ? owner : NULL;
}

/*
 * Returns the size that was asked for, or 0 after a report if the block must be
 * refused. An overflow that stayed within the red zone is reported and let pass.
 */
u32 kalloc_guard_verify(struct kalloc_arena *arena, void *p, u32 usable, unsigned long caller)
{
	const struct kalloc_owner *owner = kalloc_guard_owner(p, usable);

	if (!owner) {
		kalloc_pool_report(&arena->pool, "second free, or overflow past the end of the block",
				   p, caller);
		return 0;
	}
	sanitizer_open(p, usable);
	if (debugging(arena) &&
	    memchr_inv(p + owner->size, SLUB_RED_ACTIVE, (void *)owner - (p + owner->size)))
		kalloc_pool_report(&arena->pool, "overflow into the red zone of the block", p, caller);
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

	if (!debugging(arena)) {
		owner_of(p, usable)->seal ^= 1;
		return false;
	}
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
