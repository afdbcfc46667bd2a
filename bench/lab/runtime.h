/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of an image's runtime share. */
#ifndef _KALLOC_LAB_RUNTIME_H
#define _KALLOC_LAB_RUNTIME_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "control.h"

/* The allocator's own function of the same name wins. */
#define REPLACEABLE	__attribute__((weak))

/* An address within the instruction that called this function. */
#define CALLER		((uintptr_t)__builtin_return_address(0) - 1)

int mm_init(void);
void *mm_malloc(size_t size);
void mm_free(void *p);

/* The linker makes this lab_int_init() or lab_bool_init(), by the type that mm_init returns. */
bool lab_init(void);
void lab_switch(void);
void lab_wait_for_heap(void);
_Noreturn void lab_fail(uint64_t at, const char *format, ...);
int lab_format(char *text, size_t size, const char *format, va_list arguments);

#endif /* _KALLOC_LAB_RUNTIME_H */
