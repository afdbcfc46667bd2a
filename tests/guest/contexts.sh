# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: 6.1 6.12 6.12-rt 7.3 rt-debug local
# guest: --file tests/stress/client.sh --file tests/stress/nesting.sh
# Tasks, raw locks, softirqs, timers, IPIs, NMIs and probes, on several CPUs.

# shellcheck source=tests/stress/nesting.sh
. /data/nesting.sh
