/* SPDX-License-Identifier: GPL-2.0 */
/* The ways into an image: from kalloc_bench.ko, from an exception and from the timer. */
#include "control.h"

#define STACK_TOP	(LAB_STACK + LAB_STACK_BYTES)

	.globl	lab_image_start, lab_switch
	.set	lab_image_start, LAB_IMAGE

	.section .header, "a"
	.long	LAB_MAGIC, __SIZEOF_POINTER__, lab_image_end, lab_switch, tick, traps

	.data
	.balign	8
other_stack:
	.quad	first_frame
first_frame:
	.fill	6, 8, 0
	.quad	start
hung_at:
	.quad	0

	.text
/* The kernel and the image take turns, and each sees the other's turn as a call of this. */
lab_switch:
	.irp	register, rbx, rbp, r12, r13, r14, r15
	push	%\register
	.endr
	xchg	%rsp, other_stack(%rip)
	.irp	register, r15, r14, r13, r12, rbp, rbx
	pop	%\register
	.endr
	ret

start:
	mov	$STACK_TOP, %esp
	call	lab_serve

	.balign	LAB_TRAP_BYTES
traps:
	.set	vector, 0
	.rept	LAB_TRAPS
	mov	$vector, %edi
	jmp	trap
	.balign	LAB_TRAP_BYTES
	.set	vector, vector + 1
	.endr

/* An exception's frame ends on a multiple of 16, so the "or" skips an error code if it has one. */
trap:
	or	$8, %rsp
	mov	(%rsp), %rsi
	mov	%cr2, %rdx
	mov	$STACK_TOP, %esp
	cld
	sti
	call	lab_crashed

/* The kernel handles every tick. The one that ends the call's time returns to "hung". */
tick:
	cmpl	$0, 4(%rsp)
	jne	1f			/* It has interrupted the kernel's own code. */
	decq	LAB_CONTROL + LAB_TICKS_LEFT
	jnz	1f
	pushq	(%rsp)
	popq	hung_at(%rip)
	movq	$hung, (%rsp)
1:	jmp	*LAB_CONTROL + LAB_KERNEL_TICK

hung:
	mov	hung_at(%rip), %rdi
	mov	$STACK_TOP, %esp
	call	lab_hung

	.section .note.GNU-stack, "", @progbits
