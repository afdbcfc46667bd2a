#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The DKMS package from a fresh clone, installed in a throw-away Debian root and
# used by an outside module.

. "$(dirname "$0")/../../scripts/lib/common.sh"
. "$ROOT/scripts/lib/debian.sh"
. "$ROOT/scripts/lib/tap.sh"

require git:git mmdebstrap:mmdebstrap
make_scratch
modules=("$(scripts/kernel 6.1)"/root/lib/modules/*)
release=${modules[0]##*/}
tree=$SCRATCH/$release

git clone --quiet "file://$ROOT" "$SCRATCH/clone"
check "make deb gives a lintian-clean package" make -C "$SCRATCH/clone" deb
cp "$SCRATCH"/clone/*.deb "$SCRATCH/kalloc.deb"
cp -r tests/install/client "$SCRATCH"
mkdir "$tree"

# shellcheck disable=SC2016 # $1 is the root, for mmdebstrap's shell
in_root='chroot "$1"'
apt_sources >"$SCRATCH/sources.list"
check "it installs, a client builds, and it purges" env -C "$SCRATCH" \
	mmdebstrap --variant=essential --format=null --include="dkms,linux-headers-$release" \
	--customize-hook='copy-in kalloc.deb client /tmp' \
	--customize-hook="$in_root dpkg --install /tmp/kalloc.deb" \
	--customize-hook="$in_root make -C /lib/modules/$release/build M=/tmp/client KCFLAGS=-Werror" \
	--customize-hook="$in_root cp /tmp/client/client.ko /lib/modules/$release/updates" \
	--customize-hook="copy-out /lib/modules/$release/updates $release" \
	--customize-hook="$in_root dpkg --purge kalloc-dkms" \
	--customize-hook="$in_root find /usr /var/lib/dkms -name '*kalloc*' -fprint /tmp/left" \
	--customize-hook='copy-out /tmp/left .' \
	bookworm - sources.list
equal "nothing of kalloc is left" "" "$(cat "$SCRATCH/left" 2>&1)"

mkdir -p "$SCRATCH/lib/modules"
mv "$tree" "$SCRATCH/lib/modules"
depmod --basedir "$SCRATCH" "$release" 2>/dev/null
scripts/guest --kernel 6.1 --file "$SCRATCH/lib/modules/$release" tests/install/client/modprobe.sh
