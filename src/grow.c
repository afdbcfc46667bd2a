// SPDX-License-Identifier: GPL-2.0
/*
 * Growing and trimming. No lock of kalloc's is ever held across an allocation:
 * a grower gets its pages first and only then asks whether they are still within
 * the limit. So a NOFS or NOIO caller never waits behind another's reclaim, and
 * reclaim can enter the shrinker from anywhere.
 */
#include <linux/export.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>

#include "deferred.h"
#include "grow.h"
#include "guard.h"
#include "paths.h"
#include "trace.h"
#include "walk.h"

#define MIN_STEP	SZ_64K

/* What of a caller's gfp says how hard to try. The rest is about the caller's own block. */
#define GFP_EFFORT	(__GFP_RECLAIM | __GFP_IO | __GFP_FS | __GFP_HIGH | __GFP_NORETRY | \
			 __GFP_MEMALLOC | __GFP_NOMEMALLOC)

size_t kalloc_round_limit(size_t limit)
{
	return limit > SIZE_MAX - PAGE_SIZE ? SIZE_MAX : PAGE_ALIGN(limit);
}

/* The smallest chunk that serves a request. May be above CHUNK_MAX. */
size_t kalloc_chunk_need(const struct kalloc_arena *arena, u32 size, u32 align)
{
	return PAGE_ALIGN(arena->pool.ops->chunk_for(&arena->pool, size, align));
}

static void install(struct kalloc_arena *arena, struct kalloc_chunk *chunk, u32 gap)
{
	struct kalloc_pool *pool = &arena->pool;

	kalloc_set_shortcut(arena, chunk);
	pool_lock(pool);
	kalloc_table_add(&pool->table, chunk, gap);
	kalloc_pool_add_chunk(pool, chunk);
	WRITE_ONCE(pool->reserved, pool->reserved + chunk->size);
	pool->nr_chunks++;
	WRITE_ONCE(chunk->pool, pool);
	pool_unlock(pool, _RET_IP_);
	trace_kalloc_grow(pool->name, chunk->size, pool->reserved);
}

/* -EAGAIN if the table needs @spare to have @spare->nr slots; it then leaves the old ones there. */
static int try_install(struct kalloc_arena *arena, struct kalloc_chunk *chunk,
		       struct kalloc_table *spare)
{
	struct kalloc_pool *pool = &arena->pool;
	u32 gap = kalloc_table_find_gap(&pool->table, chunk), end = gap + chunk_slots(chunk);

	if (chunk->size > arena_headroom(arena))
		return -EDQUOT;
	if (end > TABLE_MAX)
		return -ENOMEM;
	if (end > pool->table.nr) {
		if (end > spare->nr) {
			spare->nr = min_t(u32, roundup_pow_of_two(end), TABLE_MAX);
			return -EAGAIN;
		}
		kalloc_table_copy(spare, &pool->table);
		pool_lock(pool);
		swap(pool->table, *spare);
		pool_unlock(pool, _RET_IP_);
	}
	install(arena, chunk, gap);
	return 0;
}

/* Returns the size added, -ENOMEM, or -EDQUOT if the limit no longer allows it. */
static long add_chunk(struct kalloc_arena *arena, size_t want, size_t need, gfp_t gfp, bool reserve)
{
	struct kalloc_table spare = {};
	struct kalloc_chunk *chunk;
	long size, err;

	gfp = (gfp & GFP_EFFORT) | __GFP_NOWARN;
	chunk = kalloc_chunk_alloc(want, need, arena->pool.ops->side_bytes, gfp, arena->node);
	if (!chunk)
		return -ENOMEM;
	chunk->reserve = reserve;
	size = chunk->size;

	do {
		mutex_lock(&arena->pool.mutex);
		err = try_install(arena, chunk, &spare);
		mutex_unlock(&arena->pool.mutex);
		kvfree(spare.slot);
		if (err == -EAGAIN) {
			spare.slot = kvmalloc_array(spare.nr, sizeof(*spare.slot), gfp);
			if (!spare.slot)
				err = -ENOMEM;
		}
	} while (err == -EAGAIN);

	if (err)
		kalloc_chunk_free(chunk);
	return err ?: size;
}

