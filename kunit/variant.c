// SPDX-License-Identifier: GPL-2.0
#include <linux/cache.h>

#include "../src/api/arena.h"
#include "variant.h"

/* What a policy or a flag cannot promise. Every other variant keeps every promise. */
static const struct {
	const char *policy;
	unsigned int flags;
	unsigned int promises;
} exemptions[] = {
	{ "bump", 0, KT_REUSES | KT_MERGES | KT_SHRINK_FREES },
	{ "simple-segregated", 0,
	  KT_MERGES | KT_SPLITS | KT_FILLS | KT_GROWS_IN_PLACE | KT_SHRINK_FREES },
	{ "buddy", 0, KT_FILLS | KT_GROWS_IN_PLACE | KT_SHRINK_FREES },
	{ NULL, KALLOC_NO_SPLIT, KT_FILLS | KT_SHRINK_FREES },
	{ NULL, KALLOC_COPY_REALLOC, KT_GROWS_IN_PLACE | KT_SHRINKS_IN_PLACE },
	{ NULL, KALLOC_DEBUG | KALLOC_TRACK | KALLOC_DMA, KT_FILLS },
};

/* The model suite runs every policy with every flag. These are the pairs that share no code. */
static const struct kt_variant flagged[] = {
	{ "slab", "no-cache" },
	{ "slab", "debug" },
	{ "slab", "track" },
	{ "slab", "dma" },
	{ "slab", "bind-node,copy-realloc" },
	{ "slab", "", 16 },
	{ "segregated", "defer-coalesce" },
	{ "explicit-address", "footers" },
	{ "explicit-lifo", "no-split" },
	{ "implicit-first", "footers,copy-realloc,split-front,eager-break" },
	{ "implicit-next", "debug,track", 32 },
	{ "bump", "track,dma" },
	{ "simple-segregated", "debug,dma" },
	{ "buddy", "track,dma" },
};

static const struct kt_variant *describe(const struct kt_variant *variant, char *desc)
{
	int len = scnprintf(desc, KUNIT_PARAM_DESC_SIZE, "%s%s%s", variant->policy,
			    *variant->flags ? " " : "", variant->flags);

	if (variant->align)
		scnprintf(desc + len, KUNIT_PARAM_DESC_SIZE - len, " align=%u", variant->align);
	return variant;
}

/* From the module's own list, so that a new policy is tested as soon as it has a name. */
static struct kt_variant plain = { .flags = "" };

const void *kt_policies(const void *prev, char *desc)
{
	static unsigned int i;

	i = prev ? i + 1 : 0;
	plain.policy = kalloc_policy_name(i);
	return plain.policy ? describe(&plain, desc) : NULL;
}

const void *kt_variants(const void *prev, char *desc)
{
	const struct kt_variant *variant = prev;

	if (!variant || variant == &plain)
		return kt_policies(prev, desc) ?: describe(flagged, desc);
	return ++variant < flagged + ARRAY_SIZE(flagged) ? describe(variant, desc) : NULL;
}

struct kalloc_config kt_config(struct kunit *test, size_t reserve, size_t limit)
{
	const struct kt_variant *variant = test->param_value;
	struct kalloc_config config = {
		.reserve = reserve,
		.limit = limit,
		.policy = variant->policy,
		.align = variant->align,
	};

	KUNIT_ASSERT_EQ(test, kalloc_parse_flags(variant->flags, &config.flags), 0);
	return config;
}

struct kalloc_arena *kt_variant_arena(struct kunit *test, size_t reserve, size_t limit)
{
	struct kalloc_config config = kt_config(test, reserve, limit);

	return kt_checked_arena(test, &config);
}

bool kt_policy_is(struct kunit *test, const char *policy)
{
	return !strcmp(kt_config(test, 0, 0).policy, policy);
}

bool kt_keeps(struct kunit *test, enum kt_promise promise)
{
	struct kalloc_config config = kt_config(test, 0, 0);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(exemptions); i++)
		if (exemptions[i].promises & promise &&
		    (exemptions[i].policy ? kt_policy_is(test, exemptions[i].policy) :
					    config.flags & exemptions[i].flags))
			return false;
	/* Padding to a larger alignment is what the user asked for. */
	return promise != KT_FILLS || !config.align;
}

size_t kt_align(struct kunit *test)
{
	struct kalloc_config config = kt_config(test, 0, 0);

	return config.flags & KALLOC_DMA ? cache_line_size() : config.align ?: 8;
}

const char *kt_tag_policy(unsigned int i)
{
	const char *name;
	unsigned int n;

	for (n = 0; (name = kalloc_policy_name(n)); n++)
		if (kalloc_policy_find(name)->fit && !i--)
			break;
	return name;
}
