# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Debian's packages, unpacked into the cache without being installed.

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

# apt-get fails, and does not wait, if another is updating them.
update_lists() (
	lock 6 apt-lists
	say "updating apt's package lists"
	as_root apt-get -qq update >&2
)

# with_fresh_lists COMMAND...: runs it, and again after an update if apt's lists were stale.
with_fresh_lists() {
	"$@" 2>/dev/null && return
	update_lists
	"$@"
}

# depends PACKAGE REGEX: its direct dependencies that match.
depends() {
	apt-cache depends "$1" | sed -n 's/^ *|\?Depends: //p' | grep -E "$2"
}

# This machine's own Debian mirrors, as lines of a sources.list.
apt_sources() {
	# shellcheck disable=SC2016 # apt's own syntax
	apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' 'Origin: Debian' \
		'Component: main' 'Identifier: Packages' | sort -u
}

# The one of them that has whole releases. apt knows of none until it has lists.
apt_mirror() {
	[[ -n $(apt_sources) ]] || update_lists
	apt_sources | awk '$3 !~ /-/ && !found++ { print $2 }'
}

# unpack DIR PACKAGE...
unpack() {
	local dir=$1 deb
	shift

	mkdir -p "$dir/debs"
	(cd "$dir/debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@") >&2 || return
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb --extract "$deb" "$dir" || return
	done
	rm -r "$dir/debs"
}

# need_apt ADVICE: stops with ADVICE on a machine that cannot download packages.
need_apt() {
	command -v apt-get >/dev/null || die "this machine has no apt-get: $1"
}

# once NAME FUNCTION [ARG...]: has FUNCTION fill $CACHE/NAME, its first argument,
# unless an earlier call got to the end.
once() {
	local dir=$CACHE/$1

	[[ -e $dir/.done ]] && return
	lock 7 "${1//\//-}"
	if [[ ! -e $dir/.done ]]; then
		rm -rf "$dir"
		mkdir -p "$dir"
		"$2" "$dir" "${@:3}"
		touch "$dir/.done"
	fi
	exec 7>&-
}
