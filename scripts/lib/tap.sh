# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Test results as TAP lines, for host scripts and for guests, where this is /tap.sh.

# check NAME COMMAND...: passes if COMMAND does; shows its output if not.
check() {
	local name="$1" output
	shift

	if output=$("$@" 2>&1); then
		echo "ok - $name"
	else
		echo "not ok - $name"
		printf '%s\n' "$output" | tail -n 40 | sed 's/^/#   /'
	fi
}

# equal NAME EXPECTED ACTUAL
equal() {
	if [ "$2" = "$3" ]; then
		echo "ok - $1"
	else
		echo "not ok - $1"
		printf 'expected: %s\nactual:   %s\n' "$2" "$3" | sed 's/^/#   /'
	fi
}

# refuses NAME REGEX COMMAND...: passes if COMMAND fails and its output matches.
refuses() {
	local name="$1" regex="$2" output
	shift 2

	if output=$("$@" 2>&1); then
		equal "$name" "a failure" "success: $output"
	elif printf '%s\n' "$output" | grep -Eq -- "$regex"; then
		echo "ok - $name"
	else
		equal "$name" "a message like /$regex/" "$output"
	fi
}

# skip NAME REASON
skip() {
	echo "ok - $1 # SKIP $2"
}

# run_tests LABEL COMMAND...: passes on COMMAND's results, labelled, and adds a
# failure if it reports none, or ends badly without having reported why.
run_tests() {
	local label="$1" line results=0 failures=0
	shift

	{ "$@" </dev/null && printf '\nrun_tests: 0\n' || printf '\nrun_tests: %s\n' $?; } |
		while IFS= read -r line; do
			case $line in
			'') ;;
			'ok '*)
				results=$((results + 1))
				printf '%s\n' "ok - $label: ${line#ok - }"
				;;
			'not ok '*)
				failures=$((failures + 1))
				printf '%s\n' "not ok - $label: ${line#not ok - }"
				;;
			'run_tests: 0')
				[ $((results + failures)) -gt 0 ] || echo "not ok - $label: no results"
				;;
			'run_tests: '*)
				[ "$failures" -gt 0 ] || echo "not ok - $label: exit status ${line#* }"
				;;
			*) printf '%s\n' "$line" ;;
			esac
		done
}
