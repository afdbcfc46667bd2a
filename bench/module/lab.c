// SPDX-License-Identifier: GPL-2.0
/*
 * Runs a malloc lab allocator for replay.c, from an image that bench/lab describes.
 *
 * It runs in kernel mode, in an address space of its own. During a call, exceptions
 * and the timer go to the image, so a crash or a hang ends the call and not the
 * kernel. That stops mistakes, not malice: it is for a guest that is thrown away.
 */
#include <linux/ctype.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <asm/desc.h>
#include <asm/trapnr.h>

#include "../lab/control.h"
#include "replay.h"
#include "space.h"

/* A call has hung after this long, which under emulation is as many instructions. */
#define CALL_NS		(200 * NSEC_PER_MSEC)
#define CALL_NS_A_BYTE	16
/* The lab's heap is one large array, so an access a little past the break does no harm. */
#define HEAP_SLACK	SZ_64K

static struct lab {
	struct space space;
	struct lab_header header;
	struct desc_ptr kernel_idt;
	struct desc_ptr idt;
	unsigned long heap;
	u64 calls;
} lab;

static gate_desc gates[IDT_ENTRIES];

static const char * const function_names[] = {
	[LAB_INIT] = "mm_init",
	[LAB_MALLOC] = "mm_malloc",
	[LAB_REALLOC] = "mm_realloc",
	[LAB_FREE] = "mm_free",
};

/* Exceptions get the stack for double faults, since the image's own may be what has failed. */
static void make_idt(void)
{
	unsigned int vector;

	store_idt(&lab.kernel_idt);
	memcpy(gates, (void *)lab.kernel_idt.address, sizeof(gates));
	for (vector = 0; vector < LAB_TRAPS; vector++)
		if (vector != X86_TRAP_NMI && vector != X86_TRAP_MC)
			pack_gate(&gates[vector], GATE_INTERRUPT,
				  lab.header.traps + vector * LAB_TRAP_BYTES, 0,
				  IST_INDEX_DF + 1, 0);
	lab_control->kernel_tick = gate_offset(&gates[LOCAL_TIMER_VECTOR]);
	pack_gate(&gates[LOCAL_TIMER_VECTOR], GATE_INTERRUPT, lab.header.tick, 0, 0, 0);
	lab.idt = (struct desc_ptr){ .size = sizeof(gates) - 1, .address = (unsigned long)gates };
}

static int grow_heap(void)
{
	u64 from = lab_control->mapped, to = round_up(lab_control->brk + 1, HEAP_SLACK);
	int err;

	space_leave(&lab.space);
	err = space_map(&lab.space, lab.heap + from, lab.heap + to + HEAP_SLACK);
	space_enter(&lab.space);
	lab_control->mapped = to;
	return err ? reply_error(-ENOSPC, "the guest has no pages left for the heap") : 0;
}

static int reply_failure(enum lab_call call, u32 line)
{
	char *text = lab_control->failure, *c;

	text[sizeof(lab_control->failure) - 1] = '\0';
	for (c = text; *c; c++)
		if (!isascii(*c) || !isprint(*c))
			*c = '?';
	reply_field("failed_at", lab_control->failed_at);
	if (call == LAB_INIT)
		return reply_error(-EFAULT, "before the first operation: mm_init %s", text);
	return reply_error(-EFAULT, "line %u: %s %s", line, function_names[call], text);
}

static int run(enum lab_call call, u32 line, void *p, u32 size)
{
	void (*enter)(void) = (void *)(unsigned long)lab.header.enter;
	int err = 0;

	lab.calls++;
	lab_control->call = call;
	lab_control->pointer = (unsigned long)p;
	lab_control->size = size;
	lab_control->ticks_left = (CALL_NS + (u64)size * CALL_NS_A_BYTE) / TICK_NSEC;
	do {
		native_load_idt(&lab.idt);
		enter();
		native_load_idt(&lab.kernel_idt);
		if (lab_control->status == LAB_NEEDS_HEAP)
			err = grow_heap();
	} while (!err && lab_control->status == LAB_NEEDS_HEAP);
	return lab_control->status == LAB_FAILED ? reply_failure(call, line) : err;
}

