# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.1 6.12 6.12-rt 7.3
# guest: --file tests/stress/client.sh --file tests/guest/lib/tenant.sh
# guest: --cpus 2 --mem 320M --append init_on_alloc=0 --qemu '-device edu'
# How well whole pages are used, and that they go back.

# shellcheck source=tests/guest/lib/tenant.sh
. /data/tenant.sh

tenant create 0 $((128 * M))
counts "a spike is served" -eq 500000 take 500000 120
tenant release 10000
echo 1 >$TENANT/trim
held "after it, each of 50 live blocks keeps 16K at most" -le $((50 * 16 * K))
is_sound "the arena with holes is sound"
counts "and grows again" -eq 50000 take 50000 120
tenant release 5000
echo $((256 * K)) >$TENANT/limit
held "a lower limit takes pages from the middle of chunks" -le $((256 * K))

# fills SIZE ALIGN
fills() {
	tenant create $((16 * M)) $((16 * M))
	counts "blocks of $1 bytes aligned to $2 fill 90% of an arena" -ge \
		$(((16 * M * 9 / 10 + $1 - 1) / $1)) take $ALL "$1" "$2"
}

for size in 512 1024 2048 4096 8192 16384; do
	fills $size $size
done
fills $M 1
fills $((2 * M)) 1

tenant create $((64 * K)) $M 0 virtual
counts "one buffer grows to 90% of a virtual arena's limit" -ge $((M * 9 / 10)) grow 1000 $ALL
