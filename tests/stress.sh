# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A short make stress.

. scripts/lib/tap.sh

refuses "a bad count is refused" "OPERATIONS takes a number" env OPERATIONS=many scripts/stress
OPERATIONS=200K CYCLES=3 scripts/stress | grep -v '^# [a-z_]* -\?[0-9]*$'
