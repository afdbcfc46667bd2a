// SPDX-License-Identifier: GPL-2.0
/*
 * The .rep reader: four header numbers, then "a ID SIZE", "r ID SIZE" or "f ID",
 * one a line. Editions of the lab disagree about the header, so its values are
 * only passed on. Ids may be sparse and huge; they are mapped to dense slots.
 *
 * This file also builds on the host, so it uses little of the kernel.
 */
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "trace.h"

#define HEADER_LINES	4
#define MAX_QUOTE	24

struct span {
	const char *pos;
	const char *end;
};

/* An entry of the id table: unused while @slot and @freed_line are both 0. */
struct id_entry {
	u64 id;
	u32 slot;
	u32 freed_line;
};

struct reader {
	struct trace *trace;
	struct trace_error *error;
	struct span rest;	/* of the file */
	struct span words;	/* what is left of the current line */
	u32 line;
	struct id_entry *ids;	/* open addressing, at most half full */
	unsigned int id_bits;
	u32 *slots;		/* a live slot's size; an empty slot's next empty one */
	u32 empty_slot;
	u64 live_bytes;
	u32 last_size;
	bool seen_size;
	char quote[MAX_QUOTE + 1];
};

#define refuse(r, ...) ({							\
	struct reader *__r = (r);						\
										\
	__r->error->line = __r->line;						\
	snprintf(__r->error->cause, sizeof(__r->error->cause), __VA_ARGS__);	\
	-EINVAL;								\
})

static size_t span_len(struct span s)
{
	return s.end - s.pos;
}

static bool span_starts(struct span s, const char *prefix)
{
	return span_len(s) >= strlen(prefix) && !memcmp(s.pos, prefix, strlen(prefix));
}

