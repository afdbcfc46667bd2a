# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# For tests that drive kalloc_tenant.ko; ../tenant.c lists its commands.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

TENANT=$KALLOC/arenas/tenant
K=1024
M=$((K * K))
ALL=1000000000
export M ALL

modprobe kalloc_tenant || exit 1

# tenant COMMAND: leaves what it has counted in $result.
tenant() {
	echo "$*" >/sys/module/kalloc_tenant/parameters/do || echo "not ok - the tenant does '$*'"
	read -r result </sys/module/kalloc_tenant/parameters/result
}

# counts NAME OPERATOR NUMBER COMMAND
counts() {
	local name="$1" operator="$2" number="$3"
	shift 3

	tenant "$@"
	holds "$name" "$result" "$operator" "$number"
}

# A fork needs several pages in a row, so these use only the shell's own tools.

equal() {
	[ "$2" = "$3" ] || printf 'not '
	echo "ok - $1"
	[ "$2" = "$3" ] || echo "#   expected $2, but it is $3"
}

# look_up NAME FILE: leaves the value from "name value" lines in $result.
look_up() {
	local name value

	while read -r name value; do
		[ "$name" != "$1" ] || result=$value
	done <"$2"
}

# held NAME OPERATOR BYTES
held() {
	look_up reserved_bytes $TENANT/stats
	holds "$1" "$result" "$2" "$3"
}

is_sound() {
	read -r result <$TENANT/check
	equal "$1" ok "$result"
}

# vmstat NAME: leaves it in $result. The CPUs' parts of the counters are folded in first.
vmstat() {
	echo 1 >/proc/sys/vm/stat_refresh
	look_up "$1" /proc/vmstat
}
