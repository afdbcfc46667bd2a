// SPDX-License-Identifier: GPL-2.0
/* Making memory a chunk, numbering its bytes, and cutting pages out of it again. */
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "region.h"
#include "sanitizer.h"
#include "table.h"

#define ROW_BYTES	(REF_UNIT << ROW_SHIFT)

static struct kalloc_table no_table;

static size_t chunk_bytes(size_t size)
{
	return sizeof(struct kalloc_chunk) + (size >> FRAME_SHIFT);
}

/* Returns a chunk that is in the page map but in no arena, or an ERR_PTR. */
struct kalloc_chunk *kalloc_chunk_create(const struct kalloc_span *span, gfp_t gfp)
{
	struct kalloc_chunk *chunk = kzalloc(chunk_bytes(span->size), gfp);
	int err;

	if (!chunk)
		return ERR_PTR(-ENOMEM);
	chunk->base = span->base;
	chunk->size = span->size;
	chunk->held = span->size;
	chunk->bus = span->bus;
	chunk->salt = get_random_u32();
	err = kalloc_pagemap_add(chunk, span->base, span->size, gfp);
	if (err) {
		kfree_rcu(chunk, rcu);
		return ERR_PTR(err);
	}
	sanitizer_empty(span->base, span->size);
	return chunk;
}

static void forget(void *start, void *end)
{
	kalloc_pagemap_remove(start, end - start);
	sanitizer_open(start, end - start);
}

/* Undo kalloc_chunk_create(). */
void kalloc_chunk_discard(struct kalloc_chunk *chunk)
{
	forget(chunk->base, chunk_limit(chunk));
	kfree_rcu(chunk, rcu);
}

/* A frame on its way between two heaps has no owner either, so ask the page map. */
bool kalloc_chunk_holds(const struct kalloc_chunk *chunk, const void *p)
{
	bool held;

	if (p < chunk->base || p >= chunk_limit(chunk))
		return false;
	rcu_read_lock();
	held = READ_ONCE(kalloc_frame_of(p)->chunk) == chunk;
	rcu_read_unlock();
	return held;
}

/* Find the first piece at or after *@end. */
bool kalloc_chunk_next_piece(const struct kalloc_chunk *chunk, void **start, void **end)
{
	void *p = *end;

	if (chunk->held == chunk->size) {
		*start = p;
		*end = chunk_limit(chunk);
		return p < *end;
	}
	while (p < chunk_limit(chunk) && !kalloc_chunk_holds(chunk, p))
		p += FRAME_BYTES;
	*start = p;
	while (kalloc_chunk_holds(chunk, p))
		p += FRAME_BYTES;
	*end = p;
	return *start < p;
}

static struct kalloc_table *table_of(const struct kalloc_chunks *chunks)
{
	return rcu_dereference_raw(chunks->table);
}

void kalloc_chunks_init(struct kalloc_chunks *chunks, size_t limit)
{
	RCU_INIT_POINTER(chunks->table, &no_table);
	chunks->limit = limit;
	/* Row 0 has ref 0, so it gets no chunk. */
	chunks->first_gap = 1;
}

static void free_table(struct kalloc_table *table)
{
	if (table != &no_table)
		kvfree_rcu(table, rcu);
}

void kalloc_chunks_exit(struct kalloc_chunks *chunks)
{
	free_table(table_of(chunks));
}

struct kalloc_table *kalloc_table_create(u32 nr_rows, gfp_t gfp)
{
	struct kalloc_table *table =
		table_alloc(struct_size(table, row, nr_rows), gfp | __GFP_ZERO);

	if (table)
		table->nr_rows = nr_rows;
	return table;
}

static u32 rows_of(const struct kalloc_chunk *chunk)
{
	return DIV_ROUND_UP(chunk->size, ROW_BYTES);
}

/* The lowest row where @chunk would fit if the table were endless. */
static u32 find_gap(const struct kalloc_chunks *chunks, const struct kalloc_chunk *chunk)
{
	const struct kalloc_table *table = table_of(chunks);
	u32 gap = chunks->first_gap, i;

	for (i = gap; i < table->nr_rows && i - gap < rows_of(chunk); i++)
		if (table->row[i])
			gap = i + 1;
	return gap;
}

/* Whether the arena has a frame in the leaf of @p, going from there in steps of @step. */
static bool has_a_frame(const struct kalloc_chunks *chunks, const void *p, int step)
{
	unsigned int i = ((unsigned long)p >> FRAME_SHIFT) % LEAF_FRAMES;
	const struct kalloc_frame *frames;
	bool found = false;

	rcu_read_lock();
	frames = kalloc_frame_of(p) - i;
	for (i += step; i < LEAF_FRAMES && !found; i += step) {
		const struct kalloc_chunk *chunk = READ_ONCE(frames[i].chunk);

		found = chunk && READ_ONCE(chunk->among) == chunks;
	}
	rcu_read_unlock();
	return found;
}

/* The leaves of the page map that the arena needs only for the bytes from @start to @end. */
static size_t leaves_of(const struct kalloc_chunks *chunks, const void *start, const void *end)
{
	size_t leaves = leaf_key(end - 1) - leaf_key(start) + 1;

	leaves -= has_a_frame(chunks, start, -1);
	return leaves - (leaves && has_a_frame(chunks, end - 1, 1));
}

