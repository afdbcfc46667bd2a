#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The allocator's source on this machine: each fuzzer briefly, and the native benchmark.

. scripts/lib/common.sh
. scripts/lib/tap.sh

make_scratch

# From a fixed seed and an empty corpus, so that a run depends on the source alone.
fuzz() {
	mkdir "$SCRATCH/$1"
	scripts/fuzz "$1" -seed=1 -runs="$2" -max_total_time=0 -verbosity=0 -symbolize=0 "$SCRATCH/$1"
}

check "legal calls agree with the model" fuzz ops 4000
check "callers' bugs are refused and harm no other block" fuzz bugs 5000
check "calls keep within their bounds" fuzz cost 2000
check "the trace reader takes any bytes" fuzz trace 10000

trace="$SCRATCH/it's \$a.rep"
printf '%s\n' 0 0 0 0 'a 0 100' 'r 0 6000' 'a 1 0' 'f -1' >"$trace"

equal "the native benchmark times five allocators" 1 \
	"$(scripts/bench-native --rounds 2 "$trace" | grep -cE '^it.s .a\.rep( +[0-9]+\.[0-9]+){5} ')"
equal "kalloc replays alone" "3 x 4 operations," \
	"$(scripts/bench-native --repeat 3 "$trace" | grep -oE '[0-9]+ x .*,')"
equal "6000 bytes fit two pages" 0.732 \
	"$(scripts/bench-native --fit --policy segregated "$trace" | awk '$1 == "mean" { print $2 }')"
equal "no change to one byte of a tag is missed" 0 \
	"$(scripts/bench-native --misses 1 | awk '/one byte/ { print $NF }')"

echo 'f 7' >>"$trace"
refuses "a bad trace is refused" ':9: free of id 7' scripts/bench-native "$trace"
refuses "an unknown policy is refused" 'unknown policy' scripts/bench-native --fit --policy best
