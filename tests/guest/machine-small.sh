# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.1 6.12 7.3
# guest: --file tests/stress/client.sh
# guest: --cpus 2 --mem 192M --append 'init_on_alloc=0 init_on_free=1'
# A small machine that wipes what it frees: init_on_free, and real memory pressure.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

for parameter in policy=slab policy=segregated policy=buddy flags=track; do
	load $parameter
	for size in 24 200 3000 70000; do
		left="$left $(measure left_after_free 1 $size)"
	done
	equal "with $parameter, init_on_free wipes blocks" " 0 0 0 0" "$left"
	left=
	for size in 24 200 3000 70000; do
		left="$left $(measure left_after_alloc 5 $size)"
	done
	equal "and new blocks hold no old link or tag" " 0 0 0 0" "$left"
	left=
done

load reserve=1M limit=32M
probe hold 3000 64 && probe hold 4000 5000 && probe release
holds "the arena holds free memory" "$(field reserved_bytes)" -gt 20000000
probe squeeze
equal "memory pressure takes all but the reserve" $MIB "$(field reserved_bytes)"
check "the arena grows again afterwards" probe hold 4000 5000
