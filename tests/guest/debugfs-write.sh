# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh
# The files that change an arena, with good input and bad.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# takes FILE TEXT READS_BACK
takes() {
	local now

	put "$2" "$1"
	read -r now <"$1"
	equal "$1 takes $(printf '%s' "$2" | tr -c '[:graph:]' _)" "$3" "$now"
}

# rejects FILE TEXT...: each write fails and changes nothing.
rejects() {
	local file="$1" before now text
	shift

	read -r before <"$file"
	for text; do
		now=accepted
		put "$text" "$file" 2>/dev/null || read -r now <"$file"
		equal "$file rejects '$text'" "$before" "$now"
	done
}

load
create a $((64 * K)) $M segregated
LONG=$(printf '%0100d' 1)

takes limit 2M $((2 * M))
takes limit " 512k$(printf '\r')" $((512 * K))
takes limit 1g $((K * M))
takes limit 70000 73728
takes limit 0 $((64 * K))
takes limit 4194304 $((4 * M))
rejects limit '' M -1 1.5M '1M 2M' 1MB 12x 99999999999G 99999999999999999999 "$LONG" 4K
logs "a limit below the reserve is explained" 'arena a: limit 4096 is below the reserve of 65536'

puppet alloc 0 20 50000
puppet free 0 20
holds "the arena has grown" 'reserved_bytes > 900 * K && peak_used_bytes >= 1000000'
echo 1 >trim
holds "trim goes back to the reserve" 'reserved_bytes == 64 * K && peak_used_bytes >= 1000000'
puppet alloc 0 1 1000
echo 1 >reset_peak
holds "reset_peak starts from now" 'peak_used_bytes == used_bytes && peak_extent_bytes <= 64 * K'
refuses "trim rejects a long line" "Invalid argument" put "$LONG" trim
refuses "reset_peak cannot be read" "Invalid argument|denied" cat reset_peak

puppet alloc 1 20 50000
puppet free 1 20
echo 128K >limit
holds "a lower limit gives chunks back" 'reserved_bytes <= 128 * K && limit_bytes == 128 * K'

takes policy implicit-next implicit-next
takes policy Explicit-Best explicit-best
holds "blocks outlive a change of policy" 'live_blocks == 1'
equal "the heap is whole after it" ok "$(cat check)"
rejects policy buddy
logs "a refused switch is explained" 'arena a: cannot switch from explicit-best to buddy: *'
rejects policy best
logs "an unknown policy is answered with the known ones" 'unknown policy "best"; known: slab *'
rejects policy '' "$LONG"

takes fail 3 '3 0'
takes fail '0 	 5' '0 5'
rejects fail '' x -1 '1 x' '1 2 3' 4294967296
takes fail 0 '0 0'
refuses "stats cannot be written" "Invalid argument|denied" put 1 stats