/**
 * kalloc_chunks_find_refs() - see that the table has rows for a new chunk
 * @chunks: the arena's
 * @chunk: from kalloc_chunk_create()
 * @spare: a larger table, or NULL; set to NULL if it is used
 *
 * Return: 0, -ERANGE if no such range of refs is left, or the rows that @spare must have.
 */
long kalloc_chunks_find_refs(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			     struct kalloc_table **spare)
{
	u32 end = find_gap(chunks, chunk) + rows_of(chunk);
	struct kalloc_table *old = table_of(chunks);

	if (end > MAX_ROWS)
		return -ERANGE;
	if (end <= old->nr_rows)
		return 0;
	if (!*spare || end > (*spare)->nr_rows)
		return min_t(u32, end + end / 4, MAX_ROWS);
	memcpy((*spare)->row, old->row, old->nr_rows * sizeof(*old->row));
	rcu_assign_pointer(chunks->table, *spare);
	*spare = NULL;
	free_table(old);
	return 0;
}

/* Give a chunk the refs that have been found for it, and count it. */
void kalloc_chunks_add(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk)
{
	u32 gap = find_gap(chunks, chunk), i;

	chunk->origin = (unsigned long)chunk->base - ((unsigned long)gap << ROW_SHIFT) * REF_UNIT;
	chunk->stop = (gap << ROW_SHIFT) + chunk->size / REF_UNIT;
	smp_wmb(); /* Pairs with the loads that depend on the row in chunks_find(). */
	for (i = 0; i < rows_of(chunk); i++)
		WRITE_ONCE(table_of(chunks)->row[gap + i], chunk);
	if (chunks->first_gap == gap)
		chunks->first_gap += rows_of(chunk);

	WRITE_ONCE(chunks->held, chunks->held + chunk->size);
	chunks->nr_pieces++;
	WRITE_ONCE(chunk->among, chunks);
	chunks->nr_leaves += leaves_of(chunks, chunk->base, chunk_limit(chunk));
	chunks->bytes += chunk_bytes(chunk->size);
	kalloc_regions_reset(chunks, chunk, chunk->base, chunk_limit(chunk), U8_MAX);
}

static void vacate_row(struct kalloc_chunks *chunks, u32 row)
{
	WRITE_ONCE(table_of(chunks)->row[row], NULL);
	chunks->first_gap = min(chunks->first_gap, row);
}

/* Give up the rows that a new hole has emptied. The first stays, for kalloc_chunks_next(). */
static void vacate_hole(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk, void *start,
			void *end)
{
	void *row = chunk->base + max_t(size_t, round_down(start - chunk->base, ROW_BYTES),
					ROW_BYTES);
	void *p;

	for (; row < end; row += ROW_BYTES) {
		for (p = row; p < row + ROW_BYTES; p += FRAME_BYTES)
			if ((p < start || p >= end) && kalloc_chunk_holds(chunk, p))
				break;
		if (p == row + ROW_BYTES)
			vacate_row(chunks, chunk_ref(chunk, row) >> ROW_SHIFT);
	}
}

/* Make a hole of pages that no heap owns any more. The caller gives them back. */
void kalloc_chunks_cut(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk, void *start,
		       void *end)
{
	bool before = kalloc_chunk_holds(chunk, start - 1), after = kalloc_chunk_holds(chunk, end);

	kalloc_regions_spoil(chunks, chunk, start, end);
	chunks->nr_pieces += before + after - 1;
	chunks->nr_leaves -= leaves_of(chunks, start, end);
	WRITE_ONCE(chunks->held, chunks->held - (end - start));
	chunk->held -= end - start;
	vacate_hole(chunks, chunk, start, end);
	forget(start, end);
}

/* Free a chunk that is all hole. */
void kalloc_chunks_remove(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk)
{
	vacate_row(chunks, chunk_first_ref(chunk) >> ROW_SHIFT);
	chunks->bytes -= chunk_bytes(chunk->size);
	kfree_rcu(chunk, rcu);
}

/* The first chunk that starts at or after @ref, or NULL. */
struct kalloc_chunk *kalloc_chunks_next(const struct kalloc_chunks *chunks, u32 ref)
{
	const struct kalloc_table *table = table_of(chunks);
	u32 i;

	for (i = ref >> ROW_SHIFT; i < table->nr_rows; i++) {
		struct kalloc_chunk *chunk = READ_ONCE(table->row[i]);

		if (chunk && chunk_first_ref(chunk) == i << ROW_SHIFT && i << ROW_SHIFT >= ref)
			return chunk;
	}
	return NULL;
}

/* The caller is an RCU reader. Without the mutex this is an estimate. */
size_t kalloc_chunks_metadata(const struct kalloc_chunks *chunks)
{
	return table_of(chunks)->nr_rows * sizeof(struct kalloc_chunk *) +
	       data_race(chunks->bytes + kalloc_pagemap_bytes(chunks->nr_leaves)); /* see above */
}
