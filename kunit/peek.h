/* SPDX-License-Identifier: GPL-2.0 */
/* Reading and overwriting an arena's pages where KASAN would object. */
#ifndef _KALLOC_TEST_PEEK_H
#define _KALLOC_TEST_PEEK_H

#include <linux/types.h>

/* Without a call into KASAN for each word, as memcmp() and memchr_inv() make. */
bool kt_same(const void *a, const void *b, size_t size);
bool kt_all(const void *p, size_t size, u8 byte);

/* What a stray store does. Flipping always changes the byte, and a second flip undoes it. */
void kt_scribble(void *p, size_t size, u8 byte);
void kt_overwrite_tag(void *p, u8 byte);
void kt_flip(void *p);
void kt_copy(void *to, const void *from, size_t size);

/* Tags that decode well, as only a bug in the allocator would write. See src/heap/tag.h. */
u32 kt_tag(void *p);
void kt_forge_tag(void *p, u32 tag);

/* Whether the block at @p is a slot of a run, and so has no tag. */
bool kt_is_slot(const void *p);

/* Whether generic KASAN would let the byte at @p be touched. */
bool kt_accessible(const void *p);

#endif /* _KALLOC_TEST_PEEK_H */
