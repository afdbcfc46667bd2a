# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.12
# The guest outlives the kernel's patching of code that other CPUs run; see stale-int3.c.

. /tap.sh

wakers=''
for cpu in 1 2 3; do
	taskset $((1 << cpu)) sh -c 'while :; do usleep 1; done' &
	wakers="$wakers $!"
done

# Each write patches the scheduler.
patch_often() {
	for _ in $(seq 50); do
		echo 1 >/proc/sys/kernel/sched_schedstats && echo 0 >/proc/sys/kernel/sched_schedstats ||
			return
	done
}

[ -n "${GUEST_KVM:-}" ] || check "stale int3s are run again" test -e /sys/module/stale_int3
check "the scheduler is patched while it runs" patch_often
# shellcheck disable=SC2086 # a list of numbers
kill $wakers
