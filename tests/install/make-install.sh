#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# make install from a fresh clone into a throw-away root, used by an outside module.

. "$(dirname "$0")/../../scripts/lib/common.sh"
. "$ROOT/scripts/lib/tap.sh"

require git:git pahole:pahole
make_scratch
kernel=$(scripts/kernel 6.12)
modules=("$kernel"/root/lib/modules/*)
root=$SCRATCH/root
tree=$root/lib/modules/${modules[0]##*/}
settings=(-s -j"$(nproc)" KDIR="$kernel/build" DESTDIR="$root")

mkdir -p "$tree"
touch "$tree"/modules.{order,builtin,builtin.modinfo}
git clone --quiet "file://$ROOT" "$SCRATCH/clone"
cp -r tests/install/client "$SCRATCH"

refuses "make names missing headers" 'No kernel headers in /nonexistent' \
	make -C "$SCRATCH/clone" KDIR=/nonexistent
check "make install" make -C "$SCRATCH/clone" "${settings[@]}" install
check "it updates modprobe's index" grep -q kalloc.ko "$tree/modules.dep"
check "make clean" make -C "$SCRATCH/clone" clean
equal "the clone is as it was" "" "$(git -C "$SCRATCH/clone" status --porcelain --ignored)"

check "a client builds" make -s -C "$kernel/build" M="$SCRATCH/client" \
	-I "$root/usr/local/include" KCFLAGS=-Werror
cp "$SCRATCH/client/client.ko" "$tree"
depmod --basedir "$root" "${tree##*/}"
scripts/guest --kernel 6.12 --file "$tree" tests/install/client/modprobe.sh

check "make uninstall" make -C "$SCRATCH/clone" "${settings[@]}" uninstall
equal "nothing of kalloc is left" "" "$(find "$root" -name '*kalloc*')"
