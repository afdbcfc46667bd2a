# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh
# Tracking a running arena by call stack, through its files track and owners.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# The rows of ./owners on one line, less offsets, modules and all frames after the second.
owners() {
	awk 'NR > 1 { sub(/\+0x.*/, ""); $1 = $1; depth = $1 == "<" ? depth + 1 : 0 }
		NR > 1 && depth < 2 { printf "%s;", $0 }' owners
}

load
for policy in slab explicit-lifo buddy; do
	create a $M 0 $policy
	puppet alloc 0 10 120
	read_stats
	size=$((${used_bytes:?} / 10))
	equal "$policy: until tracking is on, no owner is known" \
		"0 $used_bytes 10 (not tracked);" "$(cat track) $(owners)"
	echo 1 >track
	puppet alloc 10 30 120
	puppet bulk 40 20 120
	puppet free 5 10
	equal "$policy: blocks go by stack, and older ones are owned up to" \
		"$((25 * size)) 25 do_alloc;< run_command;$((20 * size)) 20 do_bulk;< run_command;\
$((5 * size)) 5 (not tracked);" "$(owners)"
	holds "$policy: no block is any larger" "used_bytes == 50 * $size"
	puppet realloc 0 5 300
	puppet realloc 15 45 5000
	read_stats
	equal "$policy: a block that is resized is the resizer's" \
		"$used_bytes 50 do_realloc;< run_command;" "$(owners)"
	puppet reset
	puppet alloc 0 1 120
	equal "$policy: a reset forgets them" "$size 1 do_alloc;< run_command;" "$(owners)"
	echo 0 >track
	equal "$policy: so does turning it off" "0 $size 1 (not tracked);" "$(cat track) $(owners)"
done

create a $M 0
echo 16 >track
puppet alloc 0 100 64
equal "a table that is too small says what it missed" "2048 32 do_alloc;< run_command;\
4352 68 (not tracked);missed: 68 allocations found the table of blocks full;" "$(owners)"
puppet free 0 100
puppet alloc 0 32 64
check "a free makes room in it" grep -E '^ +2048 +32 do_alloc' owners
holds "the caches are closed meanwhile" 'cached_bytes == 0'
echo 1 >track
equal "another write starts afresh" "1 2048 32 (not tracked);" "$(cat track) $(owners)"
refuses "junk is refused" "Invalid argument" put on track
refuses "so is a table beyond reason" "out of range|not representable" put 1G track
echo 0 >track
puppet free 0 32
holds "the caches work again afterwards" 'cached_bytes > 0'

create a $((8 * M)) 0
puppet start 0 0 0 churn
puppet start 1 0 0 churn
for _ in 1 2 3; do
	echo 1 >track
	await_rounds 2000
	try nmi 1 20
	check "a busy arena that NMIs use too can be read" grep churn owners
	echo 0 >track
done
echo 1 >track
await_rounds 2000
puppet stop
equal "no record outlives its block" "" "$(owners)"
equal "the heap is sound" ok "$(cat check)"
dmesg -c >/dev/null

puppet alloc 0 3 64
puppet destroy
logs "destroy reports the stacks" 'arena a: still live: 192 bytes in 3 blocks from do_alloc *
arena a:   < run_command *'

create a $M 0 slab track
puppet alloc 0 2 64
echo 1 >track
puppet bulk 2 3 64
equal "stacks take over from the flag" "192 3 do_bulk;< run_command;128 2 (not tracked);" "$(owners)"
echo 0 >track
equal "and hand back to it" "192 3 do_bulk;128 2 do_alloc;" "$(owners)"
puppet reset
