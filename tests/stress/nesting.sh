# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# In a guest: the test that every context can interrupt a call made in another.

# shellcheck source=tests/stress/client.sh
. /data/client.sh

# nest NAME PARAMETER...: the run lasts until all pairs have met, or the guest's time is up.
nest() {
	local name="$1"
	shift

	# With this much room, only a lock that the caller has interrupted can fail a call.
	check "$name: blocks stay intact and no free is lost" \
		stress_run "$@" nest=1 operations=20000 reserve=$((8 * MIB)) limit=0
	equal "$name: every context makes calls, and interrupts each one below it" "" \
		"$(grep -E '^operations_in_|_interrupts_' /tmp/counts | grep ' 0$')"
	equal "$name: only calls that find a lock busy fail" "$(field busy_failures /tmp/counts)" \
		"$(field refusals /tmp/counts)"
	equal "$name: no line is printed from under the scheduler's locks" 0 \
		"$(field early_lines /tmp/counts)"
	bad_calls=$((bad_calls + $(field bad_calls /tmp/counts)))
	echo "# $name: $(nmi_share)"
	echo "# $(xargs </tmp/counts)" >/dev/kmsg
}

bad_calls=0
nest slab arenas=slab
equal "only the foreign pointers are taken for such" $bad_calls "$(field bad_frees)"
for line in 'pointer of no arena' 'no block can be that large'; do
	check "the worker logs '$line' for the probe" sh -c "dmesg | grep -q 'arena default: .*$line'"
done

nest "other policies and flags" refused=1 \
	arenas=slab:no-cache+slab:debug,track+segregated:debug+explicit-lifo:track+implicit-next+buddy
holds "an NMI that is refused frees blocks then" "$(field nmi_frees_after_refusal /tmp/counts)" -gt 0
equal "and none is taken for a foreign one" $bad_calls "$(field bad_frees)"
