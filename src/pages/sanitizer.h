/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What KASAN is told. Under generic KASAN all of a chunk is
 * poisoned except the bytes that callers asked for; the files that touch tags
 * and links are built without instrumentation.
 */
#ifndef _KALLOC_SANITIZER_H
#define _KALLOC_SANITIZER_H

#include <linux/kernel.h>
#include <linux/mm.h>

/* Bytes between run slots, which have no tag to catch an overflow. */
#define SLOT_GAP	(IS_ENABLED(CONFIG_KASAN_GENERIC) ? 8 : 0)

/* From mm/kasan/kasan.h; the values choose the wording of a report. */
#define SHADOW_GRANULE		8
#define SHADOW_FREED		0xfb
#define SHADOW_RED_ZONE		0xfc
void kasan_poison(const void *addr, size_t size, u8 value, bool init);

/* Without CONFIG_KASAN_VMALLOC, all mapped memory shares one shadow page, which is read-only. */
static __always_inline bool has_shadow(const void *p)
{
#if defined(CONFIG_KASAN_GENERIC) && !defined(CONFIG_KASAN_VMALLOC)
	return !is_vmalloc_addr(p);
#else
	return IS_ENABLED(CONFIG_KASAN_GENERIC);
#endif
}

static inline void shadow_set(const void *p, size_t size, u8 value)
{
	if (has_shadow(p))
		kasan_poison(p, ALIGN(size, SHADOW_GRANULE), value, false);
}

/* The allocator is about to copy or fill a whole block. */
static inline void sanitizer_open(const void *p, size_t usable)
{
	shadow_set(p, usable, 0);
}

/* The caller may now use exactly @size of the block's @usable bytes. */
static inline void sanitizer_alloc(const void *p, size_t size, size_t usable)
{
	size_t whole = ALIGN_DOWN(size, SHADOW_GRANULE);

	shadow_set(p, whole, 0);
	shadow_set(p + whole, usable - whole, SHADOW_RED_ZONE);
	if (size != whole)
		shadow_set(p + whole, 1, size - whole);
}

static inline void sanitizer_free(const void *p, size_t usable)
{
	shadow_set(p, usable, SHADOW_FREED);
}

static inline void sanitizer_empty(const void *base, size_t size)
{
	shadow_set(base, size, SHADOW_RED_ZONE);
}

#endif /* _KALLOC_SANITIZER_H */
