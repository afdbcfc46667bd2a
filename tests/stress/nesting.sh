# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# In a guest: the test that every context can interrupt a call made in another.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

# nest NAME ARENAS: the run lasts until all pairs have met, or the guest's time is up.
nest() {
	# With this much room, only a busy lock in NMI can fail a call.
	check "$1: blocks stay intact and no free is lost" \
		stress_run arenas="$2" nest=1 operations=20000 reserve=$((8 * MIB)) limit=0
	equal "$1: every context makes calls, and interrupts each one below it" "" \
		"$(grep -E '^operations_in_|_interrupts_' /tmp/counts | grep ' 0$')"
	holds "$1: an NMI finds the lock busy" "$(field busy_failures /tmp/counts)" -gt 0
	holds "$1: and frees blocks then" "$(field nmi_frees_after_refusal /tmp/counts)" -gt 0
	equal "$1: no other call fails" "$(field busy_failures /tmp/counts)" \
		"$(field refusals /tmp/counts)"
	echo "# $(xargs </tmp/counts)" >/dev/kmsg
}

nest slab slab
nest "other policies and flags" \
	slab:no-cache+slab:debug,track+segregated:debug+explicit-lifo:track+implicit-next+buddy
equal "no pointer is taken for a foreign one" 0 "$(field bad_frees)"
