# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh --file tests/guest/lib/survey.awk
# The files that describe an arena: empty, in a known state, full and damaged.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# agree WHAT: the files that walk the arena against its counters and each other.
agree() {
	eval "$(awk -f /data/survey.awk map classes histogram)"
	read -r verdict <check
	equal "$1: check" ok "$verdict"
	holds "$1: map, classes, histogram and stats agree" \
		'map_chunks == chunks && map_held == reserved_bytes && class_live == live_blocks &&
		 map_taken == class_live + class_cached && bars == map_holes &&
		 bar_bytes == map_hole_bytes && bar_bytes <= free_bytes &&
		 reserved_bytes == used_bytes + cached_bytes + free_bytes + overhead_bytes'
}

# The rows of a table, on one line.
rows() {
	awk 'NR > 1 { $1 = $1; printf "%s;", $0 }' "$1"
}

load
create a $((64 * K)) 0 segregated split-front
equal "the files and their modes" "400 check 400 classes 600 fail 400 histogram 600 limit 400 locks \
400 map 600 min_free 400 owners 600 policy 200 reset_peak 444 stats 600 track 200 trim" \
	"$(stat -c '%a %n' -- * | xargs)"
equal "the top stats file is each arena's, the default first" \
	"$(cat ../default/stats stats)" "$(cat ../../stats)"

holds "empty: stats" 'reserved_bytes == 64 * K && limit_bytes == 64 * K && !used_bytes &&
	!live_blocks && !allocs && !peak_used_bytes && fragmentation_pct <= 12'
equal "empty: classes has no row" "" "$(rows classes)"
equal "empty: histogram" "32768 65536 1 65520;" "$(rows histogram)"
equal "empty: map" "chunk 0 size 65536 break 0 room 0;free 16 65520;" "$(rows map)"

puppet alloc 0 3 100
puppet alloc 3 1 20000
puppet free 1 1
equal "known: map" "used 16 104;free 120 104;used 224 104;used 328 20008;free 20336 45200;" \
	"$(rows map | cut -d';' -f2-)"
equal "known: classes" "104 2 0 0 0 208;32768 1 0 0 0 20008;" "$(rows classes)"
equal "known: histogram" "64 128 1 104;32768 65536 1 45200;" "$(rows histogram)"
holds "known: stats" 'used_bytes == 20204 && live_blocks == 3 && allocs == 4 && frees == 1 &&
	peak_used_bytes == 20304'

puppet poke 2 0 -1
equal "damaged: check says so" "damaged: see the kernel log" "$(cat check)"
logs "damaged: the log names the arena" 'arena a: *'
check "damaged: the map marks the chunk" grep -q '^chunk 0 .* damaged$' map
refuses "damaged: classes gives no partial table" "needs cleaning" cat classes

create a $((512 * K)) 0 slab no-cache
puppet alloc 0 3000 16
read -r runs free_slots <<END
$(awk '$1 == "run" && $3 == 4096 && $4 == 16 { runs++; free += $6 - $5 } END { print runs, free }' map)
END
holds "runs: a size in demand has them" "${runs:-0} > 0"
equal "runs: classes and map agree" "16 3000 0 $free_slots $runs" "$(rows classes | cut -d' ' -f1-5)"
agree runs

create a $((4 * M)) 0
puppet alloc 0 10 1000
puppet free 0 4
agree cached
holds "cached: freed blocks show as cached" 'class_live == 6 && class_cached >= 4'

puppet gfp 0 0 0 nowarn
for policy in slab bump explicit-lifo simple-segregated buddy; do
	create a $((16 * K)) $((96 * K)) $policy
	puppet alloc 0 30 24
	puppet fill 0 0 1000
	holds "$policy, full: stats" 'reserved_bytes == limit_bytes && chunks > 1 && failures == 1 &&
		largest_free < 1000'
	puppet free 0 30 2
	agree "$policy, full"
done

create a $((128 * K)) 0 segregated
try alloc 0 700 200
puppet free 0 700 2
holds "holes show as fragmentation" 'fragmentation_pct >= 98 && free_bytes > 60 * K'
cat map >/tmp/map
equal "the map is the same in small reads" "" "$(dd if=map bs=97 2>/dev/null | cmp - /tmp/map)"
equal "the map can be read from an offset" "$(tail -c +5001 /tmp/map)" \
	"$(dd if=map bs=5000 skip=1 2>/dev/null)"

create a $((64 * K)) 0 slab track
puppet alloc 0 5 100
equal "no file shows an address" "" \
	"$(grep -E '[0-9a-f]{12}' stats classes histogram locks map check owners policy limit fail)"
