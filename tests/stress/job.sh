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
ARENAS=$ARENAS+slab::reclaim+slab::in+buddy+simple-segregated+bump
HEAPS='implicit-first implicit-next implicit-best explicit-lifo explicit-address explicit-best
	segregated-pow2 segregated'
# How far the count of unexplained pages may drift. It has been seen to reach 23.
NOISE=32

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

	until [ -e $KALLOC/arenas/stress-16 ] || [ -e /tmp/stop ]; do
		usleep 50000
	done
	until [ -e /tmp/stop ]; do
		for action; do
			! "$action" 2>/dev/null || echo "$action" >>/tmp/done
		done
		usleep "$pause"
	done
}

# Pages that are neither free nor on any of the kernel's own accounts; the median of five.
# Loading modules splits the kernel's direct map, at a page table for each 2M and each 1G.
unexplained_pages() {
	# The first pass of the shrinkers frees some that the boot left behind.
	shrinker
	for _ in 1 2 3 4 5; do
		usleep 100000
		awk 'BEGIN { printf "1" >"/proc/sys/vm/stat_refresh"; close("/proc/sys/vm/stat_refresh") }
			$1 == "managed" { pages += $2 }
			/^ *(count:|nr_(free|anon|file|page_table)_pages|nr_slab_.*) / { pages -= $2 }
			$1 == "VmallocUsed:" || $1 == "Percpu:" { pages -= $2 / 4 }
			$1 == "DirectMap4k:" { pages -= $2 / 2048 }
			$1 == "DirectMap1G:" { pages += $2 / 1048576 }
			END { print int(pages) }' /proc/zoneinfo /proc/meminfo
	done | sort -n | sed -n 3p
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
	"$(grep -hE '^(operations_in_.*|audits|bad_calls|waits|reclaims) ' /tmp/counts | cat - /tmp/actions | grep ' 0$')"
equal "the checker finds the busy arenas sound" "" "$(cat /tmp/damage)"
equal "no line is printed from under the scheduler's locks" 0 "$(field early_lines /tmp/counts)"
equal "only the foreign pointers are taken for such" "$(field bad_calls /tmp/counts)" "$(field bad_frees)"
rmmod kalloc

check "$2 load and unload cycles" cycles "$2"
lost=$(($(unexplained_pages) - before))
echo "# unexplained_pages $lost"
holds "no page is lost" $lost -lt $NOISE
