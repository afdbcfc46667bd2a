# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Sourced by every host script: where things are, and how to speak and stop.

set -euo pipefail
shopt -s inherit_errexit nullglob

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
CACHE=$(realpath -m "${KALLOC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kalloc}")
PATH=$PATH:/usr/sbin:/sbin

# A calling make's variables are for these scripts, not for the kernel's make.
unset MAKEFLAGS MAKELEVEL MFLAGS

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 2
}

# Prints the comment at the top of the running script.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0"
}

# require PACKAGE[:TOOL]...: see scripts/require.
require() {
	"$ROOT/scripts/require" "$@"
}

# lock FD NAME: holds the cache's lock NAME until FD is closed.
lock() {
	[[ $CACHE =~ ^[[:alnum:]/._+@-]+$ ]] ||
		die "kbuild cannot work in '$CACHE': set KALLOC_CACHE to a path without spaces or symbols"
	mkdir -p "$CACHE/locks"
	eval "exec $1>\"\$CACHE/locks/\$2\""
	flock --nonblock "$1" || {
		say "waiting for another user of $2"
		flock "$1"
	}
}

# Sets SCRATCH to a folder that is removed when the script ends.
make_scratch() {
	SCRATCH=$(mktemp -d)
	trap 'rm -rf "$SCRATCH"' EXIT
}

# A short name for what is on standard input.
digest() {
	sha256sum | cut -c1-12
}

# sync_checkout DIR [RSYNC_OPTION...]: mirrors the sources into DIR, beside what was built
# there, and lists what changed. A changed file gets a new time, so make cannot miss it.
sync_checkout() {
	mkdir -p "$1"
	rsync --recursive --links --executability --checksum --delete --itemize-changes \
		--exclude-from="$ROOT/.gitignore" --exclude={.git,/docs,'*.md','*.rep*'} \
		"${@:2}" "$ROOT/" "$1/"
}
