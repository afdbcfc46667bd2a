# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# User-Mode Linux: a real kernel that runs as a process, at the processor's own speed.

# The package is for the next Debian release, so apt gets lists of its own for it.
fetch_uml_source() {
	local dir=$1 apt=$1/apt

	need_apt "only QEMU guests can be used here"
	require xz-utils:xz patch:patch debian-archive-keyring
	say "downloading linux-source-7.3 from trixie-backports into $dir"
	mkdir -p "$apt/lists/partial"
	echo "deb $(apt_mirror) trixie-backports main" >"$apt/sources.list"
	printf '%s "%s";\n' Dir::Etc::sourcelist "$apt/sources.list" Dir::State::lists "$apt/lists" \
		Dir::Etc::sourceparts - Dir::Cache "$apt" APT::Sandbox::User "$(id -un)" >"$apt/config"
	apt-get -qq --config-file="$apt/config" update >&2
	APT_CONFIG=$apt/config unpack "$apt" linux-source-7.3
	tar -C "$dir" --strip-components=1 --use-compress-program='xz -T0' \
		-xf "$apt/usr/src/linux-source-7.3.tar.xz"
	rm -r "$apt"
	cat "$ROOT"/scripts/uml/*.patch | patch --quiet --directory="$dir" --strip=1
}

# build_uml DIR [CONFIG_LINE...]
build_uml() {
	local dir=$1 kbuild

	require gcc:gcc make:make bc:bc bison:bison flex:flex libc6-dev
	# In a subshell, because once() has one lock and the caller holds it.
	(once linux-source-7.3 fetch_uml_source)
	say "first build of ${dir##*/}: a whole kernel takes 2 minutes on two cores"
	printf '%s\n' "${@:2}" | cat "$ROOT/scripts/uml/kernel.config" - >"$dir/options"
	kbuild=(make -s -j"$(nproc)" -C "$CACHE/linux-source-7.3" ARCH=um O="$dir/build")
	KCONFIG_ALLCONFIG=$dir/options "${kbuild[@]}" allnoconfig >&2
	"${kbuild[@]}" linux modules >&2
	ln -s build/linux "$dir/image"
	echo um >"$dir/arch"
}
