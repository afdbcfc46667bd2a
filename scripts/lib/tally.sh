# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs stages of tests, shows their failures as they come and counts the results.

. "$ROOT/scripts/lib/tap.sh"

cd "$ROOT" || exit
make_scratch
RESULTS=$SCRATCH/results
touch "$RESULTS"
# Each stage names its own kernel and runs all of its tests.
unset KERNEL FILTER

# count FILE: "N passed, N failed", and skips if there were any.
count() {
	awk '/^ok .*# SKIP/ { skipped++; next } /^ok / { passed++ } /^not ok / { failed++ }
		END { printf "%d passed, %d failed%s\n", passed, failed,
			skipped ? ", " skipped " skipped" : "" }' "$1"
}

# stage LABEL COMMAND...: COMMAND prints TAP lines. V=1 shows the passes too.
stage() {
	local start=$SECONDS log=$SCRATCH/stage.$BASHPID

	echo "== $1"
	run_tests "$@" | tee "$log" | sed -u "$([[ -n ${V:-} ]] || echo '/^ok /d')"
	cat "$log" >>"$RESULTS"
	echo "   $1: $(count "$log") in $((SECONDS - start)) s"
}

# kunit_results KERNEL: a TAP line for each case that kunit.py ran.
kunit_results() {
	scripts/kunit --kernel "$1" '*' --json="$SCRATCH/kunit.json" >"$SCRATCH/kunit.out" || {
		grep -v '\[PASSED\]' "$SCRATCH/kunit.out" >&2
		kunit_cases
		return 1
	}
	kunit_cases
}

kunit_cases() {
	[[ -e $SCRATCH/kunit.json ]] || return 0
	jq -r 'recurse(.sub_groups[]) | .name as $group | .test_cases[] |
		"\(if .status == "PASS" or .status == "SKIP" then "ok" else "not ok" end)" +
		" - \($group).\(.name)\(if .status == "SKIP" then " # SKIP" else "" end)"' \
		"$SCRATCH/kunit.json"
	rm "$SCRATCH/kunit.json"
}

kunit_stage() {
	require jq:jq
	stage "KUnit on $1" kunit_results "$1"
}

# side_by_side FUNCTION FUNCTION: most stages keep only one core busy.
side_by_side() {
	local first

	"$1" &
	first=$!
	"$2"
	wait "$first"
}

finish() {
	echo "== $SECONDS s in all"
	grep '^not ok ' "$RESULTS" || true
	count "$RESULTS"
	! grep -q '^not ok ' "$RESULTS"
}
