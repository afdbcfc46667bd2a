// SPDX-License-Identifier: GPL-2.0
/* Keeping a quarter of an arena clear of cached blocks. */
#include "../tuning.h"
#include "region.h"

/* One call claims no more than a loan can touch. A large block gets its regions bit by bit. */
#define MAX_CLAIMS	(LOAN_MAX / REGION_BYTES + 1)

static unsigned int region_of(const struct kalloc_chunk *chunk, const void *p)
{
	return (size_t)(p - chunk->base) / REGION_BYTES;
}

static int regions_to_keep(const struct kalloc_chunks *chunks)
{
	size_t held = READ_ONCE(chunks->held);

	if (held >= CLEAN_FROM)
		return DIV_ROUND_UP(held, CLEAN_SHARE * REGION_BYTES);
	/* An arena that may yet grow that large starts to save up. */
	return READ_ONCE(chunks->limit) >= CLEAN_FROM ? held / (CLEAN_SHARE * REGION_BYTES) : 0;
}

bool kalloc_regions_left(const struct kalloc_chunks *chunks)
{
	return atomic_read(&chunks->nr_clean) > regions_to_keep(chunks);
}

/* Whether cached blocks may lie from @start to @end, which may be past the chunk's end. */
bool kalloc_regions_claim(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			  const void *start, const void *end)
{
	unsigned int last = region_of(chunk, min_t(const void *, end, chunk_limit(chunk)) - 1);
	unsigned int i = region_of(chunk, start), claims = 0;

	for_each_set_bit_from(i, chunk->clean, NR_REGIONS) {
		if (i > last)
			break;
		if (!kalloc_regions_left(chunks) || claims++ == MAX_CLAIMS)
			return false;
		if (atomic_dec_return(&chunks->nr_clean) < regions_to_keep(chunks) ||
		    !test_and_clear_bit(i, chunk->clean))
			atomic_inc(&chunks->nr_clean);
		if (test_bit(i, chunk->clean))
			return false;
	}
	return true;
}

/* A region with a hole or a loan in it may serve no large block, so it does not count as clean. */
void kalloc_regions_spoil(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			  const void *start, const void *end)
{
	unsigned int i;

	for (i = region_of(chunk, start); i <= region_of(chunk, end - 1); i++)
		if (test_and_clear_bit(i, chunk->clean))
			atomic_dec(&chunks->nr_clean);
}

/*
 * No block is cached in the piece from @start to @end. Its whole regions are clean
 * again, but for those with a frame that is lent to a heap after @last_owner.
 */
void kalloc_regions_reset(struct kalloc_chunks *chunks, struct kalloc_chunk *chunk,
			  const void *start, const void *end, u8 last_owner)
{
	unsigned int i, offset;

	for (i = region_of(chunk, start + REGION_BYTES - 1); i < region_of(chunk, end); i++) {
		bool lent = false;

		for (offset = 0; offset < REGION_BYTES; offset += FRAME_BYTES)
			lent |= chunk_owner(chunk, chunk->base + i * REGION_BYTES + offset) >
				last_owner;
		if (!lent && !test_and_set_bit(i, chunk->clean))
			atomic_inc(&chunks->nr_clean);
	}
}