/* In as few chunks as can be had, the first of at least @first bytes. */
int kalloc_take_reserve(struct kalloc_arena *arena, size_t first)
{
	size_t most = CHUNK_MAX, left = arena->reserve;

	if (left >> PAGE_SHIFT > totalram_pages())
		return -ENOMEM;
	while (left) {
		long size = add_chunk(arena, min(left, most), first, GFP_KERNEL, true);

		if (size < 0 || fatal_signal_pending(current))
			return -ENOMEM;
		most = size;
		left -= size;
		first = PAGE_SIZE;
		cond_resched();
	}
	return 0;
}

/*
 * Add a chunk of at least @need bytes, and about a quarter of the arena if that
 * is more. Returns 0 if it is worth looking for a block again, -ENOSPC if the
 * limit is in the way, or -ENOMEM.
 */
int kalloc_grow(struct kalloc_arena *arena, size_t need, gfp_t gfp)
{
	size_t step = max3(need, READ_ONCE(arena->pool.reserved) / 4, (size_t)MIN_STEP);
	size_t room = arena_headroom(arena);
	long size;

	if (need > room)
		return -ENOSPC;
	size = add_chunk(arena, min_t(size_t, roundup_pow_of_two(step), room), need, gfp, false);
	return size == -ENOMEM ? size : 0;
}

/* Have the worker grow the arena, by at least @need. Any context. */
void kalloc_top_up(struct kalloc_arena *arena, size_t need)
{
	int wanted = atomic_read(&arena->wanted);

	if (need > arena_headroom(arena))
		return;
	while (wanted < need) {
		if (atomic_try_cmpxchg(&arena->wanted, &wanted, need)) {
			irq_work_queue(&arena->pool.kick);
			break;
		}
	}
}

/* Finish what contexts that cannot sleep have left undone. */
void kalloc_settle(struct kalloc_arena *arena)
{
	while (kalloc_finish_frees(arena, _RET_IP_))
		cond_resched();
	kalloc_rebuild(&arena->pool);
}

/* Bring back to the pool every free byte that is held elsewhere. */
void kalloc_reclaim(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;

	if (arena->guard)
		kalloc_guard_flush(arena, _RET_IP_);
	kalloc_caches_drain(&arena->caches);
	kalloc_settle(arena);
	if (pool->ops->tidy) {
		pool_lock(pool);
		pool->ops->tidy(pool);
		pool_unlock(pool, _RET_IP_);
	}
}

static bool is_spare(struct kalloc_pool *pool, struct kalloc_chunk *chunk)
{
	bool spare;

	if (chunk->reserve)
		return false;
	pool_peek(pool);
	spare = pool->ops->is_empty(pool, chunk);
	pool_unlock(pool, _RET_IP_);
	return spare;
}

static bool uninstall(struct kalloc_arena *arena, struct kalloc_chunk *chunk)
{
	struct kalloc_pool *pool = &arena->pool;
	size_t budget = cache_budget(pool->reserved - chunk->size);
	bool done;

	kalloc_caches_fit(&arena->caches, budget);
	pool_lock(pool);
	done = pool->ops->is_empty(pool, chunk) && arena->caches.allotted <= budget;
	if (done) {
		pool->ops->remove_chunk(pool, chunk);
		kalloc_table_remove(&pool->table, chunk);
		WRITE_ONCE(pool->reserved, pool->reserved - chunk->size);
		pool->now.extent -= chunk->brk - chunk->base;
		pool->nr_chunks--;
	}
	pool_unlock(pool, _RET_IP_);
	return done;
}

