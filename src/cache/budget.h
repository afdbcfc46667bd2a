/* SPDX-License-Identifier: GPL-2.0 */
/* How much of an arena may lie in its caches. */
#ifndef _KALLOC_BUDGET_H
#define _KALLOC_BUDGET_H

#include "cache.h"

/* Any context. */
size_t kalloc_review_budget(struct kalloc_caches *caches);
void kalloc_enforce_budget(struct kalloc_caches *caches, bool may_block);

#endif /* _KALLOC_BUDGET_H */
