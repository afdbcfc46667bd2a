# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# For tests that drive kalloc_puppet.ko; ../puppet.c lists its commands.
# A process is slow to start under emulation, so these use the shell's own tools.

. /tap.sh

K=1024
M=$((K * K))
ARENAS=/sys/kernel/debug/kalloc/arenas
TRACING=/sys/kernel/tracing
PUPPET=/sys/module/kalloc_puppet/parameters
export M TRACING

load() {
	modprobe kalloc_puppet || exit 1
}

# try COMMAND: a command that may fail.
try() {
	echo "$*" 2>/dev/null >$PUPPET/do
}

puppet() {
	try "$@" || echo "not ok - the puppet does '$*'"
}

# create NAME RESERVE LIMIT [POLICY [FLAGS]]: replaces the puppet's arena and enters its folder.
create() {
	puppet create "$2" "$3" 0 "$1" "${4:-slab}" "${5:-}"
	cd "$ARENAS/$1" || exit 1
}

# Sets a variable for each line of ./stats.
read_stats() {
	local name value

	# Those that tests expand themselves.
	export allocs=0 free_bytes=0 largest_free=0 live_blocks=0
	while read -r name value; do
		[ -z "$name" ] || export "$name=$value"
	done <stats
}

# holds NAME EXPRESSION: shell arithmetic, which may use the names in ./stats.
holds() {
	read_stats
	if [ $(($2)) -ne 0 ]; then
		echo "ok - $1"
	else
		equal "$1" "$2" "$(tr '\n' ' ' <stats)"
	fi
}

# Sets $log to kalloc's log lines since the last call, less offsets and pointers.
read_log() {
	# Reading the stats waits for the worker that prints the lines, and so does unloading.
	[ ! -e $ARENAS ] || read -r _ <$ARENAS/default/stats
	log=$(dmesg -c | sed -nE 's/\+0x[0-9a-f]+\/0x[0-9a-f]+//g; s/ at (0[0-9a-f]{15}|\(_+ptrval_+\))/ at P/
		/taint/d; s/^[^]]*\] kalloc: //p')
}

# logs NAME PATTERN: the log since the last look matches the shell pattern.
logs() {
	read_log
	# shellcheck disable=SC2254 # a pattern
	case $log in
	$2) echo "ok - $1" ;;
	*) equal "$1" "$2" "$log" ;;
	esac
}

# put TEXT FILE
put() {
	echo "$1" >"$2"
}

# await_rounds N: until the puppet's threads have done so many more.
await_rounds() {
	local rounds goal

	read -r rounds <$PUPPET/rounds
	goal=$((rounds + $1))
	while [ "$rounds" -lt $goal ]; do
		read -r rounds <$PUPPET/rounds
	done
}
