// SPDX-License-Identifier: GPL-2.0
/* A call can be interrupted by others, so the model is whole whenever kalloc is running. */
#include "model.h"

#define MAX_BULK	64
#define HEADROOM	128	/* in the model, for calls that are under way */
#define BYTES_PER_CALL	SZ_4K	/* filling this many takes about as long as a call */

struct model model;

/* A block holds a stretch of this, so a copy that is shifted or mixed up shows. */
static u64 patterns[SZ_4M / sizeof(u64)];

static void __attribute__((__constructor__)) make_patterns(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		patterns[i] = host_mix(i + 1);
}

/* Copies of the blocks that hold something else. */
static u8 adopted[SZ_1M];

/* The first live block that ends after @p. */
unsigned int model_position(const u8 *p)
{
	unsigned int low = 0, high = model.nr_live;

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (model.live[middle].p + model.live[middle].usable <= p)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool model_overlaps(const void *p, size_t size)
{
	unsigned int i = model_position(p);

	return i < model.nr_live && (void *)model.live[i].p < p + size;
}

static void insert(struct block block)
{
	unsigned int i = model_position(block.p);

	expect(!model_overlaps(block.p, block.usable));
	for (struct block *held = model.waiting; held < model.waiting + model.nr_waiting; held++)
		expect(held->p >= block.p + block.usable || block.p >= held->p + held->usable);
	expect(model.nr_live < MAX_BLOCKS);
	memmove(&model.live[i + 1], &model.live[i], (model.nr_live++ - i) * sizeof(block));
	model.live[i] = block;
	model.used_bytes += block.usable;
}

/* The model may be half changed here, so nothing may interrupt. */
static size_t usable_size(const void *p)
{
	unsigned int steps = host_faults.steps;
	size_t usable;

	host_faults.steps = 0;
	usable = kalloc_usable_size(p);
	host_faults.steps = steps;
	return usable;
}

static void check_contents(const struct block *block)
{
	if (memcmp(block->p, block->contents, block->size))
		host_fail("the live block at %p, of %zu bytes, has changed", block->p, block->size);
}

static struct block take_out(unsigned int i)
{
	struct block block = model.live[i];

	check_contents(&block);
	expect(usable_size(block.p) == block.usable || model.harm == DAMAGED);
	memmove(&model.live[i], &model.live[i + 1], (--model.nr_live - i) * sizeof(block));
	model.used_bytes -= block.usable;
	model.effort++;
	return block;
}

static bool adopt(struct block *block)
{
	if (block->size > sizeof(adopted) - model.adopted_bytes)
		return false;
	block->contents = memcpy(adopted + model.adopted_bytes, block->p, block->size);
	model.adopted_bytes += block->size;
	return true;
}

bool model_adopt(unsigned int i)
{
	return adopt(&model.live[i]);
}

static bool wants_zeroes(gfp_t gfp)
{
	return gfp & __GFP_ZERO || host_init_on_alloc || host_init_on_free;
}

/* A block has been handed out. All but its first @kept bytes are new. */
static void accept(struct block block, size_t kept)
{
	size_t align = max_t(size_t, model.config.align, model.config.flags & KALLOC_DMA ? 64 : 8);

	block.usable = usable_size(block.p);
	if (model.harm == DAMAGED)
		block.usable = block.usable ?: block.size;
	note("  -> %p, usable %zu\n", block.p, block.usable);
	expect(block.usable >= block.size && block.size <= KALLOC_MAX_SIZE);
	expect(IS_ALIGNED((unsigned long)block.p, max(align, block.align)));
	expect(align == 8 || model.harm == DAMAGED || IS_ALIGNED(block.usable, align));
	expect(!block.zeroed || !memchr_inv(block.p + kept, 0, block.size - kept));

	expect(!model_overlaps(block.p, block.usable));
	if (!model.adopts || !adopt(&block)) {
		block.contents = (u8 *)&patterns[(u8)model.effort];
		memcpy(block.p, block.contents, block.size);
	}
	insert(block);
	model.effort += 1 + block.size / BYTES_PER_CALL;
	model.nr_freed = 0;
}

void model_accept(void *p, size_t size)
{
	accept((struct block){ p, size, .align = 1 }, 0);
}

static bool is_refused(size_t size, gfp_t gfp)
{
	return size > KALLOC_MAX_SIZE || gfp & (__GFP_NOFAIL | GFP_ZONEMASK);
}

static void count_failure(void)
{
	note("  -> failed\n");
	model.failures++;
	model.effort++;
}

static void judge_if_undisturbed(size_t size, size_t align, gfp_t gfp, unsigned long before)
{
	if (!is_refused(size, gfp) && !model.depth && promises_hold() && disturbances() == before)
		judge_refusal(size, align, gfp);
}

bool model_has_room(size_t n)
{
	return model.nr_live + n + HEADROOM < MAX_BLOCKS;
}

/* An @align of 1 stands for plain kalloc(). */
void *checked_alloc(size_t size, size_t align, gfp_t gfp)
{
	unsigned long reclaim_calls = model.reclaim_calls;
	void *p;

	note("cpu %u: alloc %zu, align %zu, gfp %#x\n", smp_processor_id(), size, align, gfp);
	model.nr_freed = 0;
	bounded(1, gfp, p = align == 1 ? kalloc(model.arena, size, gfp) :
					 kalloc_aligned(model.arena, size, align, gfp));
	model.nr_freed = 0;
	expect(size ? !p || !is_refused(size, gfp) : p == ZERO_SIZE_PTR);
	if (p)
		return p;
	count_failure();

	/* A small block can always be had from a reserve, so the owner must have been asked. */
	if (model.config.reclaim && gfpflags_allow_blocking(gfp) && !is_refused(size, gfp) &&
	    size + align <= SZ_1K && model.config.align <= SZ_1K &&
	    model.config.reserve >= SZ_16K && !model.injecting && !model.depth)
		expect(model.reclaim_calls != reclaim_calls);
	return NULL;
}

/* False if the call fails. */
bool model_alloc(size_t size, size_t align, gfp_t gfp)
{
	unsigned long before = disturbances();
	void *p;

	if (!model_has_room(1))
		return true;
	p = checked_alloc(size, align, gfp);
	if (!p)
		judge_if_undisturbed(size, align, gfp, before);
	else if (size)
		accept((struct block){ p, size, .align = align, .zeroed = wants_zeroes(gfp) }, 0);
	return p;
}

/* Nothing but an interrupt can free a block meanwhile. */
void model_wait(size_t size, long timeout)
{
	unsigned long before = disturbances(), since = jiffies;
	void *p;

	if (!size || !model_has_room(1))
		return;
	note("cpu %u: wait for %zu, %ld jiffies\n", smp_processor_id(), size, timeout);
	model.sleeping = true;
	p = kalloc_wait(model.arena, size, GFP_KERNEL, timeout);
	model.sleeping = false;
	model.nr_freed = 0;
	expect(jiffies - since <= timeout);
	if (p) {
		accept((struct block){ p, size, .align = 1, .zeroed = wants_zeroes(0) }, 0);
	} else {
		count_failure();
		judge_if_undisturbed(size, 1, GFP_KERNEL, before);
	}
}

size_t model_reclaim(struct kalloc_arena *arena, size_t bytes, void *data)
{
	expect(arena == model.arena && data == &model && bytes);
	expect(preemptible() && !host_mutexes_held);
	model.reclaim_calls++;
	if (!model.evictable || !model.nr_live)
		return 0;
	model.evictable--;
	model.interrupts++;
	return model_free(pick(model.nr_live)).usable;
}

void model_alloc_bulk(size_t size, gfp_t gfp, size_t n)
{
	bool zeroed = wants_zeroes(gfp);
	void *blocks[MAX_BULK];
	size_t got;

	n = min_t(size_t, n, MAX_BULK);
	if (!size || !n || !model_has_room(n))
		return;
	note("cpu %u: bulk %zu x %zu, gfp %#x\n", smp_processor_id(), n, size, gfp);
	model.nr_freed = 0;
	/* A call that fails frees each block that it has taken. */
	bounded(got ? n : 2 * n, gfp, got = kalloc_bulk(model.arena, size, gfp, n, blocks));
	model.nr_freed = 0;
	expect(!got || (got == n && !is_refused(size, gfp)));
	if (!got)
		count_failure();
	while (got--)
		accept((struct block){ blocks[got], size, .align = 1, .zeroed = zeroed }, 0);
}

/* @interrupts is their number before the free. One that came since may have taken the block. */
static void note_freed(struct block block, unsigned long interrupts)
{
	if (model.interrupts != interrupts)
		return;
	expect(!usable_size(block.p) || model.harm == DAMAGED);
	if (model.nr_freed < MAX_FREED)
		model.freed[model.nr_freed++] = block;
}

/* An @align of 1 stands for plain kalloc_realloc(). */
void model_realloc(unsigned int i, size_t size, size_t align, gfp_t gfp)
{
	struct block block = take_out(i);
	unsigned long before = disturbances(), interrupts = model.interrupts;
	size_t kept = min(size, block.size);
	u8 *p;

	note("cpu %u: realloc %p, %zu to %zu, align %zu, gfp %#x\n", smp_processor_id(), block.p,
	     block.size, size, align, gfp);
	model.nr_freed = 0;
	bounded(1, gfp, p = align == 1 ? kalloc_realloc(model.arena, block.p, size, gfp) :
			    kalloc_realloc_aligned(model.arena, block.p, size, align, gfp));
	model.nr_freed = 0;
	if (!size) {
		expect(p == ZERO_SIZE_PTR || model.harm == DAMAGED);
		note_freed(block, interrupts);
	} else if (p) {
		expect(!memcmp(p, block.contents, kept));
		/* A call that has used up its time leaves the old block to the worker. */
		model.unsettled |= p != block.p && !gfpflags_allow_blocking(gfp);
		block.zeroed &= wants_zeroes(gfp);
		expect(IS_ALIGNED((unsigned long)p, align));
		accept((struct block){ p, size, .zeroed = block.zeroed }, kept);
		/* A block that has slid down may have its guard and the next tag where it was. */
		if (!model_overlaps(block.p, block.usable) &&
		    (size_t)(block.p - p) > usable_size(p) + 128 + model.config.align)
			note_freed(block, interrupts);
	} else {
		expect(size > block.size || !IS_ALIGNED((unsigned long)block.p, align) ||
		       model.harm == DAMAGED);
		count_failure();
		check_contents(&block);
		insert(block);
		judge_if_undisturbed(size, align, gfp, before);
	}
}

void checked_free(void *p)
{
	note("cpu %u: free %p\n", smp_processor_id(), p);
	bounded(1, GFP_ATOMIC, kalloc_free(p));
}

struct block model_free(unsigned int i)
{
	struct block block = take_out(i);
	unsigned long interrupts = model.interrupts;

	checked_free(block.p);
	note_freed(block, interrupts);
	return block;
}

void model_free_bulk(unsigned int i, size_t n)
{
	void *pointers[MAX_BULK + 2] = { NULL, ZERO_SIZE_PTR };
	unsigned long interrupts = model.interrupts;
	struct block blocks[MAX_BULK];

	n = min3(n, (size_t)MAX_BULK, (size_t)model.nr_live - i);
	note("cpu %u: free %zu in bulk from %p\n", smp_processor_id(), n, model.live[i].p);
	for (size_t taken = 0; taken < n; taken++) {
		blocks[taken] = take_out(i);
		pointers[2 + taken] = blocks[taken].p;
	}
	bounded(n ?: 1, GFP_ATOMIC, kalloc_free_bulk(2 + n, pointers));
	while (n--)
		note_freed(blocks[n], interrupts);
}

void model_free_rcu(unsigned int i)
{
	struct rcu_object *object = (void *)model.live[i].p;
	struct block block;

	if (model.live[i].size < sizeof(*object) || model.nr_waiting == MAX_WAITING)
		return;
	block = take_out(i);
	model.waiting[model.nr_waiting++] = block;
	note("cpu %u: free %p after RCU\n", smp_processor_id(), object);
	model.unsettled = true;
	bounded(1, GFP_ATOMIC, kalloc_free_rcu(object, head));
}

/* Readers may look at a block until now, but for its head. */
void model_forget_waiting(void)
{
	const size_t head = sizeof(struct rcu_object);

	while (model.nr_waiting) {
		const struct block *block = &model.waiting[--model.nr_waiting];

		expect(!memcmp(block->p + head, block->contents + head, block->size - head));
	}
}

void model_end_grace_period(void)
{
	unsigned long interrupts = model.interrupts;
	unsigned int n = model.nr_waiting;

	rcu_barrier();
	while (n--)
		note_freed(model.waiting[n], interrupts);
}

void model_settle(void)
{
	note("settle\n");
	model.unsettled = false;
	model_end_grace_period();
	jiffies += HZ;
	host_run_all_work();
}

void model_check_contents(void)
{
	for (unsigned int i = 0; i < model.nr_live; i++)
		check_contents(&model.live[i]);
}

void model_forget_blocks(void)
{
	model_check_contents();
	model.nr_live = 0;
	model.nr_freed = 0;
	model.nr_waiting = 0;
	model.used_bytes = 0;
	model.unsettled = false;
}

/* Not while another call is under way. */
struct kalloc_stats model_check_stats(void)
{
	struct kalloc_stats stats;

	kalloc_arena_stats(model.arena, &stats);
	expect(stats.reserved_bytes == held_bytes());
	expect(stats.reserved_bytes >= model.config.reserve);
	expect(stats.reserved_bytes <= model.ceiling);
	expect(stats.limit_bytes == model.config.limit);
	model.ceiling = max_t(size_t, stats.reserved_bytes, model.config.limit);

	/* Memory may be lost after a caller's bug, but no counter may pass below zero. */
	expect(stats.used_bytes <= SIZE_MAX / 2 && stats.free_bytes <= SIZE_MAX / 2);
	expect(stats.live_blocks <= SIZE_MAX / 2);
	if (model.harm == DAMAGED)
		return stats;

	expect(stats.used_bytes + stats.cached_bytes + stats.free_bytes <= stats.reserved_bytes);
	expect(stats.live_blocks >= model.nr_live && stats.used_bytes >= model.used_bytes);
	expect(stats.failures == model.failures);
	if (model.harm)
		return stats;

	expect(stats.bad_frees == model.bad_frees);
	expect(!stats.cached_bytes || !(model.config.flags & KALLOC_NO_CACHE));
	if (model.unsettled)
		return stats;

	expect(stats.live_blocks == model.nr_live);
	expect(stats.allocs - stats.frees == model.nr_live);
	expect(stats.used_bytes == model.used_bytes);
	expect(stats.peak_used_bytes >= stats.used_bytes + stats.cached_bytes);
	expect(stats.largest_free <= stats.free_bytes);
	expect(stats.reserved_bytes ==
	       stats.used_bytes + stats.cached_bytes + stats.free_bytes + stats.overhead_bytes);
	return stats;
}
