/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Scripts: calls on a small arena, each followed by the whole heap as it must then be.
 *
 * A layout lists the blocks in order, each with its whole size, tag included:
 *
 *   a104   the live block that the script calls 'a'
 *   _104   a free block
 *   _      a free block that takes all the rest of its chunk
 *   #104   a block that is neither live nor to be used again
 *   @      a run
 *   |      the next chunk
 *
 * Three or more equal blocks in a row are written once, as in "_72x50".
 */
#ifndef _KALLOC_TEST_SCRIPT_H
#define _KALLOC_TEST_SCRIPT_H

#include "harness.h"

#define KT_TRIM		'-'

/**
 * struct kt_step - one call
 * @block: a lower-case letter; or KT_TRIM to trim the arena
 * @size: allocates the block, or resizes it if it is live; 0 frees it
 * @layout: what must follow; NULL for a step that only prepares
 * @align: for kalloc_aligned()
 */
struct kt_step {
	char block;
	size_t size;
	const char *layout;
	size_t align;
};

/**
 * struct kt_script - steps on an arena with a reserve of 64 KiB, which may grow
 * @name: the parameter's description
 * @policy: NULL for each boundary-tag policy in turn
 * @flags: the arena's
 * @setup: optional; steps that several scripts start with
 * @steps: ends with an empty one, like @setup
 */
struct kt_script {
	const char *name;
	const char *policy;
	unsigned int flags;
	const struct kt_step *setup;
	struct kt_step steps[14];
};

/* A case whose parameter is a script. */
void kt_follows_script(struct kunit *test);

#endif /* _KALLOC_TEST_SCRIPT_H */
