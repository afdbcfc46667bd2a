# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.12 6.12-rt 7.3
# samples/zstd.c

. /tap.sh

RESULTS=/sys/kernel/debug/kalloc_zstd
ARENA=/sys/kernel/debug/kalloc/arenas/zstd
INPUT=/lib/firmware/input

figure() {
	sed -n "s/^$1 //p" $ARENA/stats
}

load() {
	insmod /modules/kalloc_zstd.ko "$@"
}

# fails_with REGEX PARAMETER...: the load fails, logs REGEX and leaves no arena.
fails_with() {
	local regex="$1"
	shift

	dmesg -c >/dev/null
	! load "$@" && dmesg | grep -E "$regex" && [ ! -e $ARENA ]
}

mkdir -p /lib/firmware
size=300000
head -c $size /bin/busybox >$INPUT
modprobe kalloc

check "it loads" load file=input
check "the restored file is the original" cmp $INPUT $RESULTS/restored
equal "the packed file has zstd's magic number" " 28 b5 2f fd" \
	"$(head -c 4 $RESULTS/packed | od -An -tx1)"
check "it is smaller" test "$(wc -c <$RESULTS/packed)" -lt $size

# The sample itself allocates two blocks, each of about the file's size.
check "zstd took its two contexts and a workspace from the arena" test "$(figure allocs)" -ge 5
check "its workspace shows in the peak" test "$(figure peak_used_bytes)" -gt $((3 * size))
equal "it gave all of them back" "2 0" "$(figure live_blocks) $(figure bad_frees)"
check "the packed block was shrunk" test "$(figure used_bytes)" -lt $((2 * size))
equal "the arena is intact" ok "$(cat $ARENA/check)"
check "it unloads" rmmod kalloc_zstd
check "the arena went with the device" test ! -e $ARENA

check "zstd fails cleanly if the limit leaves it no workspace" \
	fails_with 'kalloc_zstd: .*not enough memory' file=input limit_kb=640
check "a missing file is named" fails_with 'cannot read file "absent"' file=absent
truncate -s 4M $INPUT
check "a file above the largest block is refused" fails_with 'no block can be that large' file=input
rm $INPUT
