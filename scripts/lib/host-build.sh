# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Builds the host programs of tests/host/Makefile in the cache.

# host_build native|fuzz|meter PROGRAM...: sets HOST_OUT to the folder that has them.
host_build() {
	local kind=$1 name
	shift

	if [[ $kind == native ]]; then
		require make:make gcc:gcc libc6-dev
	else
		require make:make gcc:gcc clang:clang libclang-rt-dev llvm:llvm-symbolizer
	fi
	name=$kind-$(digest <<<"$ROOT")
	HOST_OUT=$CACHE/host/$name
	lock 8 "host-$name"
	mkdir -p "$HOST_OUT"
	make --silent -j"$(nproc)" -C "$ROOT" -f tests/host/Makefile KIND="$kind" OUT="$HOST_OUT" \
		"${@/#/$HOST_OUT/}" >&2
	exec 8>&-
}
