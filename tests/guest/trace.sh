# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh
# Each tracepoint, as ftrace prints it.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# shows NAME EVENTS: those since the last look, each pointer numbered as it first appears.
shows() {
	equal "$1" "$2" "$(awk '
		!sub(/^[^#].*: kalloc_/, "") { next }
		{
			sub(/\+0x[^ ]* \[kalloc_puppet\]/, "")
			for (i = 2; i <= NF; i++)
				if (split($i, f, "=") && f[1] ~ /^(ptr|old)$/) {
					if (!id[f[2]])
						id[f[2]] = ++ids
					$i = f[1] "=" id[f[2]]
				}
			print
		}' $TRACING/trace)"
	: >$TRACING/trace
}

load
echo mono >$TRACING/trace_clock
echo 0 >$TRACING/options/hash-ptr
create a $((4 * M)) 0
# The block that is used again lies between live ones, so it has to move if it grows.
puppet alloc 100 200 60
puppet free 200 1
echo 1 >$TRACING/events/kalloc/enable
shows "nothing is traced until it is asked for" ''

puppet alloc 0 1 60
puppet realloc 0 1 64
puppet realloc 0 1 2048
puppet realloc 0 1 0
shows "alloc from a warm cache, and realloc in place, moving and to 0" \
	'alloc: arena=a call_site=do_alloc ptr=1 size=60
realloc: arena=a call_site=do_realloc old=1 ptr=1 size=64
realloc: arena=a call_site=do_realloc old=1 ptr=2 size=2048
free: arena=a call_site=do_realloc ptr=2 size=2048'

puppet bulk 0 2 24
puppet free 0 1
puppet free_bulk 1 1
puppet aligned 0 0 128
shows "bulk, free and aligned" 'alloc: arena=a call_site=do_bulk ptr=1 size=24
alloc: arena=a call_site=do_bulk ptr=2 size=24
free: arena=a call_site=do_free ptr=1 size=24
free: arena=a call_site=do_free_bulk ptr=2 size=24
alloc: arena=a call_site=do_aligned ptr=3 size=64'

puppet reset
puppet destroy
shows "reset and destroy" 'reset: arena=a
reset: arena=a'

create b 4096 $((68 * K)) segregated
puppet alloc 0 1 60004
try alloc 1 1 60004
puppet free 0 1
echo 1 >trim
shows "grow, fail and shrink" 'grow: arena=b bytes=4096 reserved=4096
grow: arena=b bytes=65536 reserved=69632
alloc: arena=b call_site=do_alloc ptr=1 size=60004
fail: arena=b call_site=do_alloc size=60004 cause=limit
free: arena=b call_site=do_free ptr=1 size=60004
shrink: arena=b bytes=65536 reserved=4096'

echo 'arena == "b" && size > 100' >$TRACING/events/kalloc/kalloc_alloc/filter
puppet alloc 0 1 100
puppet alloc 1 1 101
shows "a filter on the fields" 'alloc: arena=b call_site=do_alloc ptr=1 size=101'

echo 0 >$TRACING/events/kalloc/enable

# alone EVENT COMMAND...: each command makes 100 of them.
alone() {
	local event="$1" command
	shift

	echo 1 >"$TRACING/events/kalloc/kalloc_$event/enable"
	for command; do
		puppet "$command"
	done
	echo 0 >$TRACING/events/kalloc/enable
	equal "kalloc_$event alone misses no call" $((100 * $#)) "$(grep -c kalloc_ $TRACING/trace)"
	: >$TRACING/trace
}

echo 0 >$TRACING/events/kalloc/kalloc_alloc/filter
create a $((16 * M)) 0
puppet alloc 0 200 100
puppet free 0 200
alone alloc 'alloc 0 100 40' 'bulk 100 100 100'
alone realloc 'realloc 0 100 39' 'realloc 0 100 100' 'realloc 0 100 20000' 'realloc 0 100 8'
alone free 'free 0 100' 'free_bulk 100 100'
echo 1 >$TRACING/options/hash-ptr
