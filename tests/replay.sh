#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# make replay and make bench as a user runs them, on small traces.

. scripts/lib/common.sh
. scripts/lib/tap.sh

make_scratch

# run NAME TARGET [VARIABLE=VALUE...]: keeps the output in NAME.out and NAME.err.
run() {
	local name=$SCRATCH/$1
	shift

	make -s "$@" >"$name.out" 2>"$name.err" && status=0 || status=$?
}

# query NAME EXPRESSION: a Python expression over NAME.out's JSON, which is "run".
query() {
	python3 -c 'import json, sys
run = json.load(open(sys.argv[1]))
rows = {(row["trace"], row["policy"]): row for row in run.get("results", [])}
print(eval(sys.argv[2], {"run": run, "rows": rows}))' "$SCRATCH/$1.out" "$2" 2>&1
}

# trace NAME FORMAT [WEIGHT]: a trace with a header, in the current folder of traces.
trace() {
	printf '%s\n0\n0\n1\n%b' "${3:-0}" "$2" >"$folder/$1.rep"
}

folder="$SCRATCH/it's \$HOME \"x\""
cp -r tests/forms "$folder"
printf '\xef\xbb\xbf1\r1\r2\r1\r# saved on a Mac\r\tA\t0\t510\rF 0 # done\r' >"$folder/Typed.REP"
trace huge-ids 'a 18446744073709551615 10\na 4294967296 20\na 0 30\nf 4294967296\nf 0\n'
trace bad-operation 'a 0 1\nx 0 1\n'
trace bad-size 'a 0 -5\n'
trace bad-huge-size 'a 0 4294967296\n'
trace bad-huge-id 'a 18446744073709551616 1\n'
trace bad-no-size 'a 0\n'
trace bad-no-id 'a 0 1\nf\n'
trace bad-unknown-id 'a 0 1\nf 7\n'
trace bad-extra 'a 0 1 2\n'
trace bad-no-operations ''
trace too-large 'a 0 5000000\n'
echo 'a 0 1' >"$folder/bad-header.rep"
iconv -t UTF-16 tests/forms/classic.rep >"$folder/bad-utf16.rep"
: >"$folder/bad-empty.rep"
gzip <tests/forms/classic.rep >"$folder/bad-gzip.rep"
gzip <tests/forms/classic.rep >"$folder/bad-named.rep.gz"
head -n 7 tests/forms/classic.rep >"$folder/cut.rep"
{ head -n 7 tests/forms/classic.rep && printf f; } >"$folder/bad-cut.rep"

run forms replay TRACE="$folder" FORMAT=csv FIT=no
check 'a refused file fails the command' test "$status" != 0
while read -r name expected; do
	equal "$name: operations, peak bytes and validity" "$expected" \
		"$(grep "^$name,slab," "$SCRATCH/forms.out" | cut -d, -f3-5)"
done <<-END
	classic.rep 7,1163,True
	peak-in-header.rep 7,1163,True
	null-and-zero.rep 8,1155,True
	missing-size.rep 6,882,True
	reused-ids.rep 5,601,True
	Typed.REP 2,510,True
	huge-ids.rep 5,60,True
	too-large.rep 1,5000000,False
END
while read -r message; do
	check "$message" grep -F "$message" "$SCRATCH/forms.err"
done <<-END
	bad-double-free.rep: line 7: double free: id 0 was freed on line 6
	bad-operation.rep: line 6: unknown operation 'x'
	bad-size.rep: line 5: size '-5' is not a whole number
	bad-huge-size.rep: line 5: size '4294967296' is above the limit
	bad-huge-id.rep: line 5: id '18446744073709551616' is above the limit
	bad-no-size.rep: line 5: no size
	bad-no-id.rep: line 6: the operation has no id
	bad-unknown-id.rep: line 6: free of id 7, which was never allocated
	bad-extra.rep: line 5: unexpected '2'
	bad-no-operations.rep: line 4: the file ends with no operation
	bad-header.rep: line 1: expected header number 1 of four
	bad-utf16.rep: the file is UTF-16
	bad-empty.rep: the file ends after 0 of its four header numbers
	bad-gzip.rep: the file is compressed with gzip
	bad-named.rep.gz: the file is compressed with gzip
	cut.rep: the header counts 7 operations and the file has 3
	bad-cut.rep: line 8: the operation has no id; the file seems cut off
	too-large.rep: slab: line 5: 5000000 bytes is more than the largest block
END
equal 'a missing size is pointed out once' 1 "$(grep -c 'line 6 has no size' "$SCRATCH/forms.err")"
equal 'only the file that is cut is said to be' 1 "$(grep -c 'header counts' "$SCRATCH/forms.err")"
check 'the total is over the valid traces, and names the other' \
	grep -E '^total,slab,43,1163,False,0\.[0-9]+,.*,leaves out too-large.rep,' "$SCRATCH/forms.out"
