// SPDX-License-Identifier: GPL-2.0
/*
 * The "replay" and "resume" commands: play the trace and trust nothing.
 *
 * Each block must be aligned, be as large as was asked, overlap no live block and
 * keep its contents. The heap checker runs at the trace's peak and at its end. A
 * replay that is told to stop keeps its arena, for debugfs to show or change.
 *
 * With file=, the allocator is not kalloc but the malloc lab allocator in that image.
 */
#include <linux/hash.h>
#include <linux/rbtree.h>
#include <linux/sched.h>
#include <linux/string.h>

#include "peer.h"
#include "replay.h"

#define BLOCK_ALIGN	8
#define MAX_SAMPLES	2000
#define MAX_STRETCHES	6000
#define REPLAY_GFP	(GFP_KERNEL | __GFP_NOWARN)

struct block {
	struct rb_node node;	/* in replay.live, unless size is 0 */
	void *p;
	u32 size;
	u32 usable;
	u32 line;		/* where it was allocated, which also seeds its contents */
};

static struct replay {
	const struct trace *trace;
	const struct subject *subject;
	struct peer peer;
	struct block *blocks;	/* by slot; NULL when no replay is under way */
	struct rb_root live;	/* by address */
	u32 pos;
	u32 sample_every;
	u64 live_bytes;
	u64 usable_bytes;
	u64 usable_at_peak;
} replay;

static int arena_start(const struct args *args)
{
	return peer_create(&replay.peer);
}

static int arena_call(const struct trace_op *op, void **p, u32 *usable)
{
	if (op->type == TRACE_FREE) {
		kalloc_free(*p);
		return 0;
	}
	if (op->type == TRACE_ALLOC)
		*p = kalloc(replay.peer.arena, op->size, REPLAY_GFP);
	else
		*p = kalloc_realloc(replay.peer.arena, *p, op->size, REPLAY_GFP);
	if (!*p && op->size > KALLOC_MAX_SIZE)
		return reply_error(-E2BIG, "line %u: %u bytes is more than the largest block, %lu",
				   op->line, op->size, KALLOC_MAX_SIZE);
	if (!*p)
		return -ENOMEM;
	if (!op->size && *p != ZERO_SIZE_PTR)
		return reply_error(-EUCLEAN, "line %u: size 0 gave a block", op->line);
	*usable = kalloc_usable_size(*p);
	return 0;
}

static int arena_check(void)
{
	return kalloc_arena_check(replay.peer.arena);
}

static void arena_stats(struct kalloc_stats *stats)
{
	kalloc_arena_stats(replay.peer.arena, stats);
}

static void arena_pause(void)
{
	cond_resched();
}

static void arena_stop(void)
{
	u32 slot;

	/* Any other arena takes its blocks with it. */
	if (replay.peer.arena && !peer_owns_arena(&replay.peer))
		for (slot = 0; slot < replay.trace->nr_slots; slot++)
			kalloc_free(replay.blocks[slot].p);
	peer_destroy(&replay.peer);
}

static const struct subject arena_subject = {
	.start = arena_start,
	.call = arena_call,
	.check = arena_check,
	.stats = arena_stats,
	.pause = arena_pause,
	.stop = arena_stop,
};

/* Each word of a block differs from its neighbours and from other blocks' words. */
static u64 content_word(const struct block *b, u32 offset)
{
	return (((u64)b->line << 32) + offset / 8 + 1) * GOLDEN_RATIO_64;
}

static u8 content_byte(const struct block *b, u32 offset)
{
	u64 word = content_word(b, offset);

	return ((u8 *)&word)[offset % 8];
}

/* Writes the bytes from @from to @to, or with @check compares them. */
static __always_inline bool visit(const struct block *b, u32 from, u32 to, bool check)
{
	while (from < to) {
		u64 *words = b->p + from, word = content_word(b, from);
		u32 i, n = from % 8 ? 0 : (to - from) / 8;
		u8 *byte = b->p + from;

		for (i = 0; i < n; i++, word += GOLDEN_RATIO_64) {
			if (!check)
				words[i] = word;
			else if (words[i] != word)
				return false;
		}
		if (!n && !check)
			*byte = content_byte(b, from);
		else if (!n && *byte != content_byte(b, from))
			return false;
		from += n ? n * 8 : 1;
	}
	return true;
}

