/* SPDX-License-Identifier: GPL-2.0 */
/* Choosing which calls fail on purpose. See kalloc_arena_inject_faults(). */
#ifndef _KALLOC_FAULTS_H
#define _KALLOC_FAULTS_H

#include <linux/atomic.h>

struct kalloc_faults {
	bool on;
	atomic_t nth, every, calls;
};

static inline void faults_set(struct kalloc_faults *faults, unsigned int nth, unsigned int every)
{
	atomic_set(&faults->calls, 0);
	atomic_set(&faults->nth, nth);
	atomic_set(&faults->every, every);
	WRITE_ONCE(faults->on, nth || every);
}

/* Count a call, and say whether it is to fail. */
static inline bool faults_pick_call(struct kalloc_faults *faults)
{
	u32 call, every = atomic_read(&faults->every);

	if (!READ_ONCE(faults->on))
		return false;
	call = atomic_inc_return(&faults->calls);
	return call == atomic_read(&faults->nth) || (every && call % every == 0);
}

#endif /* _KALLOC_FAULTS_H */
