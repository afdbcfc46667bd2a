#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# make replay MM=: malloc lab allocators of each edition, and each way in which one fails.

. scripts/lib/common.sh
. scripts/lib/tap.sh

make_scratch
files="$SCRATCH/it's \$HOME \"x\"" traces=$SCRATCH/traces
mkdir "$files" "$traces" "$SCRATCH/own"
cp samples/lab/mm.c tests/lab/* "$files"

# trace NAME FORMAT: its first operation is on line 5.
trace() {
	printf '0\n0\n0\n1\n%b' "$2" >"$traces/$1.rep"
}

# classic NAME MACROS: a file of the 32-bit edition, which earns many warnings.
classic() {
	cat >"$files/mm-$1.c" <<-END
		#include <stdio.h>
		#include <stdlib.h>
		#include <unistd.h>
		#include <string.h>
		#include "mm.h"
		#include "memlib.h"
		team_t team = { "t", "A. Student", "a@example.org", "", "" };
		inline class_of(size) { int c = 4; while (1 << c < size) c++; return c; }
		#define CLASS_OF class_of
		$2
		#include "stacks.h"
		int mm_init(void) { int unused; mm_checkheap(0); return 0; }
		void *mm_malloc(size_t size) { return take(size); }
		void mm_free(void *p) { give(p); }
		void *mm_realloc(void *p, size_t size) { return move(p, size); }
		void mm_checkheap(int verbose) { if (verbose) printf("%d\n", stacks); }
		void dump(void) { fclose(fopen("never called", "w")); }
	END
}

classic cast '#define CLASS(p) *(unsigned int *)(p - 4)
#define GET_LINK(p) *(unsigned int *)(p)
#define SET_LINK(p, to) *(unsigned int *)(p) = (unsigned int)(to)'
# With 8-byte pointers, these two words overlap.
classic packed '#define CLASS(p) *(size_t *)(p - 4)
#define GET_LINK(p) *(char **)(p - 8)
#define SET_LINK(p, to) *(char **)(p - 8) = (to)'

cat >"$files/mm-later \$1.c" <<-'END'
	#include <assert.h>
	#include <errno.h>
	#include <inttypes.h>
	#include <math.h>
	#include <string.h>
	#include "config.h"
	#include "memlib.h"
	#include "mm.h"
	#ifdef DRIVER
	#define malloc mm_malloc
	#define free mm_free
	#define realloc mm_realloc
	#define calloc mm_calloc
	#define memset mem_memset
	#define memcpy mem_memcpy
	#endif
	_Static_assert(ALIGNMENT == 16, "the 64-bit edition");
	#define CLASS_OF(size) (int)ceil(log2(size))
	#define CLASS(p) *(uint64_t *)(p - 8)
	#define GET_LINK(p) (*(uint32_t *)(p) ? (char *)0x800000000 + *(uint32_t *)(p) : NULL)
	#define SET_LINK(p, to) *(uint32_t *)(p) = (uintptr_t)(to)
	#include "stacks.h"
	/* Last year: int mm_init(void) { */
	bool mm_init(void) { return mm_checkheap(__LINE__); }
	void *malloc(size_t size) { return take(size); }
	void free(void *p) { give(p); }
	void *realloc(void *p, size_t size) { return move(p, size); }
	void *calloc(size_t n, size_t size) { return memset(malloc(n * size), 0, n * size); }
	bool mm_checkheap(int line)
	{
		for (int i = 1; i < 31; i++)
			assert(log2(pow(2, i + mem_heapsize())) == i && floor(sqrt(i * i + 1)) == i);
		return true;
	}
END
cat >"$files/mm-refuses.c" <<-'END'
	#include "mm.h"
	bool mm_init(void) { return false; }
	void *mm_malloc(size_t size) { return NULL; }
	void mm_free(void *p) { }
END

# Its cost is known: 1,000 turns of two instructions.
cat >"$files/mm-counted.c" <<-'END'
	#include "memlib.h"
	int mm_init(void) { return 0; }
	void mm_free(void *p) { }
	void *mm_malloc(size_t size)
	{
		asm volatile("mov $1000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx");
		return mem_sbrk(2 * (size + 7 & ~7));
	}
END

trace good "$(for id in {1..40}; do
	printf 'a %d %d\\na 0 24\\nr %d %d\\nf 0\\n' "$id" $((id * 37)) "$id" $((id * 90))
