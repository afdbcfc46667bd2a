/* SPDX-License-Identifier: GPL-2.0 */
/* The heap's functions, for an allocator that has no memlib.h beside it. */
#ifndef _KALLOC_LAB_MEMLIB_H
#define _KALLOC_LAB_MEMLIB_H

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* Returns the old break, or (void *)-1 if @increment is negative or passes the limit. */
void *mem_sbrk(intptr_t increment);
void mem_reset_brk(void);
void mem_init(void);
void mem_deinit(void);

/* The heap's first and last bytes. */
void *mem_heap_lo(void);
void *mem_heap_hi(void);
size_t mem_heapsize(void);
size_t mem_pagesize(void);

/* Later editions reach the heap through these. A read or write has at most 8 bytes. */
void *mem_memcpy(void *to, const void *from, size_t size);
void *mem_memset(void *to, int byte, size_t size);
uint64_t mem_read(const void *from, size_t size);
void mem_write(void *to, uint64_t value, size_t size);

/* One edition has these names for them. */
typeof(mem_sbrk) mm_sbrk;
typeof(mem_heap_lo) mm_heap_lo, mm_heap_hi;
typeof(mem_heapsize) mm_heapsize, mm_pagesize;
typeof(mem_memcpy) mm_memcpy;
typeof(mem_memset) mm_memset;

#endif /* _KALLOC_LAB_MEMLIB_H */
