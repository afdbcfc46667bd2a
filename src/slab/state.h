/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Under the default policy, one byte outside a block says whether it is live. No
 * other block shares that byte, so any CPU can change it without a lock, and nothing
 * that a caller writes into the block has a say.
 *
 * A slot has its state in its run; see run.h. A heap block has it in its header:
 *
 *   +------+---+-------+-----+---------+
 *   | seal |   | state | tag | payload |
 *   +------+---+-------+-----+---------+
 *      2     1     1      4
 *
 * A heap block that starts where a frame does has state and tag in the page map.
 */
#ifndef _KALLOC_STATE_H
#define _KALLOC_STATE_H

#include "../heap/pool.h"
#include "class.h"

#define HEADER_BYTES	8

/* A live block of a class has the class's number as its state. These are the others. */
enum {
	STATE_NONE = 0,		/* There is no block, or it is free in the heap. */
	STATE_CACHED = 0x7d,	/* It is in a bin or a depot, or is a free slot. */
	STATE_SIZED,		/* It is live, and its tag tells its size. */
	STATE_PAGES,		/* It is live, and all of its whole frames are usable. */
	STATE_PENDING = 0x80,	/* Added to a live state: it has been freed, but that is put off. */
};

/* A block and the distance from it to its state, as the caches hold it. */
struct kalloc_entry {
	void *p;
	long state_at;
};

static __always_inline struct kalloc_entry make_entry(const void *p, const u8 *state)
{
	return (struct kalloc_entry){ (void *)p, state - (const u8 *)p };
}

static __always_inline u8 *entry_state(struct kalloc_entry entry)
{
	return entry.p + entry.state_at;
}

static __always_inline u8 *header_state(const void *p)
{
	return (u8 *)p - TAG_BYTES - 1;
}

/*
 * A block that starts where a frame does may or may not have a header after it, so its size
 * does not tell what state it has when it is live. This one of the frame's state bytes does.
 */
#define STATE_NOTE	1

/* The state that a cached block above the classes has when it is live. */
static __always_inline u8 sized_state(struct kalloc_entry entry)
{
	return starts_frame(entry.p) ? entry_state(entry)[STATE_NOTE] : STATE_SIZED;
}

static __always_inline u16 *header_seal(const void *p)
{
	return (u16 *)(p - HEADER_BYTES);
}

/* A class tells what the tag must be. A block of any other size has this to bear its tag out. */
static __always_inline u16 seal_of(const struct kalloc_chunk *chunk, const void *p, u32 size)
{
	return (size + (u32)(unsigned long)p + chunk->salt) * (u32)kalloc_keys.sum[0] >> 16;
}

static __always_inline u8 *run_states(struct kalloc_frame *frame, unsigned long class,
				      const void *p)
{
	return likely(has_many_slots(class)) ? frame_start(p) + class_shape(class)->states_at :
					       frame->states;
}

/* Whether a block can start at @entry->p, and if so set where its state is. */
static __always_inline bool locate_state(struct kalloc_frame *frame, unsigned long run_class,
					 struct kalloc_entry *entry)
{
	unsigned long offset = (unsigned long)entry->p % FRAME_BYTES, slot = 0;

	if (likely(run_class)) {
		if (unlikely(!class_slot(run_class, offset, &slot)))
			return false;
		if (likely(has_many_slots(run_class))) {
			entry->state_at = class_shape(run_class)->states_at + slot - offset;
			return true;
		}
	} else if (likely(offset)) {
		entry->state_at = header_state(entry->p) - (u8 *)entry->p;
		return likely(IS_ALIGNED(offset, BLOCK_ALIGN));
	}
	*entry = make_entry(entry->p, frame->states + slot);
	return true;
}

/*
 * Whether a block at @p is what its live @state says. Any byte of a caller's data
 * may look like a state, but the keyed tag beside it seldom agrees.
 */
static __always_inline bool state_holds(const struct kalloc_chunk *chunk, unsigned long run_class,
					const void *p, unsigned long state)
{
	u32 size;

	if (likely(run_class))
		return (u8)state == (u8)run_class;
	if (starts_frame(p))
		return is_class(state) || state == STATE_SIZED || state == STATE_PAGES;
	size = tag_decode(chunk, p, READ_ONCE(((u32 *)p)[-1])) & ~TAG_PREV_FREE;
	if (likely(is_class(state)))
		return size == class_size(state) + chunk->overhead;
	return state == STATE_SIZED && !(size & TAG_FLAGS) && size <= chunk->end - p &&
	       *header_seal(p) == seal_of(chunk, p, size);
}

/**
 * find_live() - the check that every pointer from a caller goes through
 * @frame: the frame at the pointer
 * @chunk: its chunk, which belongs to an arena of the default policy
 * @run_class: the frame's class
 * @entry: has the pointer, and gets where its state is
 *
 * Context: preemption off.
 * Return: the state if the pointer is a live block, else STATE_NONE.
 */
static __always_inline unsigned long find_live(struct kalloc_frame *frame,
					       const struct kalloc_chunk *chunk,
					       unsigned long run_class, struct kalloc_entry *entry)
{
	unsigned long value;

	if (!locate_state(frame, run_class, entry))
		return STATE_NONE;
	value = READ_ONCE(*entry_state(*entry));
	if (unlikely(!state_holds(chunk, run_class, entry->p, value)))
		return STATE_NONE;
	/* For a slot the two are equal, but the run's class is known many cycles sooner. */
	return run_class ?: value;
}

/* The usable size of the block at @p, which has this live @state. */
static __always_inline u32 usable_in_state(const struct kalloc_chunk *chunk, const void *p,
					   unsigned long state)
{
	if (likely(is_class(state)))
		return class_size(state);
	return tag_size(tag_read(chunk, p)) - (state == STATE_SIZED ? chunk->overhead : 0);
}

#endif /* _KALLOC_STATE_H */
