# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.12 7.3 local
# guest: --file tests/guest/lib/puppet.sh
# In NMI, an arena with room refuses at most 1 call in 1,000, however busy the CPU is with it.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

# interrupt RESERVE LIMIT CHURN SIZE: NMIs that take SIZE, amid a churn of sizes up to CHURN.
interrupt() {
	create a "$1" "$2"
	puppet start 1 0 "$3" churn
	await_rounds 1000
	try nmi 1 1000 "$4" all
	puppet stop
	read -r refusals <$PUPPET/nmi_refusals
	holds "$4 bytes amid up to $3, in an arena of $(($1 / K))K" "$refusals <= 1 && !bad_frees"
}

load
interrupt $((4 * M)) 0 $((16 * K)) 512
interrupt $((4 * M)) 0 $((16 * K)) $((64 * K))
interrupt $((64 * K)) 0 400 24
interrupt $((64 * K)) 0 400 $((9 * K))
interrupt $((256 * K)) 0 $((2 * K)) 4000
interrupt $M $((64 * M)) $((32 * K)) 200
interrupt $((64 * M)) 0 $((256 * K)) $M
