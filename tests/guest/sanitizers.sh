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

# Each allocation that growth makes fails in turn. The last scan finds what that leaks.
inject failslab
inject fail_page_alloc min-order=0
for nth in 1 2 3 4 5 6 7 8; do
	load reserve=0 limit=1M
	(echo $nth >/proc/self/fail-nth && probe hold 1 60000) 2>/dev/null
	outcomes="$outcomes $(field failures)"
	probe hold 1 60000 && [ "$(cat $DEFAULT/check)" = ok ] || broken="$broken $nth"
done
holds "failing the Nth allocation fails growth in several places" \
	"$(echo "$outcomes" | tr -cd 1 | wc -c)" -ge 4
equal "until N is past the last" 0 "${outcomes##* }"
equal "the arena works after each" "" "$broken"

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
