# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# kernels: up
# guest: --file tests/stress/client.sh --file tests/stress/nesting.sh
# guest: --cpus 1 --qemu '-device ib700 -watchdog-action inject-nmi'
# A uniprocessor kernel, whose locks exclude nobody. A watchdog sends the NMIs.

# shellcheck source=tests/stress/nesting.sh
. /data/nesting.sh
