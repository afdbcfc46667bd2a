# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

# measure NAME [ARG...]: becomes bench/measure/NAME.py, which takes only make's variables.
measure() {
	(($# == 1)) || { usage && exit 2; }
	require python3:python3
	[[ -z ${MM:-} ]] || require gcc:gcc binutils:addr2line libc6-dev
	PYTHONPATH=$ROOT/bench exec "${PYTHON:-python3}" -B -m "measure.$1"
}
