// SPDX-License-Identifier: GPL-2.0
/* Never reuses a block, and makes the mistake that a request's size names. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "memlib.h"
#include "mm.h"

/* mm_init() leaves these as they are. */
static char *last;
static int starts;

int mm_init(void)
{
	return starts++ ? -1 : 0;
}

static size_t recurse(size_t depth)
{
	char frame[200];

	snprintf(frame, 1, "%zu", depth);
	return depth ? recurse(depth + 1) + strlen(frame) : 0;
}

void *mm_malloc(size_t size)
{
	static long outside[200];
	char *p = mem_sbrk((size + 7) & ~7);

	assert(size != 1001);
	switch (size) {
	case 1002:
		return *(void **)(size - 1000 + 6);
	case 1003:
		while (mem_heapsize())
			;
	case 1004:
		return p + 4;
	case 1005:
		return last;
	case 1006:
		return outside;
	case 1007:
		return p + 8;
	case 1008:
		last[3] ^= 1;
		break;
	case 1009:
		return p + recurse(1);
	case 1010:
		return p + size / (starts - 1);
	case 1011:
		printf("%-4s|%04d|%#x|%zu|%.2f|%lld%%\n", "ab", -7, 255, size, 2.5, -1LL << 40);
		fprintf(stderr, "giving up\n");
		exit(3);
	case 1012:
		mem_memset((void *)((uintptr_t)outside - size), 0xff, size);
		return NULL;
	}
	last = p;
	return p;
}

void mm_free(void *p)
{
}

/* It forgets to copy. */
void *mm_realloc(void *p, size_t size)
{
	return mm_malloc(size);
}
