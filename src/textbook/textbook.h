/* SPDX-License-Identifier: GPL-2.0 */
/* What the rest of kalloc knows of the textbook's policies, which can be configured out. */
#ifndef _KALLOC_TEXTBOOK_H
#define _KALLOC_TEXTBOOK_H

#include "../heap/pool.h"

/* NULL past the last. */
const struct kalloc_policy *kalloc_textbook_policy(unsigned int i);

/* Both policies have a fit. This needs the pool's mutex. */
void kalloc_switch_fit(struct kalloc_pool *pool, const struct kalloc_policy *to);

#endif /* _KALLOC_TEXTBOOK_H */
