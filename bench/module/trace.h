/* SPDX-License-Identifier: GPL-2.0 */
/* Allocation traces, and the reader for the malloc lab's .rep files. */
#ifndef _KALLOC_BENCH_TRACE_H
#define _KALLOC_BENCH_TRACE_H

#include <linux/types.h>

#define TRACE_MAX_BYTES	(256U << 20)	/* of a file */
#define TRACE_MAX_OPS	10000000U
#define TRACE_MAX_SIZE	0xffffffffU	/* of a block */

/* No block is ever put in this slot, so freeing it frees NULL. */
#define TRACE_NULL_SLOT	0

enum trace_op_type {
	TRACE_ALLOC,
	TRACE_REALLOC,
	TRACE_FREE,
};

/**
 * struct trace_op - one call
 * @type: an enum trace_op_type
 * @slot: where the player keeps the block's address. A slot is empty at first
 *	and after a free. An alloc always finds it empty; a realloc may.
 * @size: bytes asked for; for a free, the bytes that the block was last given
 * @line: where the file has this call, counted from 1
 */
struct trace_op {
	u32 type;
	u32 slot;
	u32 size;
	u32 line;
};

/**
 * struct trace - a sequence of calls; blocks may still be live at its end
 * @ops: the calls
 * @nr_ops: how many there are
 * @nr_slots: every slot is below this
 * @peak_bytes: the most requested bytes that are live at once
 * @peak_ops: calls up to and including the first that reaches @peak_bytes
 * @sizeless_line: the first line that left its size out, or 0
 * @weight: the header's first number, which in later editions of the lab is a weight
 * @declared_ops: the header's count of calls, which may be wrong
 */
struct trace {
	struct trace_op *ops;
	u32 nr_ops;
	u32 nr_slots;
	u64 peak_bytes;
	u32 peak_ops;
	u32 sizeless_line;
	u64 weight;
	u64 declared_ops;
};

/**
 * struct trace_error - why a file was refused
 * @line: counted from 1; 0 if no one line is at fault
 * @cause: printable ASCII
 */
struct trace_error {
	u32 line;
	char cause[128];
};

int trace_parse(struct trace *trace, const char *text, size_t len, struct trace_error *error);
void trace_release(struct trace *trace);

#endif /* _KALLOC_BENCH_TRACE_H */