/* The start of @word, safe to print. */
static const char *quote(struct reader *r, struct span word)
{
	size_t i;

	for (i = 0; i < MAX_QUOTE && i < span_len(word); i++)
		r->quote[i] = word.pos[i] >= ' ' && word.pos[i] <= '~' ? word.pos[i] : '?';
	r->quote[i] = '\0';
	return r->quote;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Whether the line has another word. A '#' starts a comment. */
static bool more_words(struct reader *r)
{
	struct span *s = &r->words;

	while (s->pos < s->end && is_blank(*s->pos))
		s->pos++;
	return s->pos < s->end && *s->pos != '#';
}

static struct span next_word(struct reader *r)
{
	struct span *s = &r->words;
	const char *start = s->pos;

	while (s->pos < s->end && !is_blank(*s->pos) && *s->pos != '#')
		s->pos++;
	return (struct span){ start, s->pos };
}

/* Moves to the next line that has a word. LF, CRLF and CR each end a line. */
static bool next_line(struct reader *r)
{
	struct span *s = &r->rest;

	while (s->pos < s->end) {
		r->line++;
		r->words.pos = s->pos;
		while (s->pos < s->end && *s->pos != '\n' && *s->pos != '\r')
			s->pos++;
		r->words.end = s->pos;
		if (s->pos < s->end && *s->pos == '\r')
			s->pos++;
		if (s->pos < s->end && *s->pos == '\n')
			s->pos++;
		if (more_words(r))
			return true;
	}
	return false;
}

static int parse_number(struct reader *r, struct span word, const char *what, u64 max, u64 *value)
{
	const char *p;

	*value = 0;
	for (p = word.pos; p < word.end; p++) {
		unsigned int digit = *p - '0';

		if (digit > 9)
			return refuse(r, "%s '%s' is not a whole number of 0 or more",
				      what, quote(r, word));
		if (*value > ~0ULL / 10 || *value * 10 > max - digit)
			return refuse(r, "%s '%s' is above the limit of %llu",
				      what, quote(r, word), (unsigned long long)max);
		*value = *value * 10 + digit;
	}
	return 0;
}

static int end_line(struct reader *r)
{
	if (more_words(r))
		return refuse(r, "unexpected '%s' at the end of the line", quote(r, r->words));
	return 0;
}

static int parse_header(struct reader *r)
{
	u64 numbers[HEADER_LINES];
	unsigned int i;

	for (i = 0; i < HEADER_LINES; i++) {
		struct span line;

		if (!next_line(r))
			return refuse(r, "the file ends after %u of its four header numbers", i);
		line = r->words;
		if (parse_number(r, next_word(r), "header", ~0ULL, &numbers[i]) || more_words(r))
			return refuse(r, "expected header number %u of four, found '%s'",
				      i + 1, quote(r, line));
	}
	r->trace->weight = numbers[0];
	r->trace->declared_ops = numbers[2];
	return 0;
}

static struct id_entry *find_id(struct reader *r, u64 id)
{
	/* Fold twice, so that ids which are addresses or strides spread too. */
	const u64 golden = 0x61c8864680b583ebULL;
	u64 hash = id * golden;
	u32 i = ((hash ^ hash >> 32) * golden) >> (64 - r->id_bits);

	while ((r->ids[i].slot || r->ids[i].freed_line) && r->ids[i].id != id)
		i = (i + 1) & ((1U << r->id_bits) - 1);
	r->ids[i].id = id;
	return &r->ids[i];
}

static u32 take_slot(struct reader *r)
{
	u32 slot = r->empty_slot;

	if (!slot)
		return r->trace->nr_slots++;
	r->empty_slot = r->slots[slot];
	r->slots[slot] = 0;
	return slot;
}

static int parse_free(struct reader *r, struct trace_op *op, struct span id, struct id_entry *entry)
{
	if (entry->freed_line)
		return refuse(r, "double free: id %s was freed on line %u",
			      quote(r, id), entry->freed_line);
	if (!entry->slot)
		return refuse(r, "free of id %s, which was never allocated", quote(r, id));

	op->slot = entry->slot;
	op->size = r->slots[op->slot];
	r->live_bytes -= op->size;
	r->slots[op->slot] = r->empty_slot;
	r->empty_slot = op->slot;
	entry->slot = 0;
	entry->freed_line = r->line;
	return 0;
}

static int parse_request(struct reader *r, struct trace_op *op, struct id_entry *entry)
{
	u64 size = r->last_size;

	if (more_words(r)) {
		if (parse_number(r, next_word(r), "size", TRACE_MAX_SIZE, &size))
			return -EINVAL;
	} else if (!r->seen_size) {
		return refuse(r, "no size, and no earlier one to repeat");
	} else if (!r->trace->sizeless_line) {
		r->trace->sizeless_line = r->line;
	}
	r->last_size = size;
	r->seen_size = true;

	/* An alloc of a live id leaves the old block live, in a slot without an id. */
	if (op->type == TRACE_ALLOC || !entry->slot)
		entry->slot = take_slot(r);
	entry->freed_line = 0;
	op->slot = entry->slot;
	op->size = size;
	r->live_bytes = r->live_bytes - r->slots[op->slot] + size;
	r->slots[op->slot] = size;
	return 0;
}

static int parse_op(struct reader *r, struct trace_op *op)
{
	struct span word = next_word(r);
	u64 id;

	switch (span_len(word) == 1 ? *word.pos : 0) {
	case 'a':
	case 'A':
		op->type = TRACE_ALLOC;
		break;
	case 'r':
	case 'R':
		op->type = TRACE_REALLOC;
		break;
	case 'f':
	case 'F':
		op->type = TRACE_FREE;
		break;
	default:
		return refuse(r, "unknown operation '%s': expected a, r or f", quote(r, word));
	}
	op->line = r->line;

	if (!more_words(r))
		return refuse(r, "the operation has no id");
	word = next_word(r);
	if (op->type == TRACE_FREE && span_len(word) == 2 && span_starts(word, "-1")) {
		op->slot = TRACE_NULL_SLOT;
		return 0;
	}
	if (parse_number(r, word, "id", ~0ULL, &id))
		return -EINVAL;
	if (op->type == TRACE_FREE)
		return parse_free(r, op, word, find_id(r, id));
	return parse_request(r, op, find_id(r, id));
}

/* Counts the lines that are left, and sizes the tables by them. */
static int allocate_tables(struct reader *r)
{
	struct reader ahead = *r;
	u32 n = 0;

	while (next_line(&ahead))
		if (++n > TRACE_MAX_OPS)
			return refuse(&ahead, "more than %u operations", TRACE_MAX_OPS);
	if (!n)
		return refuse(&ahead, "the file ends with no operation after its header");

	while ((1U << r->id_bits) < 2 * n)
		r->id_bits++;
	r->ids = kvcalloc(1U << r->id_bits, sizeof(*r->ids), GFP_KERNEL);
	r->slots = kvcalloc(n + 1, sizeof(*r->slots), GFP_KERNEL);
	r->trace->ops = kvcalloc(n, sizeof(*r->trace->ops), GFP_KERNEL);
	if (r->ids && r->slots && r->trace->ops)
		return 0;
	snprintf(r->error->cause, sizeof(r->error->cause), "no memory for %u operations", n);
	return -ENOMEM;
}

/* A last line that was cut can look like any other mistake. */
static void suspect_cut(struct reader *r)
{
	char *cause = r->error->cause;
	size_t len = strlen(cause);

	if (!next_line(r) && r->trace->declared_ops > r->trace->nr_ops)
		snprintf(cause + len, sizeof(r->error->cause) - len, "; the file seems cut off");
}

static const struct {
	const char *start;
	const char *cause;
} other_formats[] = {
	{ "\xff\xfe", "UTF-16: save it as UTF-8 or ASCII" },
	{ "\xfe\xff", "UTF-16: save it as UTF-8 or ASCII" },
	{ "\x1f\x8b", "compressed with gzip: unpack it first" },
	{ "BZh", "compressed with bzip2: unpack it first" },
	{ "\3757zXZ", "compressed with xz: unpack it first" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd: unpack it first" },
	{ "PK\3\4", "a zip archive: unpack it first" },
};

static int parse_file(struct reader *r)
{
	struct trace *trace = r->trace;
	unsigned int i;
	int err;

	if (span_len(r->rest) > TRACE_MAX_BYTES)
		return refuse(r, "the file is larger than %u MiB", TRACE_MAX_BYTES >> 20);
	for (i = 0; i < ARRAY_SIZE(other_formats); i++)
		if (span_starts(r->rest, other_formats[i].start))
			return refuse(r, "the file is %s", other_formats[i].cause);
	if (span_starts(r->rest, "\xef\xbb\xbf"))
		r->rest.pos += 3;

	err = parse_header(r) ?: allocate_tables(r);
	while (!err && next_line(r)) {
		err = parse_op(r, &trace->ops[trace->nr_ops++]) ?: end_line(r);
		if (err)
			suspect_cut(r);
		if (r->live_bytes > trace->peak_bytes) {
			trace->peak_bytes = r->live_bytes;
			trace->peak_ops = trace->nr_ops;
		}
	}
	return err;
}

/**
 * trace_parse() - read a .rep file, in time and memory linear in its length
 * @trace: the result, for trace_release(); left empty on failure
 * @text: the file's bytes, which need no NUL
 * @len: how many there are
 * @error: filled in on failure
 *
 * Return: 0, -EINVAL for a bad file or -ENOMEM.
 */
int trace_parse(struct trace *trace, const char *text, size_t len, struct trace_error *error)
{
	struct reader r = { .trace = trace, .error = error, .rest = { text, text + len } };
	int err;

	*trace = (struct trace){ .nr_slots = TRACE_NULL_SLOT + 1 };
	*error = (struct trace_error){};
	err = parse_file(&r);
	kvfree(r.ids);
	kvfree(r.slots);
	if (err)
		trace_release(trace);
	return err;
}

/**
 * trace_release() - free a trace's memory and leave it empty
 * @trace: the trace, which may be empty already
 */
void trace_release(struct trace *trace)
{
	kvfree(trace->ops);
	*trace = (struct trace){};
}
