#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# make report: a recorded trace, a saved map, and what it refuses.

. scripts/lib/common.sh
. scripts/lib/tap.sh

make_scratch
SAVED=tests/report/small.map
page="$SCRATCH/my \$page.html"

report() {
	make -s report OUT="$page" "$@"
}

# The page's text, with a space for each run of tags.
text() {
	sed -E 's/(<[^>]*>)+/ /g' "$page"
}

says() {
	check "$1" grep -E -- "$2" <(text)
}

trace="$SCRATCH/<i>\$a\$ & b.rep"
cp tests/record/leaky.rep "$trace"
cp samples/lab/mm.c "$SCRATCH/<b>\$m.c"
reserve=$(report TRACE="$trace" HEADROOM=50 MM="$SCRATCH/<b>\$m.c" |
	tee "$SCRATCH/said" | sed -n 's/^reserve \([0-9]*\)K under slab, .*/\1/p')
least=$(text | sed -nE 's/.* Smallest arena( found)? ([0-9]+) KiB .*/\2/p')
check "the smallest arena holds the peak" test $((least * 1024)) -ge "$(head -n 1 "$trace")"
# A round number is whole pages, and from 256K to 512K an even number of them.
step=$((least * 3 / 2 < 256 ? 4 : 8))
equal "the reserve is that and the headroom, rounded up" \
	$(((least * 3 / 2 + step - 1) / step * step)) "$reserve"
says "the page gives it" "Recommended reserve $reserve KiB"
check "no condition needs more" grep -x "3 passes, 4 CPUs and atomic calls need no more" "$SCRATCH/said"
for condition in "3 passes" "4 CPUs" "atomic calls" "all three at once"; do
	says "it was tried with $condition" "^ $condition $reserve KiB no more"
done
says "and the operations" "^ $(sed -n '3s/...$/,&/p' "$trace") operations"
for policy in slab bump implicit-best explicit-lifo segregated buddy kmalloc; do
	says "it has a row for $policy" "^ $policy [0-9.]+% [0-9.]+ KiB [0-9.]+% [0-9,.]+ "
done
says "and one for MM, whose name stays text" "^ &lt;b&gt;.m.c [0-9.]+% [0-9.]+ KiB - [0-9,.]+ "
equal "it has two charts, and a map for each of the 12 policies and for MM" "2 13" \
	"$(grep -c 'src="data:image/svg' "$page") $(grep -c 'src="data:image/png' "$page")"
equal "it needs no other file" "" "$(grep -oE '(src|href)="[^d][^"]*|url\(|<script' "$page")"
check "the file's name stays text" grep -F "<h1>&lt;i&gt;\$a\$ &amp; b.rep</h1>" "$page"

# This policy never uses a block again, so each pass needs as much as the first.
report TRACE="$trace" POLICY=bump HEADROOM=10 >"$SCRATCH/said"
read -r reserve guess need _ < <(grep -oE '[0-9]+K' "$SCRATCH/said" | tr -d K | xargs)
check "a condition that needs more is named" \
	grep -Ex "[0-9]+K is not enough: 3 passes need [0-9]+K; all three at once need [0-9]+K" \
	"$SCRATCH/said"
check "with what it needs" test $((need * 10 > guess * 26 && need * 10 < guess * 30)) = 1
check "and the reserve covers that" test "$reserve" -ge "$need"

report MAP=$SAVED
says "a saved map is summed up" \
	'Held 128 KiB chunks: 2 Live 20.8 KiB .* Free 18.2 KiB .* Untouched 88 KiB'
check "the arena's name stays text" grep -F "Arena &lt;b&gt;\$x\$&amp;&quot;amp</h1>" "$page"
cp "$page" "$SCRATCH/clean.html"
sed '1s/^/\xef\xbb\xbf/; s/ /\t/g; s/$/\r\n\r/; 2,$s/.*/\U&/' $SAVED >"$SCRATCH/small.map"
report MAP="$SCRATCH/small.map"
check "CRLF, tabs, capitals and blank lines change nothing" cmp "$page" "$SCRATCH/clean.html"

report MAP=$SAVED OUT="$SCRATCH/heap.png"
check "the picture's areas are the map's" /usr/bin/python3 - "$SCRATCH/heap.png" <<'END'
import sys
from matplotlib.colors import to_rgb
from matplotlib.image import imread

pixels = imread(sys.argv[1])[:, :, :3]
free, untouched = ((abs(pixels - to_rgb(colour)).max(axis=2) < 0.02).sum()
                   for colour in ["#f0803c", "#e4e8ec"])
assert abs(free / untouched - 18.2 / 88) < 0.02, (free, untouched)
END

sed 's/^free 9216/free 9000/' $SAVED >"$SCRATCH/bad.map"
refuses "a map whose blocks overlap" "line 6: the block overlaps" report MAP="$SCRATCH/bad.map"
refuses "a file that is no map" "line 1: expected 'arena NAME" report MAP=LICENSE
refuses "a bad trace" "line 7" report TRACE=tests/forms/bad-double-free.rep
refuses "a folder that is not there" "no folder" report MAP=$SAVED OUT="$SCRATCH/none/x.html"
check "a failure leaves the last page as it was" cmp "$page" "$SCRATCH/clean.html"
