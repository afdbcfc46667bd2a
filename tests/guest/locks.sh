# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.12 7.3 local
# guest: --file tests/guest/lib/puppet.sh
# No lock that all CPUs share lies on the steady path of blocks up to 8 KiB.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

BLOCKS=500
CALLS=$((2 * 20 * BLOCKS))

# round MAX: each CPU in turn renews blocks of its own, and leaves a copy of the locks file.
round() {
	cat locks >/tmp/locks
	for cpu in 0 1 2 3; do
		taskset -p $((1 << cpu)) $$ >/dev/null
		puppet renew $((cpu * BLOCKS)) $BLOCKS "$1"
		cat locks >>/tmp/locks
	done
}

# The most times that every CPU has taken one and the same lock in the last round.
shared() {
	awk '$1 == "heap" { turn++; next }
		turn == 2 || (turn > 2 && $3 - last[$1] < least[$1]) { least[$1] = $3 - last[$1] }
		{ last[$1] = $3 }
		END { for (heap in least) if (least[heap] > most) most = least[heap]; print most + 0 }' \
		/tmp/locks
}

load
for max in 200 $((8 * K)); do
	create a $((16 * M)) 0
	round $max && round $max
	holds "up to $max bytes: CPUs share no lock in over 1 call in 1,000" "$(shared) * 1000 <= $CALLS"
done
holds "the file adds up to lock_acquisitions" \
	"lock_acquisitions == $(awk '{ sum += $3 } END { print sum }' locks)"

create a $((16 * M)) 0 slab no-cache
round 200
holds "without caches, they do share one" "$(shared) >= $CALLS / 2"
