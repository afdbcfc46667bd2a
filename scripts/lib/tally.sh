# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs stages of tests, shows their failures as they come and counts the results.

. "$ROOT/scripts/lib/tap.sh"

cd "$ROOT" || exit
make_scratch
RESULTS=$SCRATCH/results
touch "$RESULTS"
stages=0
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

	# The other lane may have taken it.
	mkdir "$SCRATCH/taken.$((++stages))" 2>/dev/null || return 0
	echo "== $1"
	run_tests "$@" | tee "$log" | sed -u "$([[ -n ${V:-} ]] || echo '/^ok /d')"
	cat "$log" >>"$RESULTS"
	echo "   $1: $(count "$log") in $((SECONDS - start)) s"
}

# kunit_results KERNEL: a TAP line for each case that kunit.py ran.
kunit_results() {
	local out=$SCRATCH/kunit-$1 status=0

	scripts/kunit --kernel "$1" '*' --json="$out.json" >"$out" || status=$?
	((status == 0)) || grep -v '\[PASSED\]' "$out" >&2
	[[ ! -e $out.json ]] || jq -r 'recurse(.sub_groups[]) | .name as $group | .test_cases[] |
		"\(if .status == "PASS" or .status == "SKIP" then "ok" else "not ok" end)" +
		" - \($group).\(.name)\(if .status == "SKIP" then " # SKIP" else "" end)"' \
		"$out.json"
	return $status
}

kunit_stage() {
	require jq:jq
	stage "KUnit on $1" kunit_results "$1"
}

# guest_stage KERNEL [NAME...]: those of tests/guest, or all of them.
guest_stage() {
	local names=("${@:2}")

	names=("${names[@]/%/.sh}")
	stage "guest tests on $1" scripts/guest-tests "$1" "${names[@]/#/tests/guest/}"
}

# in_two_lanes FUNCTION: runs its stages two at a time, as most keep only one core busy.
in_two_lanes() {
	local first

	"$1" &
	first=$!
	"$1"
	wait "$first"
}

finish() {
	echo "== $SECONDS s in all"
	grep '^not ok ' "$RESULTS" || true
	count "$RESULTS"
	! grep -q '^not ok ' "$RESULTS"
}
