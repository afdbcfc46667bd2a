# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.1 6.12 6.12-rt 7.3
# guest: --file tests/stress/client.sh
# guest: --cpus 2 --mem 320M --append init_on_alloc=0 --qemu '-device edu'
# samples/edu.c. The machine has more memory than the device can address.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

STATS=$KALLOC/arenas/edu/stats
DRIVER=/sys/bus/pci/drivers/kalloc_edu
SIZES='1 100 4000 4095 2500 4000'

send() {
	dd if="/tmp/message-$1" of=/dev/kalloc-edu bs=4096
}

check "it loads" modprobe kalloc_edu
equal "its arena starts with its reserve" 8192 "$(field reserved_bytes $STATS)"
for size in $SIZES; do
	head -c "$size" /dev/urandom >"/tmp/message-$size"
	cat "/tmp/message-$size" >>/tmp/sent
	check "a message of $size bytes goes to the device and back" send "$size"
done
holds "the arena has grown for them" "$(field reserved_bytes $STATS)" -gt 8192
cat /dev/kalloc-edu >/tmp/received
check "every byte has come through" cmp /tmp/sent /tmp/received
equal "the arena is sound and empty" "ok 0" \
	"$(cat $KALLOC/arenas/edu/check) $(field live_blocks $STATS)"
echo 1 >$KALLOC/arenas/edu/trim
equal "trimming gives its growth back" 8192 "$(field reserved_bytes $STATS)"

echo 8K >$KALLOC/arenas/edu/limit
check "a message fits in the reserve" send 4000
refuses "the limit stops the next" "No buffer space" send 4000
basename $DRIVER/0000:* >$DRIVER/unbind
equal "unbinding destroys the arena, with the message in it" default "$(ls $KALLOC/arenas)"
