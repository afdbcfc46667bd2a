# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh
# The debug flag and fault injection, which need no debug kernel.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# Which of so many calls fail (x) or succeed (.).
outcomes() {
	local n=0

	while [ $((n += 1)) -le "$1" ]; do
		try alloc $n 1 64 && printf . || printf x
	done
}

load
CALLER='caller do_free ?kalloc_puppet?'

for policy in slab segregated buddy; do
	create a $M 0 $policy debug
	puppet alloc 0 4 100
	puppet poke 0 0 99
	puppet free 0 1
	holds "$policy: a write to the last byte is no bug" '!bad_frees'
	puppet poke 1 0 100
	puppet free 1 1
	logs "$policy: a write past it is" "arena a: overflow into the red zone *$CALLER*"
	puppet free 2 1
	puppet free 2 1
	logs "$policy: a second free" "arena a: second free*$CALLER*"
	puppet poke 2 0 50
	read -r verdict <check
	equal "$policy: check finds a write after free" "damaged: see the kernel log" "$verdict"
	logs "$policy: and logs it" 'arena a: write after free *'
	holds "$policy: each is counted" 'bad_frees == 3 && live_blocks == 1'
done

create a $M 0 slab debug
puppet alloc 0 1 100
puppet poke 0 0 100
equal "check finds an overflow of a live block" "damaged: see the kernel log" "$(cat check)"
logs "and names who allocated it" 'arena a: overflow * from do_alloc *'
puppet destroy
logs "so does destroy" 'arena a: overflow * from do_alloc *'

create a $M 0 slab debug
puppet alloc 0 200 40
puppet free 0 1
puppet poke 0 0 0
puppet free 1 199
logs "a write after free is found as the block leaves the quarantine" 'arena a: write after free *'

insmod /modules/kalloc_leaky.ko flags=debug
echo first >/sys/module/kalloc_leaky/parameters/label
echo second >/sys/module/kalloc_leaky/parameters/label
logs "the sample's overflow is found" 'arena leaky: overflow into the red zone *set_label*'

create a $M 0
puppet gfp 0 0 0 nowarn
equal "no call fails by itself" ........ "$(outcomes 8)"
echo 3 >fail
equal "the third call fails, though the cache is warm" ..x..... "$(outcomes 8)"
echo 0 3 >fail
equal "one call in three fails" ..x..x.. "$(outcomes 8)"
echo 1 4 >fail
equal "both at once" x..x...x "$(outcomes 8)"
holds "injected faults are counted" 'failures == 6'

read_stats
export before=$((live_blocks))
echo 3 >fail
try bulk 10 5 64
holds "a bulk call that fails leaves nothing behind" 'failures == 7 && live_blocks == before'
echo 0 1 >fail
try realloc 2 1 5000
puppet realloc 2 1 8
holds "realloc fails to grow, and never to shrink" 'failures == 8 && live_blocks == before'
echo 0 >fail
equal "0 turns injection off" ........ "$(outcomes 8)"