static int check_contents(const struct trace_op *op, const struct block *b, u32 from, u32 to)
{
	if (visit(b, from, to, true))
		return 0;
	return reply_error(-EUCLEAN, "line %u: the block from line %u has lost its contents",
			   op->line, b->line);
}

/* Blocks that overlap compare equal. */
static int compare_blocks(struct rb_node *node, const struct rb_node *other)
{
	const struct block *a = rb_entry(node, struct block, node);
	const struct block *b = rb_entry(other, struct block, node);

	if (a->p + a->usable <= b->p)
		return -1;
	return b->p + b->usable <= a->p;
}

static int add_block(const struct trace_op *op, struct block *b)
{
	struct rb_node *other;

	if (!b->size)
		return 0;
	if (!IS_ALIGNED((unsigned long)b->p, BLOCK_ALIGN))
		return reply_error(-EUCLEAN,
				   "line %u: the block is misaligned, %lu past a multiple of %u",
				   op->line, (unsigned long)b->p % BLOCK_ALIGN, BLOCK_ALIGN);
	if (b->usable < b->size)
		return reply_error(-EUCLEAN, "line %u: asked for %u bytes and got %u",
				   op->line, b->size, b->usable);
	other = rb_find_add(&b->node, &replay.live, compare_blocks);
	if (other)
		return reply_error(-EUCLEAN, "line %u: the block overlaps the one from line %u",
				   op->line, rb_entry(other, struct block, node)->line);
	replay.live_bytes += b->size;
	replay.usable_bytes += b->usable;
	return 0;
}

static void remove_block(struct block *b)
{
	if (!b->size)
		return;
	rb_erase(&b->node, &replay.live);
	replay.live_bytes -= b->size;
	replay.usable_bytes -= b->usable;
}

static int out_of_memory(const struct trace_op *op)
{
	struct kalloc_stats stats;

	replay.subject->stats(&stats);
	return reply_error(-ENOMEM,
			   "line %u: no memory for %u bytes: %llu live, %llu held, limit %llu",
			   op->line, op->size, replay.live_bytes, stats.reserved_bytes,
			   stats.limit_bytes);
}

/* Every byte is checked when it is given up, and when a realloc has moved it. */
static int play(const struct trace_op *op)
{
	struct block *b = &replay.blocks[op->slot];
	u32 kept = op->type == TRACE_FREE ? 0 : min(b->size, op->size);
	int err = check_contents(op, b, kept, b->size);
	void *p = b->p;
	u32 usable = 0;
	bool moved;

	err = err ?: replay.subject->call(op, &p, &usable);
	if (err)
		return err == -ENOMEM ? out_of_memory(op) : err;
	remove_block(b);
	if (op->type == TRACE_FREE) {
		*b = (struct block){};
		return 0;
	}

	moved = p != b->p;
	b->usable = usable;
	b->p = p;
	b->size = op->size;
	b->line = b->line ?: op->line;
	err = add_block(op, b) ?: check_contents(op, b, 0, moved ? kept : 0);
	if (!err)
		visit(b, kept, b->size, false);
	return err;
}

static int check_heap(const struct trace_op *op)
{
	if (replay.subject->check && replay.subject->check())
		return reply_error(-EUCLEAN, "line %u: the heap checker failed", op->line);
	return 0;
}

static void reply_state(const char *end)
{
	struct kalloc_stats stats;

	replay.subject->stats(&stats);
	reply_field("op", replay.pos);
	reply_field("live_bytes", replay.live_bytes);
	reply_field("reserved_bytes", stats.reserved_bytes);
	reply("peak_extent_bytes=%llu%s", stats.peak_extent_bytes, end);
}

static int play_until(u32 end)
{
	const struct trace *trace = replay.trace;

	while (replay.pos < end) {
		const struct trace_op *op = &trace->ops[replay.pos++];
		bool peak = replay.pos == trace->peak_ops;
		int err = play(op);

		if (!err && (peak || replay.pos == end))
			err = check_heap(op);
		if (err)
			return err;
		if (peak)
			replay.usable_at_peak = replay.usable_bytes;
		if (replay.sample_every && (peak || !(replay.pos % replay.sample_every)))
			reply_state("\n");
		replay.subject->pause();
	}
	return 0;
}

