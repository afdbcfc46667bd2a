# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# In a guest: driving the modules of this folder, and reading what kalloc says.

. /tap.sh

KALLOC=/sys/kernel/debug/kalloc
DEFAULT=$KALLOC/arenas/default
# shellcheck disable=SC2034 # for the tests
MIB=1048576

# load [PARAMETER...]: loads kalloc and the probe, afresh.
load() {
	unload
	insmod /modules/kalloc.ko "$@" && insmod /modules/kalloc_probe.ko
}

unload() {
	[ ! -d /sys/module/kalloc_probe ] || rmmod kalloc_probe kalloc
}

# probe COMMAND [COUNT [SIZE]]: see probe.c.
probe() {
	echo "$*" >/sys/module/kalloc_probe/parameters/do
}

# measure COMMAND [COUNT [SIZE]]: prints the command's result.
measure() {
	probe "$@" && cat /sys/module/kalloc_probe/parameters/result
}

# field NAME [FILE]: from "name value" lines; by default, the default arena's stats.
field() {
	local name value

	while read -r name value; do
		[ "$name" != "$1" ] || echo "$value"
	done <"${2:-$DEFAULT/stats}"
}

# holds NAME A OPERATOR B: compares two numbers, and shows them if it fails.
holds() {
	if test "$2" "$3" "$4"; then
		echo "ok - $1"
	else
		equal "$1" "$3 $4" "$2"
	fi
}

# set_online CPU 0|1
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

# inject FACILITY [SETTING=VALUE...]: sets up the kernel's fault injection, for marked tasks only.
inject() {
	local folder="/sys/kernel/debug/$1" setting
	shift

	for setting in task-filter=Y ignore-gfp-wait=N verbose=0 times=-1 "$@"; do
		echo "${setting#*=}" >"$folder/${setting%=*}"
	done
}

# nmi_share: of the last run's calls in NMI, those that were refused.
nmi_share() {
	awk '{ count[$1] = $2 } END {
		printf "%d of %d calls in NMI were refused (%.3f%%), %d of them on top of a kprobe\n",
			count["nmi_refusals"], count["nmi_requests"],
			100 * count["nmi_refusals"] / count["nmi_requests"], count["nmi_refusals_over_kprobe"]
	}' /tmp/counts
}

# stress_run [PARAMETER...]: one run of kalloc_stress, with its counts left in /tmp/counts.
stress_run() {
	local status

	modprobe kalloc_stress "$@" || return
	cat /sys/kernel/debug/kalloc_stress >/tmp/counts
	status=$?
	rmmod kalloc_stress
	[ $status = 0 ] && [ "$(field errors /tmp/counts)" = 0 ] && return
	dmesg | grep kalloc | grep -vE 'failed:|took too long' | tail -n 20
	return 1
}
