#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# That make bench measures and reports what it is asked to. No figure is judged here.

. scripts/lib/common.sh
. scripts/lib/tap.sh

make_scratch

# bench [VARIABLE=VALUE...]: prints "SUITE ROW: COLUMNS" for each row that was measured.
bench() {
	make -s bench TIMEOUT=600 SAVE="$SCRATCH/run.json" "$@" >"$SCRATCH/out" 2>"$SCRATCH/err" ||
		cat "$SCRATCH/err"
	python3 -c 'import json, sys
for name, suite in json.load(open(sys.argv[1]))["suites"].items():
    for row in suite["rows"]:
        print(name, row["name"] + ":", *(c for c, figure in row["figures"].items() if figure > 0))
' "$SCRATCH/run.json"
}

equal 'the default is real time, under five conditions' \
	"$(printf '%s 1x200: kalloc kmalloc\n' one-cpu two-cpus tight init-on-alloc uniprocessor)" \
	"$(bench FILTER='^1x200$' | grep -v 'geometric mean of 1:')"
equal 'only two CPUs hand blocks over' \
	"$(printf 'two-cpus %s: kalloc kmalloc\n' handoff 'geometric mean of 1')" \
	"$(bench FILTER=handoff)"
equal 'a held-out trace can be left out' 'program-perl' \
	"$(bench SUITE=one-cpu FILTER='perl|python' HELD_OUT=no | grep -o 'program-[a-z]*')"
equal 'each peer is timed where it can do the job' \
	"$(printf 'calls %s\n' 'plain 1x64: kalloc kmalloc kmalloc_nolock kmem_cache' \
		'bulk of 16, 1x64: kalloc kmem_cache' 'large 1x20000: kalloc kmalloc kmem_cache')" \
	"$(bench SUITE=calls FILTER='(plain|16,) 1x64$|1x20000')"
equal 'a hostile history has a worst call and a longest stretch' \
	'hostile overflow, 4M at 90%: call stretch %pS' \
	"$(bench SUITE=hostile FILTER='^overflow,' | head -n 1)"
equal 'ageing sets kalloc beside kmalloc' 'ageing usual, at a spike: kalloc kmalloc' \
	"$(bench SUITE=ageing FILTER=usual | head -n 1)"

# The first release wrote this file. The comparison may well find a regression.
bench SUITE=baseline,fit FILTER='^(1x24|kernel-modules)$' BASELINE=tests/long/first-format.json \
	>/dev/null
equal 'a run that the first release saved is still compared' '1x24 kernel-modules kernel-modules' \
	"$(awk '/ [-+][0-9.]+%/ && !/mean/ { print $1 }' "$SCRATCH/out" | xargs)"
