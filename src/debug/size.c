// SPDX-License-Identifier: GPL-2.0
/* Sizes as people write them, in module parameters and debugfs files. */
#include <linux/kernel.h>
#include <linux/overflow.h>
#include <linux/string.h>

#include "size.h"

/* Bytes, with an optional K, M or G. Unlike memparse(), refuses junk and overflow. */
int kalloc_parse_size(const char *text, size_t *size)
{
	static const char units[] = "kmg";
	char buffer[32], *digits, *last;
	const char *unit;
	u64 value;

	if (strscpy(buffer, text, sizeof(buffer)) <= 0)
		return -EINVAL;
	digits = strim(buffer);
	last = digits + strlen(digits) - !!*digits;
	unit = strnchr(units, sizeof(units) - 1, *last | 0x20);
	if (unit)
		*last = '\0';
	if (kstrtoull(digits, 0, &value))
		return -EINVAL;
	return check_shl_overflow(value, unit ? 10 * (unit - units + 1) : 0, size) ? -ERANGE : 0;
}
