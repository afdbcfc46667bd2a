# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: kasan
# guest: --file tests/stress/client.sh
# guest: --cpus 2 --mem 512M --timeout 900
# What needs a debug kernel: page allocations that fail, and kmemleak.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

LEAKS=/sys/kernel/debug/kmemleak

# with_faults COMMAND...
with_faults() {
	(echo 1 >/proc/self/make-it-fail && "$@")
}

inject fail_page_alloc min-order=4 probability=100
check "a reserve is taken without large pages" with_faults load reserve=1M limit=4M
equal "in the largest chunks that there are" "$MIB 32" "$(field reserved_bytes) $(field chunks)"
check "growth falls back to smaller orders" with_faults probe hold 500 4000
equal "as far as it must" $(($(field chunks) * 32768)) "$(field reserved_bytes)"
held=$(field reserved_bytes)
refuses "a block that needs a large page fails" memory with_faults probe hold 1 40000
equal "and leaves the arena whole" "$held ok" "$(field reserved_bytes) $(cat $DEFAULT/check)"
inject fail_page_alloc probability=0
check "it is served once there are such pages" probe hold 1 40000
check "no block was harmed" probe release

# grow_failing N: fails the Nth allocation from here on. Succeeds if growth makes that many.
grow_failing() (
	exec 3>/sys/module/kalloc_probe/parameters/do 4<>/proc/self/fail-nth 2>/dev/null
	echo "$1" >&4
	echo hold 1 60000 >&3
	read -r left <&4
	[ "$left" = 0 ]
)

# The first is the write's own. The last scan finds what the others leak.
inject failslab
inject fail_page_alloc min-order=0
nth=2
while load reserve=0 limit=1M && grow_failing $nth && [ $nth -lt 20 ]; do
	[ "$(field live_blocks) $(field chunks) $(cat $DEFAULT/check)" = "1 1 ok" ] ||
		broken="$broken $nth"
	nth=$((nth + 1))
done
holds "growth's allocations fail in turn" $nth -ge 6
equal "and each time a second try succeeds" "" "$broken"

# An object is reported once it is 5 s old and has not changed between two scans.
load
probe plant 1 1024
echo 'expect-warning: kmemleak: .* suspected' >/dev/kmsg
echo scan >$LEAKS
sleep 5
echo scan >$LEAKS
equal "kmemleak reports a lost object, and none that an arena points to" "(size 2048):" \
	"$(grep -o '(size .*' $LEAKS)"
probe uproot
