// SPDX-License-Identifier: GPL-2.0
/*
 * Counts the module's instructions, in a build whose assembly went through meter.awk.
 * That build has the kernel's compiler and options, and owes nothing to the module's
 * own idea of its effort. memset() and memcpy() are not counted.
 */
#include <sanitizer/common_interface_defs.h>

#include "../host.h"

struct host_meter host_meter;

#if HOST_METER

#define TRAIL_BLOCKS	4096
#define MAX_FUNCTIONS	64

/* libFuzzer keeps an input that reaches a new block, or that has a call of a new length. */
static struct {
	u8 blocks[SZ_32K], lengths[SZ_1K];
} seen __section("__libfuzzer_extra_counters") __aligned(64);

/* The last blocks that ran, to explain a call that took too long. */
static struct {
	void *pc;
	unsigned int instructions;
} trail[TRAIL_BLOCKS];
static unsigned long trail_end;

/* The module's code expects every register and flag to be as it was. It uses no vector ones. */
asm("	.text\n"
"	.globl host_meter_entry\n"
"host_meter_entry:\n"
"	pushfq\n"
"	.irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx\n"
"	push %\\r\n"
"	.endr\n"
"	mov 88(%rsp), %rdi\n"
"	mov 96(%rsp), %rsi\n"
"	mov %rsp, %rbx\n"
"	and $-16, %rsp\n"
"	call host_meter_block\n"
"	mov %rbx, %rsp\n"
"	.irp r, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
"	pop %\\r\n"
"	.endr\n"
"	popfq\n"
"	ret $8\n");

/* The symbolizer lists the inlined functions at @pc first. */
static void name_function(void *pc, char *name, size_t size)
{
	char names[SZ_4K] = "";

	__sanitizer_symbolize_pc(pc, "%f", names, sizeof(names) - 1);
	for (const char *next = names; *next; next += strlen(next) + 1)
		strscpy(name, next, size);
}

/* Say where the last @total instructions went, by function and in the order of their last use. */
static void __noreturn fail_with_path(const char *what, unsigned long total)
{
	char names[MAX_FUNCTIONS + 1][64];
	unsigned long spent[MAX_FUNCTIONS] = {}, sum = 0;
	unsigned int n = 0, i;

	for (size_t back = 1; back <= TRAIL_BLOCKS && sum < total && n < MAX_FUNCTIONS; back++) {
		typeof(*trail) block = trail[(trail_end - back) % TRAIL_BLOCKS];

		name_function(block.pc, names[n], sizeof(*names));
		for (i = 0; strcmp(names[i], names[n]); i++)
			;
		n += i == n;
		spent[i] += block.instructions;
		sum += block.instructions;
	}
	while (n--)
		fprintf(stderr, "%6lu %s\n", spent[n], names[n]);
	host_fail("%s %lu instructions", what, total);
}

void host_meter_block(void *pc, unsigned long instructions)
{
	if (!instructions) {
		host_interruptible();
		return;
	}
	seen.blocks[hash_long((unsigned long)pc, ilog2(sizeof(seen.blocks)))]++;
	trail[trail_end++ % TRAIL_BLOCKS] = (typeof(*trail)){ pc, instructions };
	host_meter.total += instructions;
	if (host_cpu.irqs_off || host_cpu.preempt_count & PREEMPT_MASK)
		host_meter.stretch += instructions;
	else
		host_meter_end_stretch();
}

void host_meter_end_stretch(void)
{
	if (host_meter.stretch_bound && host_meter.stretch > host_meter.stretch_bound)
		fail_with_path("IRQs or preemption were off for", host_meter.stretch);
	host_meter.stretch = 0;
}

void host_meter_expect(unsigned long since, unsigned long bound)
{
	unsigned long spent = host_meter.total - since;

	if (spent > bound)
		fail_with_path("the call took", spent);
	seen.lengths[spent * (sizeof(seen.lengths) / 16) / bound] = 1;
}

#endif
