# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.1 6.12 6.12-rt 7.3
# guest: --file tests/stress/client.sh
# Debian's kernels have init_on_alloc on, and init_on_free off.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

for parameter in policy=slab policy=segregated flags=track; do
	load $parameter
	holds "with $parameter, a free leaves the bytes" "$(measure left_after_free 1 3000)" -gt 90
	# Often enough to go through the caches too.
	for size in 24 200 3000 70000; do
		left="$left $(measure left_after_alloc 5 $size)"
	done
	equal "and init_on_alloc wipes them" " 0 0 0 0" "$left"
	left=
done
