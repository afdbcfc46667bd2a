# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# In a guest: runs the named tests from /data, each with no module loaded. A test is bound
# to CPU 0 until it says otherwise, since what a call does depends on its CPU's cache.

. /tap.sh

loaded() {
	awk '/\(O/ && !/permanent/ { print $1 }' /proc/modules
}

for test; do
	dmesg -c >/dev/null
	run_tests "${test%.sh}" taskset 1 sh "/data/$test" 2>&1
	# Newest first, so clients go before what they use.
	for module in $(loaded); do
		rmmod "$module" || echo "not ok - ${test%.sh}: cannot unload $module"
	done
	# Ends the test's expect-warning lines; see scripts/scan-log.
	echo "ok - end of $test" >/dev/kmsg
done