done)f 30\nf 31\nf -1\na 30 2700\na 31 2700\na 50 0\na 51 300000\n"
trace plain 'a 0 4000\na 1 4000\n'
for size in {1001..1012}; do
	trace "$size" "a 0 64\na 1 $size\nf 0\n"
done

make -s replay TRACE="$traces" MM="$files" FIT=no FORMAT=csv >"$SCRATCH/out" 2>"$SCRATCH/err" &&
	status=0 || status=$?
check 'an allocator that fails fails the command' test "$status" != 0

# cell TRACE POLICY COLUMN...
cell() {
	python3 -c 'import csv, sys
print(*(row[column] for row in csv.DictReader(open(sys.argv[1])) for column in sys.argv[4:]
	if [row["trace"], row["policy"]] == sys.argv[2:4]))' "$SCRATCH/out" "$@"
}

says() {
	check "$1" grep -E -- "$2" "$SCRATCH/err"
}

equal 'the sample serves every trace' 'True' "$(cell total mm.c valid)"
equal 'so does a file of the later edition' 'True' "$(cell total "mm-later \$1.c" valid)"
for name in cast packed; do
	equal "$name pointers in 4-byte words work" 'True 32' \
		"$(cell total "mm-$name.c" valid) $(cell good.rep "mm-$name.c" pointer_bits)"
	says 'and that is said' "^mm-$name.c: scored with 4-byte pointers"
done
equal 'utilization is the peak over the break' '0.5 16000' \
	"$(cell plain.rep mm-counted.c utilization peak_extent_bytes)"
cost=$(cell plain.rep mm-counted.c instructions_per_op)
check "a call's instructions are counted, and no others" test "${cost%.*}" -gt 2000 -a "${cost%.*}" -lt 2040

line_of() {
	grep -nF "$1" tests/lab/mm-faults.c | cut -d: -f1
}

while read -r name message; do
	says "$message" "^replay: $name.rep: mm-faults.c: $message"
done <<-END
	1001 line 6: mm_malloc failed assert.size != 1001. .in mm_malloc, mm-faults.c:$(line_of 1001).$
	1002 line 6: mm_malloc crashed: it touched address 0x8,.*mm-faults.c:$(line_of 'size - 1000').$
	1003 line 6: mm_malloc hung
	1004 line 6: the block is misaligned
	1005 line 6: the block overlaps the one from line 5
	1006 line 6: the block of 1006 bytes at .* is not within the heap
	1007 line 6: the block of 1007 bytes at .* is not within the heap
	1008 line 7: the block from line 5 has lost its contents
	1009 line 6: mm_malloc crashed: it overflowed its stack
	1010 line 6: mm_malloc crashed: it divided by zero
	1011 line 6: mm_malloc called exit.3.
	1012 line 6: no memory for 1012 bytes
	good line 7: the block from line 5 has lost its contents
END
equal 'a later trace still runs, with static variables as new' True \
	"$(cell plain.rep mm-faults.c valid)"
equal 'what it prints is shown' $'  | ab  |-007|0xff|1011|2.50|-1099511627776%\n  | giving up' \
	"$(grep '^  |' "$SCRATCH/err")"
says 'a false mm_init is a failure' 'mm-refuses.c: before the first operation: mm_init returned fail'
says 'a missing mm_realloc is named' 'mm-counted.c: line 7: mm_realloc is not in the file'

replay() {
	make -s replay TRACE=tests/forms/classic.rep "$@"
}

own=$SCRATCH/own
printf '#include "mm.h"\nint x = FROM_OWN_HEADER;\nint y = ;\n' >"$own/mm.c"
echo '#define FROM_OWN_HEADER missing' >"$own/mm.h"
refuses "a compile error is the compiler's" 'own/mm.c:3:9: error' replay MM="$own/mm.c"
refuses 'headers beside the file come first' 'own/mm.h:1:.*missing' replay MM="$own/mm.c"
echo 'int mm_init(void) { return 0; }' >"$own/mm.c"
refuses 'a missing function is named' 'undefined reference to .mm_malloc' replay MM="$own/mm.c"
refuses 'a missing file is named' "no file or folder 'nowhere.c'" replay MM=nowhere.c
refuses 'a folder needs an allocator' 'has no mm\*.c file' replay MM=scripts
