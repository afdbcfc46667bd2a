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

static const void *pattern_of(const struct block *block)
{
	return &patterns[block->contents];
}

/* The first block that ends after @p. */
static unsigned int position_of(const u8 *p)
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
	unsigned int i = position_of(p);

	return i < model.nr_live && (void *)model.live[i].p < p + size;
}

static void insert(struct block block)
{
	unsigned int i = position_of(block.p);

	expect(!model_overlaps(block.p, block.usable));
	expect(model.nr_live < MAX_BLOCKS);
	memmove(&model.live[i + 1], &model.live[i], (model.nr_live++ - i) * sizeof(block));
	model.live[i] = block;
	model.used_bytes += block.usable;
}

static void check_contents(const struct block *block)
{
	if (memcmp(block->p, pattern_of(block), block->size))
		host_fail("the live block at %p, of %zu bytes, has changed", block->p, block->size);
}

static struct block take_out(unsigned int i)
{
	struct block block = model.live[i];

	check_contents(&block);
	memmove(&model.live[i], &model.live[i + 1], (--model.nr_live - i) * sizeof(block));
	model.used_bytes -= block.usable;
	model.effort++;
	return block;
}

static bool wants_zeroes(gfp_t gfp)
{
	return gfp & __GFP_ZERO || host_init_on_alloc;
}

/* A block has been handed out. All but its first @kept bytes are new. */
static void accept(struct block block, size_t kept)
{
	size_t align = max_t(size_t, model.config.align, model.config.flags & KALLOC_DMA ? 64 : 8);

	block.usable = kalloc_usable_size(block.p);
	if (model.damaged)
		block.usable = block.usable ?: block.size;
	note("  -> %p, usable %zu\n", block.p, block.usable);
	expect(block.usable >= block.size && block.size <= KALLOC_MAX_SIZE);
	expect(IS_ALIGNED((unsigned long)block.p, max(align, block.align)));
	expect(align == 8 || model.damaged || IS_ALIGNED(block.usable, align));
	expect(!block.zeroed || !memchr_inv(block.p + kept, 0, block.size - kept));

	block.contents = model.effort;
	insert(block);
	memcpy(block.p, pattern_of(&block), block.size);
	model.effort += 1 + block.size / BYTES_PER_CALL;
	model.nr_freed = 0;
}

static bool is_refused(size_t size, gfp_t gfp)
{
	return size > KALLOC_MAX_SIZE || gfp & (__GFP_NOFAIL | GFP_ZONEMASK);
}

/* A call that may sleep has no excuse while the arena can add a chunk that is ample. */
static void note_failure(size_t size, gfp_t gfp, unsigned long disturbances_before)
{
	note("  -> failed\n");
	model.failures++;
	model.effort++;
	if (gfpflags_allow_blocking(gfp) && !is_refused(size, gfp) && promises_hold() &&
	    disturbances() == disturbances_before && size <= SZ_1M && model.config.align <= SZ_64K)
		expect(host_pages_held * PAGE_SIZE + SZ_4M > model.config.limit);
}

static bool has_room(size_t n)
{
	return model.nr_live + n + HEADROOM < MAX_BLOCKS;
}

/* An @align of 1 stands for plain kalloc(). False if the call fails. */
bool model_alloc(size_t size, size_t align, gfp_t gfp)
{
	unsigned long before = disturbances();
	void *p;

	if (!has_room(1))
		return true;
	note("cpu %u: alloc %zu, align %zu, gfp %#x\n", smp_processor_id(), size, align, gfp);
	p = align == 1 ? kalloc(model.arena, size, gfp) :
			 kalloc_aligned(model.arena, size, align, gfp);
	if (!size) {
		expect(p == ZERO_SIZE_PTR);
	} else if (p) {
		expect(!is_refused(size, gfp));
		accept((struct block){ p, size, .align = align, .zeroed = wants_zeroes(gfp) }, 0);
	} else {
		note_failure(max(size, size + align), gfp, before);
	}
	return p;
}

void model_alloc_bulk(size_t size, gfp_t gfp, size_t n)
{
	bool zeroed = wants_zeroes(gfp);
	void *blocks[MAX_BULK];
	size_t got;

	n = min_t(size_t, n, MAX_BULK);
	if (!size || !n || !has_room(n))
		return;
	note("cpu %u: bulk %zu x %zu, gfp %#x\n", smp_processor_id(), n, size, gfp);
	got = kalloc_bulk(model.arena, size, gfp, n, blocks);
	expect(!got || (got == n && !is_refused(size, gfp)));
	model.failures += !got;
	while (got--)
		accept((struct block){ blocks[got], size, .align = 1, .zeroed = zeroed }, 0);
}

void model_realloc(unsigned int i, size_t size, gfp_t gfp)
{
	struct block block = take_out(i);
	size_t kept = min(size, block.size);
	unsigned long before = disturbances();
	u8 *p;

	note("cpu %u: realloc %p, %zu to %zu, gfp %#x\n", smp_processor_id(), block.p, block.size,
	     size, gfp);
	p = kalloc_realloc(model.arena, block.p, size, gfp);
	if (!size) {
		expect(p == ZERO_SIZE_PTR || model.damaged);
	} else if (p) {
		expect(!memcmp(p, pattern_of(&block), kept));
		block.zeroed &= wants_zeroes(gfp);
		accept((struct block){ p, size, .zeroed = block.zeroed }, kept);
	} else {
		expect(size > block.size || model.damaged);
		note_failure(size, gfp, before);
		check_contents(&block);
		insert(block);
	}
}

struct block model_free(unsigned int i)
{
	struct block block = take_out(i);
	unsigned long before = model.interrupts;

	note("cpu %u: free %p, %zu\n", smp_processor_id(), block.p, block.size);
	kalloc_free(block.p);
	if (model.nr_freed < MAX_FREED && model.interrupts == before)
		model.freed[model.nr_freed++] = block;
	return block;
}

void model_free_bulk(unsigned int i, size_t n)
{
	void *blocks[MAX_BULK + 2] = { NULL, ZERO_SIZE_PTR };

	n = min3(n, (size_t)MAX_BULK, (size_t)model.nr_live - i);
	note("cpu %u: free %zu in bulk from %p\n", smp_processor_id(), n, model.live[i].p);
	for (size_t taken = 0; taken < n; taken++)
		blocks[2 + taken] = take_out(i).p;
	kalloc_free_bulk(2 + n, blocks);
}

void model_free_rcu(unsigned int i)
{
	struct {
		struct kalloc_rcu_head head;
	} *object;

	if (model.live[i].size < sizeof(*object))
		return;
	object = (void *)take_out(i).p;
	note("cpu %u: free %p after RCU\n", smp_processor_id(), object);
	model.unsettled = true;
	kalloc_free_rcu(object, head);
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
	model.used_bytes = 0;
	model.unsettled = false;
}

/* Not while another call is under way. */
struct kalloc_stats model_check_stats(void)
{
	struct kalloc_stats stats;

	kalloc_arena_stats(model.arena, &stats);
	expect(stats.reserved_bytes == host_pages_held * PAGE_SIZE);
	expect(stats.reserved_bytes >= model.config.reserve);
	expect(stats.reserved_bytes <= model.ceiling);
	expect(stats.limit_bytes == model.config.limit);
	model.ceiling = max_t(size_t, stats.reserved_bytes, model.config.limit);
	if (model.damaged)
		return stats;

	expect(stats.failures == model.failures);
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