equal 'a folder with a classic header has no weighted total' 0 \
	"$(grep -c ^weighted "$SCRATCH/forms.out")"

# 100 blocks of 3,000 bytes, one at a time: a page holds that, unless nothing is reused.
folder=$SCRATCH/lab
mkdir "$folder"
trace reuse "$(printf 'a 0 3000\\nf 0\\n%.0s' {1..100})" 2
trace outgrow "$(printf 'a 0 100000\\nf 0\\n%.0s' {1..20})" 3
trace both 'a 0 2000\na 1 50\nf 0\n' 1
trace neither 'a 0 10\n' 0
run lab replay TRACE="$folder" POLICY=all FORMAT=json LIMIT=1M SAMPLES=4 MAP=yes
equal 'a survey succeeds although bump runs out of memory' 0 "$status"
check 'and says so' grep -E 'outgrow.rep: bump: line [0-9]+: no memory for 100000 bytes' \
	"$SCRATCH/lab.err"
equal 'every policy replays a trace' '13 True' "$(query lab \
	'"%d %s" % (len(run["totals"]), all(r["valid"] for k, r in rows.items() if "reuse" in k[0]))')"
equal 'fit is one page with reuse' '(4096, True)' "$(query lab \
	'tuple(rows["reuse.rep", "explicit-lifo"][key] for key in ("fit_bytes", "fit_exact"))')"
equal 'fit and utilization are a hundredth without it' '(0.01, 0.01)' "$(query lab \
	'tuple(round(rows["reuse.rep", "bump"][key], 3) for key in ("fit", "utilization"))')"
equal 'the timeline has the peak and four samples' \
	'[(1, 3000), (50, 0), (100, 0), (150, 0), (200, 0)]' \
	"$(query lab '[(s["op"], s["live_bytes"]) for s in rows["reuse.rep", "slab"]["timeline"]]')"
equal 'the map shows the block that is live at the peak' "['3008']" "$(query lab '[line.split()[2]
	for line in rows["reuse.rep", "segregated"]["map"].splitlines() if line.startswith("used")]')"
equal 'the index weighs utilization and throughput 60 to 40' True "$(query lab 'all(
	abs(r["index"] - 60 * r["utilization"] - 40 * min(1, r["throughput_kops"] /
	rows[r["trace"], "kmalloc"]["throughput_kops"])) < 1e-6 for r in rows.values() if r["index"])')"
equal 'weights 1 and 2 count for utilization, and 1 and 3 for throughput' '[(True, 43, True)]' \
	"$(query lab '[(abs(2 * t["utilization"] - sum(rows[name, "buddy"]["utilization"]
		for name in ("both.rep", "reuse.rep"))) < 1e-9, t["operations"],
	abs(43 * t["instructions_per_op"] - 3 * rows["both.rep", "buddy"]["instructions_per_op"] -
		40 * rows["outgrow.rep", "buddy"]["instructions_per_op"]) < 1e-6)
	for t in run["weighted_totals"] if t["policy"] == "buddy"]')"

refuses 'an unknown policy is refused with the known ones' "'best'.*implicit-best" \
	make -s replay TRACE=tests/forms/classic.rep POLICY=best
refuses 'a missing trace is named' "no file or folder 'nowhere'" make -s replay TRACE=nowhere
refuses 'a folder needs a trace' 'has no .rep file' make -s replay TRACE=scripts
refuses 'a bad format is refused' 'expected one of text, csv, json' \
	make -s replay TRACE=tests/forms FORMAT=xml
refuses 'a bad size is refused' "RESERVE is '4X'" make -s replay TRACE=tests/forms RESERVE=4X
refuses 'an unknown suite is refused' 'expected all, or some of baseline' make -s bench SUITE=x
refuses 'a filter must match' 'no row of baseline matches' make -s bench SUITE=baseline FILTER=nothing
refuses 'a baseline must be a saved run' 'is not a run' make -s bench BASELINE=Makefile

# No real run is as cheap as one instruction, or as dear as a million.
cat >"$SCRATCH/saved.json" <<-END
	{"kernel": "", "suites": {"baseline": {"title": "", "score_name": "", "rows": [
		{"name": "1x24", "figures": {"kalloc": 1}},
		{"name": "1x200", "figures": {"kalloc": 1000000}}]}}}
END
run bench bench SUITE=baseline FILTER='^1x(24|200)$' BASELINE="$SCRATCH/saved.json" \
	SAVE="$SCRATCH/save.out"
check 'a regression fails the benchmark' test "$status" != 0
equal 'and only its row is marked' 1x24 "$(awk '/REGRESSED/ { print $1 }' "$SCRATCH/bench.out")"
equal 'the filtered rows are saved' "['1x24', '1x200', 'geometric mean of 2']" \
	"$(query save '[row["name"] for row in run["suites"]["baseline"]["rows"]]')"
