#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# scripts/record: the forms that ftrace prints, bad input, and the whole way from a guest.

. scripts/lib/common.sh
. scripts/lib/tap.sh

make_scratch
PIPE=tests/record/pipe.txt
PIPE_REP='4168 4 7 1 a 0 46 a 1 4096 a 2 8 f 0 f 2 a 3 72 f 1'

# rep ARG...: the trace on one line. What was said of it is in $SCRATCH/said.
rep() {
	scripts/record "$@" 2>"$SCRATCH/said" | xargs
}

said() {
	check "$1" grep -E -- "$2" "$SCRATCH/said"
}

# event NAME ARENA FIELDS
event() {
	echo "sh-1 [000] ..... 1.000000: kalloc_$1: arena=$2${3:+ call_site=f+0x1/0x9 [m] $3}"
}

equal "odd task names, trace options, NULL and other events" "$PIPE_REP" "$(rep $PIPE)"
said "a free of an older block is counted" 'allocation was not recorded, left out: 1$'
said "so is a free that had no event" 'frees with no event.*: 1$'
equal "a byte order mark, CRLF, tabs and blank lines" "$PIPE_REP" \
	"$(sed '1s/^/\xef\xbb\xbf/; s/ \+/\t/g; s/$/\r\n\r/' $PIPE | rep -)"
equal "a task name that is not UTF-8" "$PIPE_REP" "$(sed 's/sh-177/\xe9\xff-177/' $PIPE | rep -)"
equal "one module's blocks, whoever frees them" '4168 2 3 1 a 0 4096 a 1 72 f 0' \
	"$(rep --module virtio-console $PIPE)"
equal "a last line that was cut short" "$PIPE_REP" "$({ cat $PIPE && head -c 120 $PIPE; } | rep -)"

{ echo '# entries-in-buffer/entries-written: 10/1510   #P:4' && cat $PIPE; } | rep - >/dev/null
said "events lost from trace" 'warning: ftrace lost 1,500 events'
sed '2i CPU:1 [LOST 30 EVENTS]
	5i CPU:0 [LOST EVENTS]' $PIPE | rep - >/dev/null
said "events lost from trace_pipe" 'warning: ftrace lost at least 31 events'

{
	event alloc a 'ptr=100 size=10'
	event alloc b 'ptr=200 size=20'
	event realloc a 'old=100 ptr=300 size=30'
	event realloc a 'old=900 ptr=400 size=40'
	event reset a
	event free b 'ptr=200 size=24'
} >"$SCRATCH/arenas"
equal "realloc and reset" '90 3 7 1 a 0 10 a 1 20 r 0 30 a 2 40 f 0 f 2 f 1' \
	"$(rep "$SCRATCH/arenas")"
equal "one arena" '20 1 2 1 a 0 20 f 0' "$(rep --arena b "$SCRATCH/arenas")"

refuses "an unknown arena" "arena 'c'; the arenas seen: a, b" \
	scripts/record --arena c "$SCRATCH/arenas"
refuses "an unknown module" "seen: kalloc_bench, virtio_console" scripts/record --module x $PIPE
refuses "both kinds of event" "line 11: .*--events" scripts/record <(cat $PIPE "$SCRATCH/arenas")
refuses "a file with no events" "no kalloc or kmalloc allocation" scripts/record LICENSE
refuses "a compressed file" "not ftrace's text" scripts/record <(gzip <$PIPE)
refuses "a broken event" "line 3: this kmalloc event" scripts/record <(sed 's/req=4096/req=x/' $PIPE)

mkdir "$SCRATCH/out"
out="$SCRATCH/out/it's a \$trace.rep"
sed '$s/ptr=.*/ptr=(____ptrval____)/' $PIPE >"$SCRATCH/unhashed"
refuses "pointers that the kernel withheld" "line 10: .*hash-ptr" \
	scripts/record "$SCRATCH/unhashed" "$out"
equal "a failure leaves no file" "" "$(ls -A "$SCRATCH/out")"
echo precious >"$out"
refuses "a file is not replaced unasked" "exists; --force" scripts/record $PIPE "$out"
refuses "nor by a run that fails" "line 10" scripts/record --force "$SCRATCH/unhashed" "$out"
refuses "nor if it is the input" "is the input" scripts/record --force "$out" "$out"
equal "so it is as it was" precious "$(cat "$out")"
rep --force $PIPE "$out" >/dev/null
equal "--force replaces it" "$PIPE_REP" "$(xargs <"$out")"

# The whole way. The counts are those of workload.sh, and of the sample arena's own stats.
text=$SCRATCH/ftrace
scripts/guest --kernel "${KERNEL:-}" --cpus 2 --file tests/guest/lib/puppet.sh \
	tests/record/workload.sh >"$text"
mkdir "$SCRATCH/traces"
cp tests/record/leaky.rep "$SCRATCH/traces/stored.rep"
rep --arena known "$text" "$SCRATCH/traces/known.rep" >/dev/null
said "a guest's kalloc calls" ' 300 allocations, 100 reallocations, 300 frees; .* 0 blocks live'
said "and its frees of older blocks" 'left out: 5$'
rep --events kmalloc --module kalloc_puppet "$text" "$SCRATCH/traces/kmalloc.rep" >/dev/null
said "a module's kmalloc calls" ' 50 allocations, 0 reallocations, 30 frees; peak 5,000 bytes'
rep --arena leaky "$text" "$SCRATCH/traces/leaky.rep" >/dev/null
check "the sample's recording is the stored one" cmp "$SCRATCH"/traces/{leaky,stored}.rep

calls=$(awk '$1 == "allocs" || $1 == "frees" { sum += $2 } END { print sum }' "$text")
peak=$(head -n 1 tests/record/leaky.rep)
equal "replays count the same operations and peaks" \
	"kmalloc.rep,80,5000,True known.rep,700,98000,True leaky.rep,$calls,$peak,True \
stored.rep,$calls,$peak,True" \
	"$(TRACE=$SCRATCH/traces POLICY=slab FIT=no FORMAT=csv scripts/replay |
		grep '\.rep,slab,' | cut -d, -f1,3-5 | xargs)"
