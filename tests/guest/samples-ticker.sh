# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# samples/ticker.c

. /tap.sh

DEVICE=/dev/kalloc_ticker
ARENA=/sys/kernel/debug/kalloc/arenas/ticker
TRACING=/sys/kernel/tracing

figure() {
	sed -n "s/^$1 //p" $ARENA/stats
}

# drops_pass N: waits until more than N records have been dropped.
drops_pass() {
	for _ in $(seq 500); do
		[ "$(figure failures)" -le "$1" ] || return 0
		usleep 20000
	done
	return 1
}

# Prints the number of records in a file and how many are missing between them, or what is wrong.
audit() {
	awk '
		{ size = 1 + $1 * 37 % 1000; letter = sprintf("%c", 97 + size % 26) }
		NF != 3 || $2 != size || length($3) != size || $3 !~ "^" letter "+$" { bad = "damaged" }
		$1 < next_number { bad = "out of order" }
		bad { print "line " NR " is " bad; exit }
		{ missing += $1 - next_number; next_number = $1 + 1 }
		END { if (!bad) print NR, missing + 0 }' "$1"
}

# A read returns no more than one record.
read_records() {
	dd if=$DEVICE bs=4096 count="$1" 2>/dev/null
}

modprobe kalloc
echo 1 >$TRACING/events/kalloc/kalloc_alloc/enable
check "it loads" modprobe kalloc_ticker cap_kb=16384
read_records 20 >/tmp/records
echo 0 >$TRACING/events/kalloc/kalloc_alloc/enable
# The third flag of a trace line is h or H in a hard IRQ.
equal "every record is allocated in hard IRQ" h "$(awk '/arena=ticker/ {
	sub(/.*\[[0-9]+\] /, ""); print tolower(substr($0, 3, 1)) }' $TRACING/trace | sort -u)"
echo >$TRACING/trace

read_records 280 >>/tmp/records
equal "with room, every record arrives whole and in order" "300 0" "$(audit /tmp/records)"
{
	dd if=$DEVICE bs=1 count=1 2>/dev/null
	dd if=$DEVICE bs=2 count=2 2>/dev/null
	read_records 3
} >>/tmp/records
equal "short reads lose nothing" "303 0" "$(audit /tmp/records)"
equal "with room, nothing is dropped" 0 "$(figure failures)"
refuses "it cannot be unloaded while it is open" kalloc_ticker rmmod kalloc_ticker <$DEVICE
rmmod kalloc_ticker

modprobe kalloc_ticker cap_kb=64
check "with no reader, records are dropped" drops_pass 100
equal "the arena holds its cap and no more" 65536 "$(figure reserved_bytes)"
check "records fill three quarters of it" test "$(figure used_bytes)" -ge 49152
equal "drops are not logged" "" "$(dmesg | grep 'arena ticker')"

before=$(figure failures)
read_records $(($(figure live_blocks) + 150)) >/tmp/records
after=$(figure failures)
result=$(audit /tmp/records)
check "the gaps in the records match the drops counted" \
	test "$before" -le "${result#* }" -a "${result#* }" -le "$after"

check "the queue fills again" drops_pass "$(figure failures)"
equal "the arena is intact" ok "$(cat $ARENA/check)"
equal "no free was refused" 0 "$(figure bad_frees)"
check "it unloads with records queued" rmmod kalloc_ticker
check "its arena is gone" test ! -e $ARENA

refuses "a cap of 0 is refused" 'Invalid argument' insmod /modules/kalloc_ticker.ko cap_kb=0
