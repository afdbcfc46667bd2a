# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# samples/hello.c

. /tap.sh

check "it loads, and kalloc with it" modprobe kalloc_hello
equal "it logs its block's contents" 1 "$(dmesg | grep -c 'hello from an arena$')"
equal "it leaves no arena behind" default "$(ls /sys/kernel/debug/kalloc/arenas)"
check "it unloads" rmmod kalloc_hello
