# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels built from source, by kunit.py, from the fragments in kunit/configs.
#
# Each has a private tree with two build folders: .kunit, with kalloc and its
# suites built in, and .guest, without them, for loading modules. The second to
# be needed starts as a copy of the first.

fetch_source() {
	need_apt "set KERNEL_SOURCE to a Linux source tree"
	require xz-utils:xz
	say "downloading linux-source-6.12 into $1"
	with_fresh_lists unpack "$1/package" linux-source-6.12
	say "unpacking the kernel's source"
	tar -C "$1" --strip-components=1 --use-compress-program='xz -T0' \
		-xf "$1"/package/usr/src/linux-source-6.12.tar.xz
	rm -r "$1/package"
}

# Hard links are safe: builds write to their own folders, and sed -i makes new files.
link_source() {
	cp -al "$CACHE/linux-source/." "$1"
}

copy_source() {
	rsync -a --exclude={.git,/.kunit} "$KERNEL_SOURCE/" "$1"
	make -s -C "$1" mrproper >&2
}

# unpacked_source: sets SOURCE to a kernel tree that is only to be read.
unpacked_source() {
	SOURCE=${KERNEL_SOURCE:-$CACHE/linux-source}
	[[ -n ${KERNEL_SOURCE:-} ]] || once linux-source fetch_source
	[[ -x $SOURCE/tools/testing/kunit/kunit.py ]] || die "'$SOURCE' is not a Linux source tree"
}

# select_source_kernel NAME: sets TREE, its folder in the cache; FRAGMENTS, its
# config files, later ones overriding; and ARCH_ARGS and PACKAGES to build it.
# shellcheck disable=SC2034
select_source_kernel() {
	local configs=$ROOT/kunit/configs

	[[ $1 != smp && $1 != small && $1 != guest && -f $configs/$1.config ]] ||
		die "unknown kernel '$1': see scripts/kernel --help"
	TREE=$CACHE/kernels/$1${KERNEL_SOURCE:+-$(realpath "$KERNEL_SOURCE" | digest)}
	FRAGMENTS=("$ROOT/kunit/.kunitconfig" "$configs/smp.config" "$configs/small.config")
	PACKAGES=(gcc:gcc make:make bc:bc bison:bison flex:flex python3:python3 rsync:rsync
		libc6-dev libelf-dev)
	case $1 in
	arm64*)
		ARCH_ARGS=(--arch=arm64 --cross_compile=aarch64-linux-gnu-)
		PACKAGES+=(gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc
			qemu-system-arm:qemu-system-aarch64)
		;;
	i386)
		ARCH_ARGS=(--arch=i386)
		PACKAGES+=(qemu-system-x86:qemu-system-i386)
		;;
	*)
		ARCH_ARGS=(--arch=x86_64)
		PACKAGES+=(qemu-system-x86:qemu-system-x86_64)
		FRAGMENTS+=("$configs/guest.config")
		;;
	esac
	FRAGMENTS+=("$configs/$1.config")
}

# The selected kernel's options, each once.
merged_config() {
	awk -F= '/^CONFIG_/ { line[$1] = $0 } END { for (name in line) print line[name] }' \
		"${FRAGMENTS[@]}" | LC_ALL=C sort
}

# open_tree BUILD [SEED]: locks and enters the selected kernel's tree, and readies
# the folder BUILD in it, from a copy of SEED if that exists.
open_tree() {
	require "${PACKAGES[@]}"
	unpacked_source
	if [[ -n ${KERNEL_SOURCE:-} ]]; then
		once "${TREE#"$CACHE/"}" copy_source
	else
		once "${TREE#"$CACHE/"}" link_source
	fi
	lock 8 "tree-${TREE##*/}"
	cd "$TREE" || exit
	if [[ ! -d $1 && -d ${2:-} ]]; then
		rm -rf .seed
		cp -a "$2" .seed
		# Only objtool's records hold the folder's name, but every object depends on it.
		find .seed -path '.seed/tools/*.cmd' -exec sed -i "s|$TREE/$2/|$TREE/$1/|g" {} +
		mv .seed "$1"
	fi
	[[ -d $1 ]] || say "first build of ${TREE##*/}: a whole kernel takes 5 minutes on two cores"
	mkdir -p "$1"
}

# hook_into_tree: in a kernel tree, does what docs/install.md tells users to do.
hook_into_tree() {
	sync_checkout lib/kalloc >/dev/null
	grep -q kalloc lib/Kconfig || sed -i '$a source "lib/kalloc/Kconfig"' lib/Kconfig
	# shellcheck disable=SC2016 # make's own syntax
	grep -q kalloc lib/Makefile || sed -i '$a obj-$(CONFIG_KALLOC) += kalloc/' lib/Makefile
}
