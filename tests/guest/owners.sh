# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh
# Live blocks by call site, in the owners file and when an arena is destroyed.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# The rows of ./owners on one line, less offsets.
owners() {
	awk 'NR > 1 { sub(/\+0x[^ ]*/, ""); $1 = $1; printf "%s;", $0 }' owners
}

modprobe kalloc flags=track
load
P='[kalloc_puppet]'

for policy in slab bump segregated simple-segregated buddy; do
	create a $M 0 $policy track
	puppet alloc 0 100 30
	puppet bulk 100 4 5000
	puppet aligned 104 0 256
	puppet realloc 0 10 700
	puppet free 50 50
	equal "$policy: sizes as asked for, by site, largest first" \
		"20000 4 do_bulk $P;7000 10 do_realloc $P;1200 40 do_alloc $P;64 1 do_aligned $P;" \
		"$(owners)"
	puppet reset
done
equal "nothing is live after a reset" "" "$(owners)"
puppet destroy
logs "an arena with nothing live is destroyed in silence" ''

create a $M 0 slab track,debug
puppet alloc 0 7 100
puppet bulk 7 1 900
puppet free 0 2
equal "blocks in the debug flag's quarantine have no owner" \
	"900 1 do_bulk $P;500 5 do_alloc $P;" "$(owners)"
puppet destroy
logs "destroy reports what is live" 'arena a: still live: 900 bytes in 1 blocks from do_bulk *
arena a: still live: 500 bytes in 5 blocks from do_alloc ?kalloc_puppet?'

create a $M 0
puppet alloc 0 2 64
equal "without the flag no site is known" "128 2 (not tracked);" "$(owners)"
puppet destroy

cd "$ARENAS/default" || exit 1
puppet alloc 0 3 50
equal "flags=track covers the default arena" "150 3 do_alloc $P;" "$(owners)"
rmmod kalloc_puppet
equal "a site in an unloaded module shows no address" "150 3 (no symbol);" "$(owners)"

insmod /modules/kalloc_leaky.ko flags=track
echo 1000 >/sys/module/kalloc_leaky/parameters/receive
rmmod kalloc_leaky
logs "the sample's leak is found" 'arena leaky: still live: * in 100 blocks from read_body ?kalloc_leaky?'
cd / && rmmod kalloc
logs "unloading reports the default arena" 'arena default: still live: 150 bytes in 3 blocks *'
