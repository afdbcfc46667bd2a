# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/stress/client.sh
# Loading with good and bad parameters, the stats file, and unloading.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

# loads EXPECTED [PARAMETER...]: EXPECTED is the default arena's reserve, limit and policy.
loads() {
	local expected="$1"
	shift

	load "$@"
	equal "loads with '$*'" "$expected" \
		"$(field reserved_bytes) $(field limit_bytes) $(field policy)"
}

# insmod's own complaint is left out: the kernel's log must name the cause.
logged_load() {
	dmesg -c >/dev/null
	insmod /modules/kalloc.ko "$@" 2>/dev/null && rmmod kalloc && return
	[ -e $KALLOC ] || dmesg
	return 1
}

# fails REGEX PARAMETER...
fails() {
	local regex="$1"
	shift

	refuses "refuses '$*', says why and leaves no file" "kalloc: .*$regex" logged_load "$@"
}

loads "$((4 * MIB)) $((64 * MIB)) slab"
probe hold 100 1000
equal "the stats file is a name, pairs and a blank line" "arena default|policy slab|" \
	"$(grep -vE '^[a-z_]+ [0-9]+$' $KALLOC/stats | tr '\n' '|' | sed 's/|$//')"
for name in reserved_bytes limit_bytes used_bytes cached_bytes free_bytes overhead_bytes \
	metadata_bytes peak_used_bytes largest_free live_blocks allocs frees failures bad_frees; do
	[ -n "$(field $name $KALLOC/stats)" ] || missing="$missing $name"
done
equal "it has every field" "" "$missing"
equal "it counts a client's blocks" "100 100 0" "$(field live_blocks) $(field allocs) $(field frees)"
holds "and their bytes" "$(field used_bytes)" -ge 100000
refuses "a client pins the module" . rmmod kalloc

loads "8192 $((1024 * MIB)) buddy" reserve=5k limit=1G policy=Buddy
loads "0 $MIB slab" reserve=0 limit=1M flags=track,no-cache
probe hold 10 64
equal "flags=no-cache caches nothing" 0 "$(field cached_bytes)"
check "flags=track lists the owners" grep -q kalloc_probe $DEFAULT/owners
loads "$((65 * MIB)) $((65 * MIB)) slab" reserve=65M
unload

fails "4X.*reserve" reserve=4X
fails "-1.*limit" limit=-1
fails "9G.*reserve" reserve=99999999999999G
fails "limit is below reserve" reserve=8M limit=1M
fails "reserve and limit are both zero" reserve=0 limit=0
fails "cannot supply the reserve" reserve=16G
fails 'policy "quick".* slab .*buddy' policy=quick
fails 'flag "fast".* debug' flags=track,fast

# Follows each page of each allocation that is too large to be a slab's.
# Prints "SOME LOST": whether there were such pages, and how many were not freed.
# shellcheck disable=SC2016 # awk's own syntax
LEDGER='
	{ pfn = substr($(NF - 1), 5) + 0; n = lshift(1, substr($NF, 7)) }
	/mm_page_alloc:/ { for (i = 0; i < n; i++) held[pfn + i]; some = "some" }
	/mm_page_free:/ { for (i = 0; i < n; i++) delete held[pfn + i] }
	END { for (pfn in held) lost++; print some, lost + 0 }'

ledger() {
	sed 's/ migratetype.*//' trace | awk "$LEDGER"
}

cd /sys/kernel/tracing || exit
mkdir instances/pages && cd instances/pages || exit
echo 0 >options/context-info
echo 'order > 3' >events/kmem/mm_page_alloc/filter
echo 1 | tee events/kmem/mm_page_alloc/enable >events/kmem/mm_page_free/enable
# A split chunk for the reserve, and compound and split ones for growth.
load reserve=100K limit=1000K
probe hold 200 4000
holds "the arena has grown" "$(field chunks)" -gt 4
unload
echo 0 >tracing_on
equal "rmmod returns every page" "some 0" "$(ledger)"
cd .. && rmdir pages
check "and removes its files" test ! -e $KALLOC
