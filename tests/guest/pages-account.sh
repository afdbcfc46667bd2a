# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.1 6.12 6.12-rt 7.3
# guest: --file tests/stress/client.sh --file tests/guest/lib/tenant.sh
# guest: --cpus 2 --mem 320M --append init_on_alloc=0 --qemu '-device edu'
# Who pays for an arena's pages, and what happens when the machine has no more.

# shellcheck source=tests/guest/lib/tenant.sh
. /data/tenant.sh

GROUP=/tmp/cgroup/tenant
mkdir -p /tmp/cgroup
mount -t cgroup2 none /tmp/cgroup
echo +memory >/tmp/cgroup/cgroup.subtree_control
mkdir $GROUP
echo 8M >$GROUP/memory.max

# in_group COMMAND...: the shell itself joins, so that no process has to start in a full group.
in_group() {
	echo $$ >$GROUP/cgroup.procs
	"$@"
	echo $$ >/tmp/cgroup/cgroup.procs
}

# charged NAME OPERATOR BYTES
charged() {
	holds "$1" "$(cat $GROUP/memory.current)" "$2" "$3"
}

# stopped NAME: the last command took between half of the group's 8M and all of it, in 64K.
stopped() {
	equal "$1" "1 ($result)" "$((result > 64 && result <= 128)) ($result)"
}

tenant create 0 0
in_group tenant take 64 $((64 * K))
charged "a plain call is not charged" -lt $M
for gfp in account atomic-account; do
	tenant create 0 0
	tenant gfp 0 0 0 $gfp
	in_group tenant take 64 $((64 * K))
	charged "growth for a call with gfp $gfp is charged" -ge $((4 * M))
	tenant release
	in_group tenant exhaust 3200 $((64 * K))
	stopped "and fails at the cgroup's limit"
	charged "trimming takes the charge away" -lt $M
done

in_group tenant create $((2 * M)) 0 0 account
charged "with the account flag, the creator pays for the reserve" -ge $((2 * M))
tenant take 64 $((64 * K))
charged "for another's growth" -ge $((4 * M))
tenant gfp 0 0 0 atomic
tenant release
tenant exhaust 3200 $((64 * K))
stopped "and for the worker's, up to its limit"
in_group tenant create 0 0 0 account,virtual
counts "a virtual block within the cgroup's limit is served" -eq 1 exhaust 1 $((6 * M))
counts "and one beyond it is not" -eq 0 exhaust 1 $((20 * M))
equal "no task of the cgroup was killed" 0 "$(field oom $GROUP/memory.events)"

tenant take 1 $M
check "the cgroup can go before the arena" rmdir $GROUP
counts "which goes on growing" -eq 1 take 1 $((5 * M))
tenant destroy
umount /tmp/cgroup

meminfo() {
	echo 1 >/proc/sys/vm/stat_refresh
	awk -v name="$1:" '$1 == name { print $2 * 1024 }' /proc/meminfo
}

reclaimable() {
	echo $(($(meminfo KReclaimable) - $(meminfo SReclaimable)))
}

tenant create 0 0
tenant take 30000 2000
holds "live blocks do not count as reclaimable" "$(reclaimable)" -le $((4 * M))
available=$(meminfo MemAvailable)
tenant release
for _ in $(seq 100); do
	[ "$(reclaimable)" -lt $((55 * M)) ] || break
	usleep 100000
done
holds "a freed spike shows in KReclaimable" "$(reclaimable)" -ge $((55 * M))
holds "and in MemAvailable" "$(meminfo MemAvailable)" -ge $((available + 45 * M))
counts "reclaim is credited with it" -ge $((55 * M / 4096)) credit
equal "and it shows no more" 0 "$(reclaimable)"

for flags in '' virtual; do
	tenant create 0 0 0 $flags
	counts "with no limit and flags '$flags', an arena takes the machine and then fails" \
		-ge $((128 * M / 4000)) exhaust $ALL 4000
done
counts "a virtual block nearly as large as the machine fails" -eq 0 take 1 \
	$(($(meminfo MemTotal) - M))
held "and leaves nothing behind" -eq 0
vmstat oom_kill
equal "no task was killed for any of that" 0 "$result"

counts "an arena takes most of the machine" -eq 160 take 160 $M
dmesg -c >/dev/null
echo 'expect-warning: invoked oom-killer|dd: page allocation failure' >/dev/kmsg
sh -c 'echo 1000 >/proc/self/oom_score_adj; exec dd if=/dev/zero of=/dev/null bs=200M count=1' \
	2>/dev/null
vmstat oom_kill
equal "a process that wants the rest is killed" 1 "$result"
equal "the log names the largest arenas, in order" "tenant 160 default 4" \
	"$(dmesg | awk '/kalloc: arena .* holds/ { print $(NF - 9), int($(NF - 7) / 4096) * 4 }' |
		head -n 2 | xargs)"
