#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# A guest's /init: runs /job, or a prompt, and logs how it ended.

export PATH=/bin HOME=/
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t debugfs debugfs /sys/kernel/debug
# On a busy host any NMI can seem slow, and 6.1 warns when it prints that from the NMI.
[ ! -e /sys/kernel/debug/x86/nmi_longest_ns ] ||
	echo 1000000000000 >/sys/kernel/debug/x86/nmi_longest_ns
mount -t tracefs tracefs /sys/kernel/tracing
ln -s /proc/self/fd /dev/fd
for driver in /drivers/*; do
	[ ! -e "$driver" ] || insmod "$driver"
done
dmesg -n 7

[ -z "$GUEST_STALE_INT3" ] || [ -e /sys/module/stale_int3 ] || insmod /modules/stale-int3.ko
for online in /sys/devices/system/cpu/cpu*/online; do
	[ ! -e "$online" ] || echo 1 >"$online"
done

# User-Mode Linux writes to the host's files itself, and would start again on a reboot.
out=/dev/vport0p1 err=/dev/vport0p2 stop=reboot
if grep -q hostfs /proc/filesystems; then
	mount -t hostfs -o sync none /host
	out=/host/out err=/host/err stop=poweroff
fi

# QEMU's ports appear a moment after their driver.
until [ -e $err ]; do
	[ $((tries += 1)) -le 1000 ] || {
		echo "<0>guest: the kernel needs VIRTIO_PCI and VIRTIO_CONSOLE" >/dev/kmsg
		reboot -f
	}
	usleep 10000
done

if [ -e /prompt ]; then
	[ ! -e /job ] || sh /job
	setsid cttyhack sh
else
	sh /job </dev/null >$out 2>$err
fi
status=$?

# kmemleak reports an object that is 5 s old and unchanged since the last scan.
if { echo scan >/sys/kernel/debug/kmemleak; } 2>/dev/null; then
	sleep 5
	echo scan >/sys/kernel/debug/kmemleak
	head -n 200 /sys/kernel/debug/kmemleak >/dev/console
fi

# Through the log, so that a host which sees this has seen every warning too.
echo "<0>guest: exit status $status" >/dev/kmsg
$stop -f
