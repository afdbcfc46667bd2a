# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/stress/client.sh
# A loaded module while the machine changes: CPUs, memory and the limit.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

# eventually COMMAND...: gives a worker up to 10 seconds.
eventually() {
	local tries=0

	until "$@" 2>/dev/null; do
		[ $((tries += 1)) -le 200 ] || return
		usleep 50000
	done
}

grown() {
	[ "$(field reserved_bytes)" -gt "$1" ]
}

load reserve=1M limit=16M
taskset -p 4 $$ >/dev/null
probe hold 200 64 && probe hold 50 700 && probe release
taskset -p 1 $$ >/dev/null
cached=$(field cached_bytes)
holds "a CPU caches what it frees" "$cached" -gt 0
set_online 1 0
equal "another CPU going offline leaves that alone" "$cached" "$(field cached_bytes)"
set_online 2 0
equal "its own going offline empties its cache" "0 0" "$(field cached_bytes) $(field used_bytes)"
set_online 1 1 && set_online 2 1
taskset -p 4 $$ >/dev/null
probe hold 200 64 && probe release
holds "back online, it caches again" "$(field cached_bytes)" -gt 0

probe hold 3000 64 && probe hold 2000 3000
echo 2 >/proc/sys/vm/drop_caches
holds "the shrinker leaves chunks that are in use" "$(field reserved_bytes)" -gt 6000000
check "and their blocks" probe release
holds "freeing gives no page back by itself" "$(field reserved_bytes)" -gt 6000000
taskset -p 1 $$ >/dev/null
echo 2 >/proc/sys/vm/drop_caches
equal "the shrinker gives back all but the reserve" $MIB "$(field reserved_bytes)"

probe hold 2000 3000
held=$(field reserved_bytes)
echo 2M >$DEFAULT/limit
equal "a limit below what is live is taken" $((2 * MIB)) "$(field limit_bytes)"
refuses "it stops growth" "memory" probe hold 2000 3000
holds "and the arena holds no more than before" "$(field reserved_bytes)" -le "$held"
check "live blocks are untouched" probe release
echo 1M >$DEFAULT/limit
equal "lowering it gives back empty chunks" $MIB "$(field reserved_bytes)"
refuses "a limit below the reserve is refused" Invalid sh -c "echo 512K >$DEFAULT/limit"
echo 8M >$DEFAULT/limit
check "raising it allows growth" probe hold 2000 3000

load reserve=256K limit=8M
check "atomic calls use most of the reserve" probe hold_atomic 60 4000
check "a worker tops the arena up" eventually grown 262144
equal "before any call has failed" 0 "$(field failures)"
refuses "an atomic call does not grow the arena" memory probe hold_atomic 1 $MIB
check "but the worker makes room for the next" eventually probe hold_atomic 1 $MIB

# kfree() warns of a page that is no large kmalloc, and takes it off the slab counters.
echo 'expect-warning: free_large_kmalloc' >/dev/kmsg
load reserve=256K limit=0
probe hold 1 64 && probe stray_kfree
# Newer kernels stop at the warning, and leave kalloc nothing to find.
if dmesg | grep -q 'Not a kmalloc allocation'; then
	check "after kfree() of a block, it stays the arena's" probe release
	equal "and the arena is sound" ok "$(cat $DEFAULT/check)"
	exit
fi
for blocks in '1000 64' '3 3000' '5 20000'; do
	count=${blocks% *}
	load reserve=256K limit=0
	probe hold "$blocks" && probe stray_kfree
	check "after kfree() of $count blocks, they and their pages stay the arena's" probe release
	equal "check reports it once" "damaged: see the kernel log|ok" \
		"$(cat $DEFAULT/check)|$(cat $DEFAULT/check)"
	equal "and counts each" "$count" "$(field bad_frees)"
done

# reported_by COMMAND...
reported_by() {
	load reserve=256K && probe hold 1000 1000 && probe stray_kfree && probe release &&
		dmesg -c >/dev/null && "$@" && dmesg | grep 'kfree() was called 1000 times'
}

check "trim reports it" reported_by sh -c "echo 1 >$DEFAULT/trim"
check "destroying the arena reports it" reported_by unload
