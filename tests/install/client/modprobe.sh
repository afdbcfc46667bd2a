# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# In a guest: loads the client from /data/RELEASE, an installed module tree, alone.

. /tap.sh

rm -r /modules /lib/modules/*
mv "/data/$(uname -r)" /lib/modules

check "modprobe loads the client, and kalloc for it" modprobe client
equal "the client's block is live in its arena" 1 "$(awk '
	$1 == "arena" { name = $2 }
	name == "client" && $1 == "live_blocks" { print $2 }' /sys/kernel/debug/kalloc/stats)"
check "both unload" rmmod client kalloc
