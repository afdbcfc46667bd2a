# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Usage, in a guest: job.sh OPERATIONS CYCLES SEED
#
# Runs kalloc_stress while this script disturbs its arenas in every way that a
# user can, and then loads and unloads kalloc CYCLES times.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

# The default comes up most. The heaps are stress-0 to stress-3.
ARENAS=segregated+explicit-address:footers+implicit-next:defer-coalesce+explicit-best:debug
ARENAS=$ARENAS+slab+slab+slab+slab+slab+slab:no-cache+slab:debug,track+slab:dma
ARENAS=$ARENAS+slab::reclaim+slab::in+slab:virtual:small+slab::device+slab:account
ARENAS=$ARENAS+buddy+simple-segregated+bump
HEAPS='implicit-first implicit-next implicit-best explicit-lifo explicit-address explicit-best
	segregated-pow2 segregated'
# How far the count of unexplained pages may drift.
NOISE=8

# pick WORD...: sets PICKED.
pick() {
	# shellcheck disable=SC3028 # busybox has it
	shift $((RANDOM % $#))
	PICKED=$1
}

# tell PATTERN FILE TEXT: writes to one of the matching arenas.
tell() {
	# shellcheck disable=SC2086 # a glob
	pick $KALLOC/arenas/stress-$1
	echo "$3" >"$PICKED/$2"
}

hotplug() {
	pick 1 2 3
	set_online "$PICKED" 0 && usleep 200000 && set_online "$PICKED" 1
}

shrinker() {
	echo 2 >/proc/sys/vm/drop_caches
}

trim() {
	tell '*' trim 1
}

limit() {
	pick 64K 256K 1M 4M 4M 64M
	tell '*' limit "$PICKED"
}

policy() {
	# shellcheck disable=SC2086 # words
	pick $HEAPS
	tell '[0-3]' policy "$PICKED"
}

faults() {
	pick '0 0' '0 0' '0 0' '5 100'
	tell '*' fail "$PICKED"
}

min_free() {
	pick 0 0 16K 1M
	tell '*' min_free "$PICKED"
}

track() {
	pick 0 0 1
	tell '*' track "$PICKED"
}

reader() {
	local file

	pick "$KALLOC"/arenas/stress-*
	for file in check map classes histogram locks owners; do
		[ ! -e "$PICKED/$file" ] || set -- "$@" "$PICKED/$file"
	done
	cat $KALLOC/stats "$@" >/tmp/read
	! grep damaged /tmp/read >>/tmp/damage
}

progress() {
	local now count

	IFS=. read -r now _ </proc/uptime
	[ "$now" -ge $((${shown:=$now} + 30)) ] || return
	shown=$now
	read -r count </sys/module/kalloc_stress/parameters/progress && echo "# so_far $count"
}

# disturb PAUSE ACTION...: in turn, from the start of the run to its end.
# An action fails if its arena is just being replaced.
disturb() {
	local pause="$1" action
	shift

	until [ -e $KALLOC/arenas/stress-19 ] || [ -e /tmp/stop ]; do
		usleep 50000
	done
	until [ -e /tmp/stop ]; do
		for action; do
			! "$action" 2>/dev/null || echo "$action" >>/tmp/done
		done
		usleep "$pause"
	done
}

# Pages that are neither free nor on any of the kernel's own accounts.
unexplained_pages() {
	# kfree_rcu() keeps its lists in such pages, until a shrinker and then a grace period have run.
	for _ in 1 2 3; do
		shrinker && usleep 300000
	done
	awk -f /data/unexplained.awk
}

cycle() {
	load reserve=5000K && probe hold 500 100 && probe hold 60 100000 && unload
}

# cycles COUNT
cycles() {
	for _ in $(seq "$1"); do
		cycle || return
	done
}

RANDOM=$3
touch /tmp/done /tmp/damage
# The kernel itself takes a few dozen more pages over its first loads of a module.
cycles $(($2 / 2 + 1))
# Each process's stack has new addresses, until some 130M have been used. Their page tables
# stay for good and are on no account, so have them made now.
load && probe map_ahead 512 $((MIB / 2)) && unload
before=$(unexplained_pages)

if [ -d /sys/kernel/debug/fail_page_alloc ]; then
	inject fail_page_alloc min-order=0 probability=10
	inject failslab probability=1
fi
modprobe kalloc
disturb 500000 hotplug progress &
disturb 100000 shrinker trim limit min_free track policy faults &
disturb 100000 reader &
check "$1 operations: blocks stay intact and every free arrives" \
	stress_run arenas=$ARENAS recycle=1 operations="$1" seed="$3"
touch /tmp/stop
wait
sed 's/^/# /' /tmp/counts
echo "# in arenas that are often full, $(nmi_share)"
for action in hotplug shrinker trim limit min_free track policy faults reader; do
	echo "$action $(grep -c $action /tmp/done)"
done | tee /tmp/actions | sed 's/^/# /'
equal "every context and disturbance took part" "" \
	"$(grep -hE '^(operations_in_.*|audits|bad_calls|waits|reclaims|mappings) ' /tmp/counts | cat - /tmp/actions | grep ' 0$')"
equal "the checker finds the busy arenas sound" "" "$(cat /tmp/damage)"
equal "no line is printed from under the scheduler's locks" 0 "$(field early_lines /tmp/counts)"
equal "only the foreign pointers are taken for such" "$(field bad_calls /tmp/counts)" "$(field bad_frees)"
rmmod kalloc

check "$2 load and unload cycles" cycles "$2"
lost=$(($(unexplained_pages) - before))
echo "# unexplained_pages $lost"
holds "no page is lost" $lost -lt $NOISE
