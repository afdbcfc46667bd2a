# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh --file tests/guest/lib/survey.awk
# Reading an arena while other CPUs use it, and while it comes and goes.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

load
for policy in slab explicit-address; do
	create a $((64 * K)) $((8 * M)) $policy
	puppet alloc 0 100 300
	puppet start 1 0 0 churn
	puppet start 2 0 0 churn
	await_rounds 2000
	read_stats
	export before=$((allocs))
	echo 1 >trim
	eval "$(awk -v busy=1 -f /data/survey.awk map classes histogram)"
	holds "$policy: the files show the blocks that stay, and the others'" \
		'map_taken > 300 && class_live > 300 && bars && map_held <= limit_bytes'
	read -r verdict <check
	equal "$policy: check finds no fault in a busy arena" ok "$verdict"

	exec 3<map
	read -r _ <&3 && read -r _ <&3
	await_rounds 2000
	holds "$policy: users go on while a reader pauses in the map" 'allocs > before + 1000'
	exec 3<&-
	puppet stop
	holds "$policy: nothing is lost" 'live_blocks == 100 && !failures && !bad_frees'
done

exec 3<map
puppet destroy
refuses "a file that was open when its arena went fails to read" "Input/output error" cat <&3
exec 3<&-

# A reader gets an error, or the whole of what this arena has to say.
cd "$ARENAS" || exit 1
puppet start 1 0 0 flicker
seen=0 wrong=''
for file in stats map classes histogram check owners policy; do
	whole=0
	while [ $whole -lt 3 ]; do
		{ read -r line <brief/$file; } 2>/dev/null || continue
		whole=$((whole + 1)) seen=$((seen + 1))
		case $line in
		'arena brief' | 'arena brief policy slab' | size*bytes | from*bytes | ok) ;;
		bytes*site | slab) ;;
		*) wrong="$wrong $file: $line" ;;
		esac
	done
done
equal "readers race with create and destroy" 21 "$seen$wrong"
equal "the top stats file holds whole arenas meanwhile" "" "$(
	awk -v RS= 'NR == 1 { fields = NF } NF != fields || $1 != "arena"' \
		../stats ../stats ../stats ../stats ../stats ../stats ../stats ../stats)"
puppet stop
equal "only the default arena is left" default "$(echo *)"
