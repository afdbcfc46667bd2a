# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Runs in a guest: plays /data/commands, and ends each reply with a line "\f".
# To the commands of kalloc_bench.ko it adds
#   read FILE            show a file under kalloc's folder in debugfs
#   write FILE TEXT      write to one
#   locks                show the open arena's locks, if it lists them
#   map ARGS             replay up to the peak and show the arena's map
#   each POLICIES CMD    CMD for each of "all" or "a,b,...", after a line "\vPOLICY"

# Uses the shell's own read: a process that exits leaves work for the next command to count.
module() {
	local failed='' line

	echo "$*" 2>/dev/null >kalloc_bench || failed=y
	while read -r line; do
		case $failed$line in
		y*unsupported=*) ;;
		y*error=*) line="$line	log=$(dmesg -c | sed -n 's/^[^]]*] kalloc: //p' | tail -n 1)" ;;
		esac
		printf '%s\n' "$line"
	done <kalloc_bench
}

run() {
	local verb="$1" names policy
	shift

	case $verb in
	read) cat "kalloc/$1" ;;
	write) echo "$2" >"kalloc/$1" ;;
	locks) [ ! -e kalloc/arenas/open/locks ] || cat kalloc/arenas/open/locks ;;
	hostile)
		# A report of damage on the serial console would be the longest stretch of all.
		dmesg -n 1
		# So would the turn that the scheduler gives ordinary tasks ahead of real-time ones.
		if [ -d sched/fair_server ]; then
			echo 0 >sched/fair_server/cpu0/runtime
		else
			echo -1 >/proc/sys/kernel/sched_rt_runtime_us
		fi
		module hostile "$@"
		dmesg -n 7
		;;
	map)
		module replay stop=peak "$@" >/dev/null
		[ ! -e kalloc/arenas/bench ] || cat kalloc/arenas/bench/map
		;;
	each)
		names=$1
		shift
		[ "$names" != all ] || names=$(module policies | cut -d= -f2)
		for policy in $(echo "$names" | tr , ' '); do
			printf '\v%s\n' "$policy"
			run "$@" "policy=$policy"
		done
		;;
	*) module "$verb" "$@" ;;
	esac
}

set -ef
modprobe kalloc_bench
dmesg -c >/dev/null
cd /sys/kernel/debug
# Until the kernel's random pool is seeded, each new slab costs kmalloc 10,000
# instructions more, to shuffle it. With RDRAND this does not wait.
head -c 1 /dev/random >/dev/null
# Threads that the boot left running would be counted against the first workload.
sleep "$1"
printf 'kernel=%s\tkvm=%s\n\f\n' "$(uname -r)" "${GUEST_KVM:-n}"

while read -r command; do
	# shellcheck disable=SC2086 # a list of words
	run $command
	printf '\f\n'
done </data/commands
rmmod kalloc_bench kalloc
