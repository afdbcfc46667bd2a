/* SPDX-License-Identifier: GPL-2.0 */
/* What an allocator defines, for one that has no mm.h beside it. */
#ifndef _KALLOC_LAB_MM_H
#define _KALLOC_LAB_MM_H

#include <stdbool.h>
#include <stdio.h>

void *mm_malloc(size_t size);
void *mm_realloc(void *p, size_t size);
void mm_free(void *p);

/* Editions disagree on mm_init, mm_calloc and mm_checkheap, so the file's own heads are used. */
#ifdef LAB_DECLARATIONS
LAB_DECLARATIONS
#endif

/* Nothing reads it. */
typedef struct {
	char *teamname;
	char *name1, *id1;
	char *name2, *id2;
} team_t;

#endif /* _KALLOC_LAB_MM_H */
