# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.12-rt 7.3
# guest: --file tests/guest/lib/puppet.sh
# guest: --cpus 2 --append isolcpus=1
# An isolated CPU is given none of kalloc's work, and is not interrupted for nothing.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

load
create a $((256 * K)) $((8 * M))
echo 1 >$TRACING/events/kalloc/kalloc_grow/enable
puppet start 1 0 1000 hog
await_rounds 4000
puppet stop
echo 0 >$TRACING/events/kalloc/enable
equal "a busy real-time task's arena is topped up from the other CPU" '[000]' \
	"$(awk '/kalloc_grow/ { print $2 }' $TRACING/trace | sort -u)"

calls_to_cpu_1() {
	awk '$1 == "CAL:" { print $3 }' /proc/interrupts
}

for reserve in $M $((16 * K)); do
	create a "$reserve" $M
	taskset -p 2 $$ >/dev/null
	puppet alloc 0 1000 200
	puppet free 0 1000 2
	taskset -p 1 $$ >/dev/null
	before=$(calls_to_cpu_1)
	for _ in 1 2 3; do
		echo 2 >/proc/sys/vm/drop_caches
	done
	equal "with a reserve of $((reserve / K))K, the shrinker sends it no IPI" "$before" "$(calls_to_cpu_1)"
	holds "it keeps its cache" 'cached_bytes > 0'
	echo 1 >trim
	holds "a trim, which a user asks for, does reach it" "!cached_bytes && $(calls_to_cpu_1) > $before"
done
