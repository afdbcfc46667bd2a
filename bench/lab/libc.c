// SPDX-License-Identifier: GPL-2.0
/* The part of the C library that allocators use, printing aside, under glibc's names. */
#include "runtime.h"

/* A string instruction counts once for each step, so these move whole words first. */
REPLACEABLE void *memcpy(void *to, const void *from, size_t size)
{
	uint64_t d = (uintptr_t)to, s = (uintptr_t)from, words = size / 8, bytes = size % 8;

	asm volatile("rep movsq" : "+D" (d), "+S" (s), "+c" (words) : : "memory");
	asm volatile("rep movsb" : "+D" (d), "+S" (s), "+c" (bytes) : : "memory");
	return to;
}

REPLACEABLE void *memset(void *to, int byte, size_t size)
{
	uint64_t d = (uintptr_t)to, words = size / 8, bytes = size % 8;
	uint64_t word = (uint8_t)byte * 0x0101010101010101ULL;

	asm volatile("rep stosq" : "+D" (d), "+c" (words) : "a" (word) : "memory");
	asm volatile("rep stosb" : "+D" (d), "+c" (bytes) : "a" (word) : "memory");
	return to;
}

REPLACEABLE void *memmove(void *to, const void *from, size_t size)
{
	if ((uintptr_t)to - (uintptr_t)from >= size)
		return memcpy(to, from, size);
	for (; size >= 8; size -= 8)
		*(uint64_t *)(to + size - 8) = *(const uint64_t *)(from + size - 8);
	while (size--)
		((char *)to)[size] = ((const char *)from)[size];
	return to;
}

REPLACEABLE void bzero(void *to, size_t size)
{
	memset(to, 0, size);
}

REPLACEABLE int memcmp(const void *a, const void *b, size_t size)
{
	const uint8_t *p = a, *q = b;

	for (; size; size--, p++, q++)
		if (*p != *q)
			return *p - *q;
	return 0;
}

REPLACEABLE size_t strlen(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

REPLACEABLE int strcmp(const char *a, const char *b)
{
	return memcmp(a, b, strlen(a) + 1);
}

REPLACEABLE char *strcpy(char *to, const char *from)
{
	return memcpy(to, from, strlen(from) + 1);
}

REPLACEABLE int getpagesize(void)
{
	return 4096;
}

static uint64_t random_state = 1;

REPLACEABLE void srand(unsigned int seed)
{
	random_state = seed;
}

REPLACEABLE int rand(void)
{
	random_state = random_state * 6364136223846793005ULL + 1;
	return random_state >> 33;
}

/* What the compiler makes of __builtin_popcount() on a processor that lacks the instruction. */
int __popcountdi2(uint64_t bits)
{
	int count = 0;

	for (; bits; bits &= bits - 1)
		count++;
	return count;
}

int *__errno_location(void)
{
	static int number;

	return &number;
}

_Noreturn void __assert_fail(const char *test, const char *file, unsigned int line,
			     const char *function)
{
	lab_fail(CALLER, "failed assert(%s)", test);
}

REPLACEABLE _Noreturn void abort(void)
{
	lab_fail(CALLER, "called %s()", __func__);
}

REPLACEABLE _Noreturn void exit(int status)
{
	lab_fail(CALLER, "called %s(%d)", __func__, status);
}
