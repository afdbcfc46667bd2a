# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# A measurement, not a test: what reading a large arena's map costs, and how long it
# keeps a real-time user of the arena waiting. docs/debugfs.md has the command.

# shellcheck source=puppet.sh
. /data/puppet.sh

now_ms() {
	awk '{ print $1 * 1000 }' /proc/uptime
}

load
sleep 5 # for the threads that the boot left running
puppet gfp 0 0 0 nowarn
for size in 256 1024; do
	create large $((size * M)) 0 slab no-cache
	puppet alloc 0 1 $((64 * K))
	puppet fill 0 0 248
	puppet free 0 1
	read_stats
	start=$(now_ms)
	cat map >/dev/null
	echo "$size MiB, $((live_blocks)) blocks: $((($(now_ms) - start) * 1000000 / live_blocks)) ns a block"

	puppet start 0 0 0 tick
	await_rounds 100
	for reader in 'sleep 1' 'cat map'; do
		echo 0 >$PUPPET/worst_ns
		$reader >/dev/null
		echo "  worst wait during $reader: $(cat $PUPPET/worst_ns) ns"
	done
	puppet stop
done
