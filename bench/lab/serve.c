// SPDX-License-Identifier: GPL-2.0
/* Makes the calls that the kernel asks for, times them, and puts their failures into words. */
#include "runtime.h"

#define DIVIDE_ERROR	0
#define INVALID_OPCODE	6
#define PAGE_FAULT	14

_Static_assert(offsetof(struct lab_control, ticks_left) == LAB_TICKS_LEFT, "see entry.S");
_Static_assert(offsetof(struct lab_control, kernel_tick) == LAB_KERNEL_TICK, "see entry.S");

bool lab_int_init(void)
{
	return mm_init() >= 0;
}

/* A bool is only the lowest byte of the register. */
bool lab_bool_init(void)
{
	return (uint8_t)mm_init();
}

/* Some editions of the lab ask for no realloc. */
REPLACEABLE void *mm_realloc(void *p, size_t size)
{
	lab_fail(0, "is not in the file");
}

static inline uint64_t now(void)
{
	return __builtin_ia32_rdtsc();
}

/* The first two readings tell what a reading costs. */
#define TIMED(call) do {					\
	uint64_t before = now(), start = now();			\
								\
	call;							\
	lab_control->cycles += now() - start - (start - before);\
} while (0)

static void leave(enum lab_status status)
{
	lab_control->status = status;
	lab_switch();
}

/* The time that the kernel takes to find pages is not the allocator's. */
void lab_wait_for_heap(void)
{
	uint64_t start = now();

	leave(LAB_NEEDS_HEAP);
	lab_control->cycles -= now() - start;
}

_Noreturn void lab_fail(uint64_t at, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	lab_format(lab_control->failure, sizeof(lab_control->failure), format, arguments);
	va_end(arguments);
	lab_control->failed_at = at;
	for (;;)
		leave(LAB_FAILED);
}

_Noreturn void lab_crashed(int vector, uint64_t at, uint64_t address)
{
	if (vector == PAGE_FAULT && address < LAB_STACK && address >= LAB_STACK - LAB_STACK_BYTES)
		lab_fail(at, "crashed: it overflowed its stack");
	if (vector == PAGE_FAULT)
		lab_fail(at, "crashed: it touched address %#llx, outside the heap", address);
	if (vector == DIVIDE_ERROR)
		lab_fail(at, "crashed: it divided by zero");
	/* The compiler puts one after an access that it can tell is through NULL. */
	if (vector == INVALID_OPCODE)
		lab_fail(at, "crashed: it reached an invalid instruction");
	lab_fail(at, "crashed: processor exception %d, most likely from a wild pointer", vector);
}

_Noreturn void lab_hung(uint64_t at)
{
	lab_fail(at, "hung");
}

_Noreturn void lab_serve(void)
{
	for (;;) {
		void *p = (void *)(uintptr_t)lab_control->pointer;
		size_t size = lab_control->size;

		switch (lab_control->call) {
		case LAB_INIT:
			if (!lab_init())
				lab_fail(0, "returned failure");
			/* Making an arena is not counted against the policies either. */
			lab_control->cycles = 0;
			break;
		case LAB_MALLOC:
			TIMED(p = mm_malloc(size));
			break;
		case LAB_REALLOC:
			TIMED(p = mm_realloc(p, size));
			break;
		case LAB_FREE:
			TIMED(mm_free(p));
			break;
		}
		lab_control->pointer = (uintptr_t)p;
		leave(LAB_RETURNED);
	}
}
