// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a guest with several emulated CPUs from dying of "Oops: int3".
 *
 * To patch an instruction, the kernel puts an int3 on its first byte and replaces that
 * byte last. QEMU drops its translation of the code just before such a write, so another
 * CPU can translate the int3 again in between, and that translation stays. The kernel
 * then meets an int3 that is no longer in memory, and that nobody claims.
 *
 * This is the last to be asked about one. It writes to the byte without changing it,
 * which drops the translation, and runs the instruction again.
 */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <asm/text-patching.h>

/* An int3 in memory may be the next patch's. One that is there so often is real. */
#define MAX_RETRIES	100

static DEFINE_PER_CPU(unsigned int, retries);

static unsigned long repairs;
module_param(repairs, ulong, 0444);
MODULE_PARM_DESC(repairs, "About how many instructions were run again");

/* The write is atomic, or it could undo a patch. IRQs are off. */
static void touch_code(u8 *byte)
{
	unsigned long cr0 = native_read_cr0();

	asm volatile("mov %1, %%cr0; lock orb $0, %0; mov %2, %%cr0"
		     : "+m" (*byte) : "r" (cr0 & ~X86_CR0_WP), "r" (cr0) : "cc");
}

static int retry_int3(struct notifier_block *block, unsigned long event, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	u8 *byte;

	if (event != DIE_INT3 || user_mode(regs))
		return NOTIFY_DONE;
	byte = (u8 *)regs->ip - INT3_INSN_SIZE;
	if (READ_ONCE(*byte) != INT3_INSN_OPCODE)
		this_cpu_write(retries, 0);
	else if (this_cpu_inc_return(retries) > MAX_RETRIES)
		return NOTIFY_DONE;
	touch_code(byte);
	regs->ip = (unsigned long)byte;
	/* A lost count does no harm. */
	data_race(repairs++);
	return NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = retry_int3, .priority = INT_MIN };

/* Built in, this runs before the second CPU starts. As a module, it stays loaded. */
static int __init stale_int3_init(void)
{
	return register_die_notifier(&notifier);
}
early_initcall(stale_int3_init);

MODULE_DESCRIPTION("Runs an instruction again if an emulator took it for an int3");
MODULE_LICENSE("GPL");
