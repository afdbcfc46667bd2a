#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The harness must be able to fail: log scanning, result counting and the guest's channel.

. "$(dirname "$0")/../scripts/lib/common.sh"
. "$ROOT/scripts/lib/tap.sh"

make_scratch
WARNING='WARNING: CPU: 0 PID: 1 at src/heap.c:7 split+0x1/0x2'

# scan LINE...: scans a console log of these lines.
scan() {
	printf '[    1.000000] %s\r\n' "$@" >"$SCRATCH/log"
	scripts/scan-log "$SCRATCH/log"
}

for report in "$WARNING" 'BUG: KASAN: use-after-free in f' 'BUG: KCSAN: data-race in f / g' \
	'WARNING: possible recursive locking detected' '[ BUG: Invalid wait context ]' \
	'Oops: general protection fault' 'kmemleak: 1 new suspected memory leaks' \
	'rcu: INFO: rcu_preempt self-detected stall on CPU'; do
	refuses "the log scan finds '$report'" . scan "$report"
done
check "a quiet log passes" scan 'kalloc: DEBUG: ready'
check "the reboot is not scanned" scan 'guest: exit status 0' "$WARNING"
check "a declared report passes" scan '# case: expect-warning: heap.c.* split' "$WARNING"
refuses "a declaration excuses no other report" split scan 'expect-warning: merge' "$WARNING"
refuses "a declaration ends with its test" split \
	scan 'expect-warning: split' '    ok 1 case' "$WARNING"

equal "a silent test fails" "not ok - t: no results" "$(run_tests t true)"
equal "a test that dies fails" $'ok - t: a\nnot ok - t: exit status 3' \
	"$(run_tests t sh -c 'echo ok - a; exit 3')"

refuses "an unknown kernel is named" "unknown kernel '5.4'" scripts/guest --kernel 5.4 /dev/null
refuses "a missing file is named" "cannot read 'no such'" scripts/guest --file 'no such' /dev/null

odd="it's a \$file"
head -c 1M /dev/urandom >"$SCRATCH/$odd"
cat >"$SCRATCH/job" <<'END'
cat "/data/$1"
echo 'WARNING: allowed' >/dev/kmsg
exit 7
END
status=0
scripts/guest --cpus 1 --file "$SCRATCH/$odd" --expect allowed "$SCRATCH/job" "$odd" \
	>"$SCRATCH/out" 2>/dev/null || status=$?
equal "a guest's status is its script's" 7 $status
check "a guest's arguments and output arrive unchanged" cmp "$SCRATCH/$odd" "$SCRATCH/out"

echo "echo '$WARNING' >/dev/kmsg" >"$SCRATCH/job"
refuses "a kernel report fails a guest" 'not expected' scripts/guest --cpus 1 "$SCRATCH/job"
