# SPDX-License-Identifier: GPL-2.0
# Reads an arena's map, classes and histogram. Prints what is malformed in them,
# then their totals as shell assignments. With busy=1, blocks need not touch.

function bad(why) { print "echo 'not ok - " FILENAME ":" FNR ": " why "';" }

function end_chunk() {
	if (!busy && size && size - end - room > 16)
		bad("the blocks and the room leave part of the chunk out")
}

FILENAME == "map" && FNR == 1 { if ($0 !~ /^arena [^ ]+ policy [a-z2-]+$/) bad("heading"); next }
FILENAME == "map" && /^chunk [0-9]+ size [0-9]+ break [0-9]+ room [0-9]+$/ {
	end_chunk()
	if ($2 != chunks++ || $6 > $4)
		bad("chunk out of order, or its break past its end")
	size = $4; room = $8; end = 0; held += size; rooms += room
	next
}
FILENAME == "map" {
	if ($0 !~ /^((used|cached|free|dead) [0-9]+ [0-9]+|run( [0-9]+){5})$/)
		bad("malformed")
	if ($2 < end || (!busy && end && $2 != end) || $2 + $3 > size + 8)
		bad("out of place")
	end = $2 + $3
	taken += $1 == "run" ? $5 : $1 == "used" || $1 == "cached"
	if ($1 == "free") { holes++; hole_bytes += $3 }
	next
}
FNR == 1 { next }
FILENAME == "classes" { if (!/^( +[0-9]+){6}$/) bad("malformed"); live += $2; cached += $3 }
FILENAME == "histogram" {
	if (!/^( +[0-9]+){4}$/ || $2 != 2 * $1 || $4 < $1 * $3 || $4 >= $2 * $3)
		bad("malformed")
	bars += $3; bar_bytes += $4
}
END {
	end_chunk()
	printf "map_chunks=%d map_held=%d map_taken=%d map_holes=%d map_hole_bytes=%d ",
		chunks, held, taken, holes, hole_bytes
	printf "class_live=%d class_cached=%d bars=%d bar_bytes=%d\n", live, cached, bars, bar_bytes
}
