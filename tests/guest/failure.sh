# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh
# What the log says of a failed allocation, for each cause.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# explains CAUSE PATTERN: the log has this line, and the tracepoint this cause.
explains() {
	logs "$1: the log line" "arena a: $2"
	equal "$1: the event" "cause=$1" "$(sed -n 's/.* kalloc_fail: arena=a .* //p' $TRACING/trace)"
	: >$TRACING/trace
}

load
FROM='for do_alloc \[kalloc_puppet\] failed:'
echo 1 >$TRACING/events/kalloc/kalloc_fail/enable

create a $((64 * K)) 0
try alloc 0 2 40000
read_stats
explains limit "40000 bytes $FROM the arena is at its limit (largest free block \
$((largest_free)), free $((free_bytes)), held 65536, limit 65536)"

for flags in no-cache track; do
	create a $((64 * K)) 0 segregated $flags
	puppet alloc 0 60 1000
	puppet free 0 60 2
	try alloc 60 1 10000
	read_stats
	explains fragmentation "10000 bytes $FROM fragmentation, * (largest free block \
$((largest_free)), free $((free_bytes)), *"
done

create a $((64 * K)) $M
read_log
puppet gfp 0 0 0 atomic
try alloc 0 1 100000
explains reserve "100000 bytes $FROM the reserve is empty and the call cannot sleep *"

puppet gfp 0 0 0 kernel
try alloc 0 1 $((4 * M))
explains size "4194304 bytes $FROM no block can be that large *"
try aligned 0 0 24
explains alignment "64 bytes for do_aligned * the alignment is no power of two *"
echo 1 >fail
try alloc 0 1 10
explains injected "10 bytes $FROM an injected fault *"

puppet gfp 0 0 0 nofail
try alloc 0 2 10
logs "gfp: one warning" '__GFP_NOFAIL and zone flags cannot be honoured, caller do_alloc ?kalloc_puppet?'
equal "gfp: the events" 2 "$(grep -c 'cause=gfp$' $TRACING/trace)"
: >$TRACING/trace

puppet gfp 0 0 0 kernel
create a $((2 * M)) 0 segregated
puppet start 1 0 0 churn
try nmi 1 5000 77
puppet stop
holds "busy: counted apart" 'failures == 1 && busy_failures == 1'
explains busy "77 bytes for on_nmi * the arena's lock is busy in NMI *"

# Blocks this large leave the rest of the system the smaller pieces.
create a 0 $((64 * K * M))
puppet gfp 0 0 0 noretry
puppet fill 0 0 $((4 * M - 4096))
puppet destroy
explains pages "4190208 bytes for do_fill * the page allocator has no chunk to give *"
echo 0 >$TRACING/events/kalloc/enable

create a 4096 0
puppet gfp 0 0 0 nowarn
try alloc 0 5 5000
logs "__GFP_NOWARN is quiet" ''
puppet gfp 0 0 0 kernel
try alloc 0 100 5000
holds "every failure is counted" 'failures == 105'
equal "the log is rate-limited" 10 "$(dmesg | grep -c 'arena a: 5000 bytes')"