/* Give back empty chunks above the reserve until no more than @keep bytes are held. */
size_t kalloc_release_chunks(struct kalloc_arena *arena, size_t keep)
{
	struct kalloc_pool *pool = &arena->pool;
	size_t before = pool->reserved;
	struct kalloc_chunk *chunk;
	u32 ref = 0;

	keep = max(keep, arena->reserve);
	while (pool->reserved > keep && (chunk = kalloc_table_next(&pool->table, ref))) {
		ref = chunk->stop;
		if (is_spare(pool, chunk) && uninstall(arena, chunk)) {
			trace_kalloc_shrink(pool->name, chunk->size, pool->reserved);
			kalloc_chunk_free(chunk);
		}
		cond_resched();
	}
	return before - pool->reserved;
}

/* Trade empty chunks for the room to add one of @need bytes, if there are enough of them. */
void kalloc_make_room(struct kalloc_arena *arena, size_t need)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_chunk *chunk;
	size_t busy = pool->reserved;

	if (need > min_t(size_t, arena->pool.limit - arena->reserve, CHUNK_MAX))
		return;
	for_each_chunk(chunk, &pool->table)
		if (is_spare(pool, chunk))
			busy -= chunk->size;
	if (busy <= arena->pool.limit - need)
		kalloc_release_chunks(arena, arena->pool.limit - need);
}

size_t kalloc_arena_trim(struct kalloc_arena *arena)
{
	size_t released;

	mutex_lock(&arena->pool.mutex);
	kalloc_reclaim(arena);
	released = kalloc_release_chunks(arena, 0);
	mutex_unlock(&arena->pool.mutex);
	return released;
}
EXPORT_SYMBOL_GPL(kalloc_arena_trim);

int kalloc_arena_set_limit(struct kalloc_arena *arena, size_t limit)
{
	limit = kalloc_round_limit(limit ?: arena->reserve);
	if (limit < arena->reserve) {
		pr_err("arena %s: limit %zu is below the reserve of %zu\n", arena->pool.name, limit,
		       arena->reserve);
		return -EINVAL;
	}
	mutex_lock(&arena->pool.mutex);
	WRITE_ONCE(arena->pool.limit, limit);
	if (arena->pool.reserved > limit) {
		kalloc_reclaim(arena);
		kalloc_release_chunks(arena, limit);
	}
	mutex_unlock(&arena->pool.mutex);
	return 0;
}
EXPORT_SYMBOL_GPL(kalloc_arena_set_limit);

static void do_work(struct work_struct *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, work);
	int need = atomic_read(&arena->wanted);

	mutex_lock(&arena->pool.mutex);
	kalloc_settle(arena);
	mutex_unlock(&arena->pool.mutex);

	/* Requests that arrive meanwhile are served by this growth, unless they need more. */
	while (need) {
		kalloc_grow(arena, need, GFP_KERNEL);
		if (atomic_try_cmpxchg(&arena->wanted, &need, 0))
			break;
	}
}

/* The way from any context to a task. */
static void kick(struct irq_work *work)
{
	struct kalloc_arena *arena = container_of(work, struct kalloc_arena, pool.kick);

	kalloc_finish_frees(arena, _RET_IP_);
	if (!READ_ONCE(arena->dying))
		schedule_work(&arena->work);
}

void kalloc_grow_init(struct kalloc_arena *arena)
{
	/* Hard, because on RT the thread that runs the others stops when its CPU goes offline. */
	arena->pool.kick = IRQ_WORK_INIT_HARD(kick);
	INIT_WORK(&arena->work, do_work);
}

/* Give back every chunk, whatever is in it. */
void kalloc_grow_exit(struct kalloc_arena *arena)
{
	struct kalloc_pool *pool = &arena->pool;
	struct kalloc_chunk *chunk;

	/* Each can queue the other, so first keep the kick from doing so. */
	smp_store_mb(arena->dying, true); /* pairs with the barrier in irq_work_single() */
	irq_work_sync(&pool->kick);
	cancel_work_sync(&arena->work);
	irq_work_sync(&pool->kick);

	for (chunk = kalloc_table_next(&pool->table, 0); chunk;) {
		struct kalloc_chunk *gone = chunk;

		chunk = kalloc_table_next(&pool->table, chunk->stop);
		kalloc_chunk_free(gone);
		cond_resched();
	}
}
