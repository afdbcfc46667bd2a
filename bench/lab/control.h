/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What kalloc_bench.ko and an image agree on. An image is a malloc lab allocator
 * linked with the files of this folder. Its pointers may have 4 bytes or 8, so
 * every field here has a fixed size, and all but a 64-bit heap lies below 2 GiB.
 */
#ifndef _KALLOC_LAB_CONTROL_H
#define _KALLOC_LAB_CONTROL_H

/* Nothing is mapped between these, nor where a size taken for a pointer would lead. */
#define LAB_CONTROL		0x2c000000
#define LAB_STACK		0x2e000000
#define LAB_STACK_BYTES		0x00200000
#define LAB_IMAGE		0x30000000
#define LAB_HEAP_32		0x40000000
#define LAB_HEAP_32_BYTES	0x3ff00000
/* Files for the 64-bit lab may count on its heap's address. */
#define LAB_HEAP_64		0x800000000

#define LAB_MAGIC		0x62616c6b
#define LAB_TRAPS		20	/* exception vectors that have an entry */
#define LAB_TRAP_BYTES		16	/* from one entry to the next */
#define LAB_OUTPUT_BYTES	2048

/* Offsets in struct lab_control, for entry.S. */
#define LAB_TICKS_LEFT		0
#define LAB_KERNEL_TICK		8

#ifndef __ASSEMBLER__
#include <linux/types.h>

/**
 * struct lab_header - the first bytes of an image
 * @magic: LAB_MAGIC
 * @pointer_bytes: 4 or 8
 * @end: the address after its static variables
 * @enter: a function that runs the image until it sets a status
 * @tick: its entry for the timer's interrupt
 * @traps: its entry for exception 0
 */
struct lab_header {
	__u32 magic;
	__u32 pointer_bytes;
	__u32 end;
	__u32 enter;
	__u32 tick;
	__u32 traps;
};

enum lab_call {
	LAB_INIT,
	LAB_MALLOC,
	LAB_REALLOC,
	LAB_FREE,
};

enum lab_status {
	LAB_RETURNED,
	LAB_NEEDS_HEAP,		/* map it up to the break, and enter again */
	LAB_FAILED,		/* never enter again */
};

/**
 * struct lab_control - the page at LAB_CONTROL
 * @ticks_left: timer interrupts until the call counts as hung
 * @kernel_tick: the kernel's own entry for them
 * @heap: the heap's address
 * @limit: the most bytes that it may have
 * @mapped: bytes up to which the break moves without LAB_NEEDS_HEAP
 * @brk: bytes below the break
 * @pointer: the call's argument, and then its result
 * @size: the call's size
 * @cycles: spent in the allocator so far, by the time stamp counter
 * @printed: bytes printed so far
 * @failed_at: with LAB_FAILED, the address of the instruction at fault, or 0
 * @call: an enum lab_call
 * @status: an enum lab_status
 * @failure: with LAB_FAILED, what the function did, to follow its name in a message
 * @output: a ring with the last bytes that were printed
 */
struct lab_control {
	__u64 ticks_left;
	__u64 kernel_tick;
	__u64 heap;
	__u64 limit;
	__u64 mapped;
	__u64 brk;
	__u64 pointer;
	__u64 size;
	__u64 cycles;
	__u64 printed;
	__u64 failed_at;
	__u32 call;
	__u32 status;
	char failure[256];
	char output[LAB_OUTPUT_BYTES];
};

static struct lab_control * const lab_control = (struct lab_control *)LAB_CONTROL;
#endif

#endif /* _KALLOC_LAB_CONTROL_H */
