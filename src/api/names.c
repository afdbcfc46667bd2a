// SPDX-License-Identifier: GPL-2.0
/* The names of the policies and of the arena flags. */
#include <linux/export.h>
#include <linux/printk.h>
#include <linux/string.h>

#include "../textbook/textbook.h"
#include "arena.h"

static const struct kalloc_policy slab_policy = { "slab", &kalloc_slab_ops };

/* The default comes first. */
static const struct kalloc_policy *policy_numbered(unsigned int i)
{
	if (!i)
		return &slab_policy;
	return IS_ENABLED(CONFIG_KALLOC_TEXTBOOK) ? kalloc_textbook_policy(i - 1) : NULL;
}

/* In the order of their bits. */
static const char *const flag_names[] = {
	"no-cache", "debug", "track", "dma", "bind-node", "defer-coalesce", "footers",
	"no-split", "copy-realloc", "split-front", "eager-break", "virtual", "account",
};

static_assert(GENMASK(ARRAY_SIZE(flag_names) - 1, 0) == KALLOC_ALL_FLAGS);

const char *kalloc_policy_name(unsigned int i)
{
	return policy_numbered(i) ? policy_numbered(i)->name : NULL;
}
EXPORT_SYMBOL_GPL(kalloc_policy_name);

static const char *flag_name(unsigned int i)
{
	return i < ARRAY_SIZE(flag_names) ? flag_names[i] : NULL;
}

/* The number of the @kind whose name is the @len bytes at @name, or -EINVAL and a log line. */
static int lookup(const char *kind, const char *(*name_of)(unsigned int), const char *name,
		  int len)
{
	char known[256];
	int i, used = 0;

	for (i = 0; name_of(i); i++)
		if (!strncasecmp(name, name_of(i), len) && !name_of(i)[len])
			return i;
	for (i = 0; name_of(i); i++)
		used += scnprintf(known + used, sizeof(known) - used, " %s", name_of(i));
	pr_err("unknown %s \"%*pE\"; known:%s\n", kind, min(len, KALLOC_NAME_MAX), name, known);
	return -EINVAL;
}

/* NULL names the default. Returns NULL after logging the known names. */
const struct kalloc_policy *kalloc_policy_find(const char *name)
{
	int i = name ? lookup("policy", kalloc_policy_name, name, strlen(name)) : 0;

	return i < 0 ? NULL : policy_numbered(i);
}

int kalloc_parse_flags(const char *names, unsigned int *flags)
{
	static const char separators[] = ", \t\r\n";
	unsigned int found = 0;

	for (names += strspn(names, separators); *names; names += strspn(names, separators)) {
		int len = strcspn(names, separators);
		int bit = lookup("flag", flag_name, names, len);

		if (bit < 0)
			return bit;
		found |= BIT(bit);
		names += len;
	}
	*flags = found;
	return 0;
}
EXPORT_SYMBOL_GPL(kalloc_parse_flags);
