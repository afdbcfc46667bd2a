# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.1 6.12 6.12-rt 7.3
# guest: --file tests/stress/client.sh --file tests/guest/lib/tenant.sh
# guest: --cpus 2 --mem 320M --append init_on_alloc=0 --qemu '-device edu'
# A machine on which no two free pages lie side by side.

# shellcheck source=tests/guest/lib/tenant.sh
. /data/tenant.sh

# The kernel can still free or compact a block afterwards, and then that is pinned too.
for _ in 1 2 3 4 5; do
	tenant fragment
	tenant create 0 $((256 * M))
	tenant take 100 $((64 * K))
	[ "$result" -gt 0 ] || break
	tenant destroy
done
tenant create 0 $((256 * M))
counts "the machine has no room for a contiguous block" -eq 0 take 1 $((64 * K))

vmstat compact_stall
stalls=$result
for size in 1000 4000 4096; do
	counts "blocks of $size bytes are served from single pages" -eq 500 take 500 $size
done
vmstat compact_stall
equal "growth does not wait for compaction" "$stalls" "$result"
held "and takes little more than is live" -le $((500 * 9096 * 11 / 10))
is_sound "the arena is sound"

tenant create 0 $((32 * M)) 0 virtual
for size in 4097 9000 $((64 * K)); do
	counts "a virtual arena serves blocks of $size bytes" -eq 50 take 50 $size
done
counts "and one of 16M" -eq 1 take 2 $((16 * M))
tenant release
counts "one buffer grows to 90% of its limit" -ge $((32 * M * 9 / 10)) grow 100000 $ALL
is_sound "the virtual arena is sound"
echo 1 >$TENANT/trim
held "trimmed, it holds nothing" -eq 0

tenant create $((16 * M)) $((16 * M))
counts "a reserve in single pages has no block of 64K" -eq 0 take 1 $((64 * K))
tenant unpin
counts "once the machine has recovered, it trades for 32K" -eq 100 take 100 $((32 * K))
counts "and for 1M" -eq 4 take 4 $M
held "it holds its reserve, as before" -eq $((16 * M))
is_sound "and is sound"

tenant destroy
tenant fragment
tenant create $M $M
tenant unpin
counts "a whole reserve can be traded" -eq 128 take $ALL $((8 * K))
tenant release
tenant take $ALL 4096
tenant release 2
counts "and again, when each of its chunks is half in use" -eq 64 take $ALL $((8 * K))