static void reply_totals(void)
{
	struct kalloc_stats stats;

	reply_state("\t");
	replay.subject->stats(&stats);
	reply_field("usable_at_peak_bytes", replay.usable_at_peak);
	reply_field("splits", stats.splits);
	reply_field("merges", stats.merges);
	reply_field("searches", stats.searches);
	reply_field("blocks_examined", stats.blocks_examined);
}

/*
 * Where the live blocks lie, for an allocator that has no map file: lines of a start, the
 * live bytes and the blocks. Neighbours share a line if the reply has no room for one each.
 */
static void reply_stretches(void)
{
	struct rb_node *node = rb_first(&replay.live);
	struct kalloc_stats stats;

	replay.subject->stats(&stats);
	while (node) {
		struct block *b = rb_entry(node, struct block, node);
		void *start = b->p;
		u32 blocks = 0;
		u64 bytes = 0;

		do {
			bytes += b->size;
			blocks++;
			node = rb_next(node);
			b = rb_entry_safe(node, struct block, node);
		} while (b && b->p - start <= stats.peak_extent_bytes / MAX_STRETCHES);
		reply("stretch=%lu %llu %u\n", (unsigned long)start, bytes, blocks);
	}
}

/* Checks and frees the blocks that the trace leaves live. */
static int free_leftovers(void)
{
	struct trace_op op = replay.trace->ops[replay.trace->nr_ops - 1];
	int err = 0;

	op.type = TRACE_FREE;
	for (op.slot = 0; op.slot < replay.trace->nr_slots && !err; op.slot++) {
		struct block *b = &replay.blocks[op.slot];

		err = replay.subject->fleeting ? check_contents(&op, b, 0, b->size) : play(&op);
		replay.subject->pause();
	}
	return err ?: check_heap(&op);
}

/* Ends the replay that is under way, if there is one. */
void replay_abandon(void)
{
	if (replay.subject)
		replay.subject->stop();
	kvfree(replay.blocks);
	replay = (struct replay){};
}

int resume_command(const struct args *args)
{
	u32 end;
	int err;

	if (!replay.blocks)
		return reply_error(-ENOENT, "no replay is stopped");
	end = args->stop ? replay.trace->peak_ops : replay.trace->nr_ops;
	if (args->stop && strcmp(args->stop, "peak") && kstrtou32(args->stop, 10, &end))
		err = reply_error(-EINVAL, "stop= is 'peak' or a number of operations");
	else
		err = play_until(min(end, replay.trace->nr_ops));
	if (!err && args->stop && replay.subject->fleeting)
		reply_stretches();
	if (!err)
		reply_totals();
	if (!err && args->stop && !replay.subject->fleeting)
		return 0;
	err = err ?: free_leftovers();
	replay_abandon();
	return err;
}

int replay_command(const struct args *args)
{
	int err = peer_choose(&replay.peer, args, args->trace);

	if (err)
		return err;
	if (replay.peer.kind != PEER_KALLOC || args->samples > MAX_SAMPLES)
		return reply_error(-EINVAL, "replay is for kalloc, with at most %u samples",
				   MAX_SAMPLES);
	if (*args->file && (!IS_ENABLED(CONFIG_X86) || !args->limit))
		return reply_error(-EINVAL, "file= needs limit=, and a kernel for QEMU");
	replay.subject = IS_ENABLED(CONFIG_X86) && *args->file ? &lab_subject : &arena_subject;
	replay.trace = args->trace;
	if (args->samples)
		replay.sample_every = DIV_ROUND_UP(args->trace->nr_ops, args->samples);
	replay.blocks = kvcalloc(args->trace->nr_slots, sizeof(*replay.blocks), GFP_KERNEL);
	err = replay.blocks ? replay.subject->start(args) : -ENOMEM;
	if (!err)
		return resume_command(args);
	replay_abandon();
	return err;
}
