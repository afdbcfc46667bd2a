/* SPDX-License-Identifier: GPL-2.0 */
/* An image is copied to its address as it is, with struct lab_header first. */
ENTRY(lab_switch)

SECTIONS
{
	. = lab_image_start;
	.text : { KEEP(*(.header)) *(.text .text.* .rodata .rodata.*) }
	/* An emulator translates a page's code anew after each write to the page. */
	. = ALIGN(4096);
	.runtime : { */runtime-*.o(.data .data.* .bss .bss.*) *(.got .got.plt) }
	/* An index a little outside one of the allocator's arrays must not reach those. */
	. += 65536;
	.data : { *(.data .data.*) }
	.bss : { *(.bss .bss.* COMMON) }
	lab_image_end = . + 4096;
	/DISCARD/ : { *(.eh_frame .note.*) }
}
