/* SPDX-License-Identifier: GPL-2.0 */
/* The work that calls which cannot sleep leave to a task. */
#ifndef _KALLOC_WORKER_H
#define _KALLOC_WORKER_H

#include "alloc.h"

void kalloc_worker_init(struct kalloc_arena *arena);
void kalloc_worker_exit(struct kalloc_arena *arena);

/* Any context. */
void kalloc_ask_for_room(const struct kalloc_request *req, size_t need, bool refused);
void kalloc_plan_ahead(struct kalloc_request *req, void *p);

#endif /* _KALLOC_WORKER_H */
