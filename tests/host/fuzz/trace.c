// SPDX-License-Identifier: GPL-2.0
/* The fuzz target for the trace reader: what it accepts can be played, and it says why not. */
#include "../../../bench/module/trace.h"
#include "model.h"

static void expect_playable(const struct trace *trace)
{
	struct {
		bool live;
		u32 size;
	} *slots = calloc(trace->nr_slots, sizeof(*slots)), *slot;
	u64 bytes = 0, peak = 0;
	u32 line = 0, peak_ops = 0;

	expect(trace->nr_ops && trace->nr_slots <= trace->nr_ops + 1);
	for (const struct trace_op *op = trace->ops; op < trace->ops + trace->nr_ops; op++) {
		expect(op->slot < trace->nr_slots && op->line > line);
		line = op->line;
		slot = &slots[op->slot];
		if (op->slot == TRACE_NULL_SLOT)
			expect(op->type == TRACE_FREE && !op->size);
		else if (op->type == TRACE_FREE)
			expect(slot->live && op->size == slot->size);
		else
			expect(op->type == TRACE_REALLOC || !slot->live);
		bytes -= slot->size;
		slot->live = op->type != TRACE_FREE;
		slot->size = slot->live ? op->size : 0;
		bytes += slot->size;
		if (bytes > peak) {
			peak = bytes;
			peak_ops = op - trace->ops + 1;
		}
	}
	expect(trace->peak_bytes == peak && trace->peak_ops == peak_ops);
	free(slots);
}

/* The same file as another editor would save it. */
static void expect_same_with_crlf(const u8 *data, size_t len, const struct trace *trace)
{
	char *text = malloc(2 * len), *end = text;
	struct trace_error error;
	struct trace other;

	for (size_t i = 0; i < len; i++) {
		if (data[i] == '\n' && (!i || data[i - 1] != '\r'))
			*end++ = '\r';
		*end++ = data[i] == ' ' ? '\t' : toupper(data[i]);
	}
	expect(!trace_parse(&other, text, end - text, &error) && other.nr_ops == trace->nr_ops);
	expect(!memcmp(other.ops, trace->ops, trace->nr_ops * sizeof(*trace->ops)));
	trace_release(&other);
	free(text);
}

static int try_text(const u8 *data, size_t len)
{
	struct trace_error error;
	struct trace trace;
	int err;

	host_faults = (struct host_faults){ .kmalloc = len % 32 == 31 ? BIT(len % 3) : 0 };
	err = trace_parse(&trace, (const char *)data, len, &error);
	if (err) {
		expect(err == (host_faults.injected ? -ENOMEM : -EINVAL));
		expect(!trace.ops && *error.cause && error.line <= len);
		for (const char *c = error.cause; *c; c++)
			expect(isprint(*c));
	} else {
		expect_playable(&trace);
		expect_same_with_crlf(data, len, &trace);
		trace_release(&trace);
	}
	expect(!host_objects_held);
	return err;
}

/* Random bytes seldom get far, so each pair of them also stands for a line of a good file. */
static void try_as_lines(const u8 *data, size_t len)
{
	bool live[16] = {};
	size_t size;
	char *text;
	FILE *file = open_memstream(&text, &size);

	fputs("0\n0\n0\n0\nf -1\n", file);
	for (size_t i = 0; i + 1 < len; i += 2) {
		unsigned int id = data[i] % ARRAY_SIZE(live);
		char op = "arff"[data[i] >> 6];

		if (op != 'f')
			fprintf(file, "%c %llu %u\n", op, host_mix(id), data[i + 1]);
		else if (live[id])
			fprintf(file, "f %llu\n", host_mix(id));
		live[id] = op != 'f';
	}
	fclose(file);
	expect(try_text((u8 *)text, size) != -EINVAL);
	free(text);
}

int fuzz_one(const u8 *data, size_t len)
{
	try_text(data, len);
	try_as_lines(data, len);
	return 0;
}
