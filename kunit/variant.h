/* SPDX-License-Identifier: GPL-2.0 */
/* Policies and flags as KUnit parameters, and the promises that their nature rules out. */
#ifndef _KALLOC_TEST_VARIANT_H
#define _KALLOC_TEST_VARIANT_H

#include "harness.h"

struct kt_variant {
	const char *policy;
	const char *flags;
	unsigned int align;
};

enum kt_promise {
	KT_REUSES = BIT(0),		/* a freed block can be had again */
	KT_MERGES = BIT(1),		/* freed blocks together serve a larger request */
	KT_SPLITS = BIT(2),		/* any size up to largest_free is served */
	KT_FILLS = BIT(3),		/* blocks of one size fill 80% of an arena */
	KT_GROWS_IN_PLACE = BIT(4),	/* into free space after the block */
	KT_SHRINKS_IN_PLACE = BIT(5),
	KT_SHRINK_FREES = BIT(6),	/* what a block gives up is no longer counted as used */
};

/* Every policy as it comes; and those followed by a choice of policies with flags. */
const void *kt_policies(const void *prev, char *desc);
const void *kt_variants(const void *prev, char *desc);

/* The rest are about the running case's parameter. */
struct kalloc_config kt_config(struct kunit *test, size_t reserve, size_t limit);
struct kalloc_arena *kt_variant_arena(struct kunit *test, size_t reserve, size_t limit);
bool kt_keeps(struct kunit *test, enum kt_promise promise);
bool kt_policy_is(struct kunit *test, const char *policy);

/* The alignment of every block. */
size_t kt_align(struct kunit *test);

/* The policies that share the boundary-tag heap; NULL past the last. */
const char *kt_tag_policy(unsigned int i);

#endif /* _KALLOC_TEST_VARIANT_H */
