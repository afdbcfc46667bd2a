// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/unaligned.h>

#include "../src/heap/tag.h"
#include "peek.h"

bool kt_same(const void *a, const void *b, size_t size)
{
	size_t i;

	for (i = 0; i + sizeof(u64) <= size; i += sizeof(u64))
		if (get_unaligned((u64 *)(a + i)) != get_unaligned((u64 *)(b + i)))
			return false;
	for (; i < size; i++)
		if (*(u8 *)(a + i) != *(u8 *)(b + i))
			return false;
	return true;
}

bool kt_all(const void *p, size_t size, u8 byte)
{
	return !size || (*(u8 *)p == byte && kt_same(p, p + 1, size - 1));
}

void kt_scribble(void *p, size_t size, u8 byte)
{
	while (size--)
		WRITE_ONCE(*(u8 *)(p + size), byte);
}

void kt_flip(void *p)
{
	*(u8 *)p ^= 0x5a;
}

void kt_copy(void *to, const void *from, size_t size)
{
	while (size--)
		WRITE_ONCE(*(u8 *)(to + size), *(u8 *)(from + size));
}

u32 kt_tag(void *p)
{
	guard(rcu)();
	return tag_read(pagemap_frame(p)->chunk, p);
}

/* With one key in a thousand, any given word decodes to a size that could be a block's. */
void kt_overwrite_tag(void *p, u8 byte)
{
	kt_scribble(p - TAG_BYTES, TAG_BYTES, byte);
	if (tag_size(kt_tag(p)) <= CHUNK_MAX)
		kt_flip(p - TAG_BYTES);
}

void kt_forge_tag(void *p, u32 tag)
{
	guard(rcu)();
	tag_write(pagemap_frame(p)->chunk, p, tag);
}

bool kt_is_slot(const void *p)
{
	guard(rcu)();
	return pagemap_frame(p)->class;
}

bool kt_accessible(const void *p)
{
#ifdef CONFIG_KASAN_GENERIC
	s8 shadow = *(s8 *)kasan_mem_to_shadow(p);

	return !shadow || (s8)((unsigned long)p % 8) < shadow;
#else
	return true;
#endif
}
