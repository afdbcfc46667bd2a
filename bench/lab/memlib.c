// SPDX-License-Identifier: GPL-2.0
/* The heap that an allocator sees through memlib.h. */
#include <errno.h>
#include <string.h>

#include "include/memlib.h"
#include "runtime.h"

static uint64_t used;

/* A caller whose own memlib.h says int leaves junk in the upper half of @increment. */
void *mem_sbrk(intptr_t increment)
{
	char *old = (char *)mem_heap_lo() + used;
	int bytes = increment;

	if (bytes < 0 || used + bytes > lab_control->limit) {
		errno = ENOMEM;
		return (void *)-1;
	}
	used += bytes;
	if (used > lab_control->brk)
		lab_control->brk = used;
	if (used > lab_control->mapped)
		lab_wait_for_heap();
	return old;
}

void mem_reset_brk(void)
{
	used = 0;
}

void mem_init(void)
{
	mem_reset_brk();
}

void mem_deinit(void)
{
}

void *mem_heap_lo(void)
{
	return (void *)(uintptr_t)lab_control->heap;
}

void *mem_heap_hi(void)
{
	return (char *)mem_heap_lo() + used - 1;
}

size_t mem_heapsize(void)
{
	return used;
}

size_t mem_pagesize(void)
{
	return 4096;
}

void *mem_memcpy(void *to, const void *from, size_t size)
{
	return memcpy(to, from, size);
}

void *mem_memset(void *to, int byte, size_t size)
{
	return memset(to, byte, size);
}

uint64_t mem_read(const void *from, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, from, size);
	return value;
}

void mem_write(void *to, uint64_t value, size_t size)
{
	memcpy(to, &value, size);
}

#define SAME_AS(name)	__attribute__((weak, alias(#name)))

typeof(mem_sbrk) mm_sbrk SAME_AS(mem_sbrk);
typeof(mem_heap_lo) mm_heap_lo SAME_AS(mem_heap_lo);
typeof(mem_heap_hi) mm_heap_hi SAME_AS(mem_heap_hi);
typeof(mem_heapsize) mm_heapsize SAME_AS(mem_heapsize);
typeof(mem_pagesize) mm_pagesize SAME_AS(mem_pagesize);
typeof(mem_memcpy) mm_memcpy SAME_AS(mem_memcpy);
typeof(mem_memset) mm_memset SAME_AS(mem_memset);