static int load_image(const void *image, size_t size)
{
	const struct lab_header *header = image;
	int err;

	if (size < sizeof(*header) || header->magic != LAB_MAGIC || header->end < LAB_IMAGE + size)
		return reply_error(-ENOEXEC, "file= is not an image of an allocator");
	if (header->end >= LAB_HEAP_32)
		return reply_error(-EFBIG, "its static variables take more than %u MiB",
				   (LAB_HEAP_32 - LAB_IMAGE) / SZ_1M);
	lab.header = *header;
	err = space_create(&lab.space) ?:
	      space_map(&lab.space, LAB_CONTROL, LAB_CONTROL + sizeof(*lab_control)) ?:
	      space_map(&lab.space, LAB_STACK, LAB_STACK + LAB_STACK_BYTES) ?:
	      space_map(&lab.space, LAB_IMAGE, header->end);
	if (err)
		return err;
	space_enter(&lab.space);
	memcpy((void *)LAB_IMAGE, image, size);
	return 0;
}

/* The image is read anew for each replay, so its static variables start as they were compiled. */
static int lab_start(const struct args *args)
{
	void *image;
	ssize_t size;
	bool narrow;
	int err;

	/* Interrupts arrive on the image's stack, for which KASAN has no shadow. */
	if (IS_ENABLED(CONFIG_KASAN))
		return reply_error(-EOPNOTSUPP, "a lab allocator needs a kernel without KASAN");
	size = read_file(args->file, LAB_HEAP_32 - LAB_IMAGE, &image);
	if (size < 0)
		return size;
	err = load_image(image, size);
	kvfree(image);
	if (err)
		return err;

	narrow = lab.header.pointer_bytes == 4;
	lab.heap = narrow ? LAB_HEAP_32 : LAB_HEAP_64;
	lab_control->heap = lab.heap;
	lab_control->limit = narrow ? min_t(u64, args->limit, LAB_HEAP_32_BYTES) : args->limit;
	make_idt();
	return grow_heap() ?: run(LAB_INIT, 0, NULL, 0);
}

static int lab_call(const struct trace_op *op, void **p, u32 *usable)
{
	enum lab_call call = op->type == TRACE_ALLOC ? LAB_MALLOC :
			     op->type == TRACE_REALLOC ? LAB_REALLOC : LAB_FREE;
	int err = run(call, op->line, *p, op->size);
	u64 offset = lab_control->pointer - lab.heap;

	*p = (void *)lab_control->pointer;
	*usable = op->size;
	/* Size 0 may give NULL or a block, as it may from malloc(). */
	if (err || call == LAB_FREE || !op->size)
		return err;
	if (!*p)
		return -ENOMEM;
	if (offset > lab_control->brk || op->size > lab_control->brk - offset)
		return reply_error(-EFAULT,
				   "line %u: the block of %u bytes at %#llx is not within the heap of %llu at %#lx",
				   op->line, op->size, lab_control->pointer, lab_control->brk,
				   lab.heap);
	return 0;
}

static void lab_stats(struct kalloc_stats *stats)
{
	*stats = (struct kalloc_stats){
		.reserved_bytes = lab_control->brk,
		.peak_extent_bytes = lab_control->brk,
		.limit_bytes = lab_control->limit,
	};
}

/* An emulator is slow to change address spaces, so this leaves only when it is asked to. */
static void lab_pause(void)
{
	if (!need_resched())
		return;
	space_leave(&lab.space);
	cond_resched();
	space_enter(&lab.space);
}

static void reply_output(void)
{
	u64 end = lab_control->printed, i;

	reply_field("printed_bytes", end);
	reply("output=");
	for (i = end - min_t(u64, end, LAB_OUTPUT_BYTES); i < end; i++)
		reply("%02x", (u8)lab_control->output[i % LAB_OUTPUT_BYTES]);
	reply("\t");
}

static void lab_stop(void)
{
	if (lab.calls) {
		reply_field("calls", lab.calls);
		reply_field("cycles", lab_control->cycles);
		reply_field("heap_address", lab.heap);
		reply_output();
	}
	space_destroy(&lab.space);
	lab = (struct lab){};
}

const struct subject lab_subject = {
	.start = lab_start,
	.call = lab_call,
	.stats = lab_stats,
	.pause = lab_pause,
	.stop = lab_stop,
	.fleeting = true,
};
