#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The folder dropped into a kernel tree and built as a module. scripts/kunit builds it in.

. "$(dirname "$0")/../../scripts/lib/common.sh"
. "$ROOT/scripts/lib/debian.sh"
. "$ROOT/scripts/lib/source-kernel.sh"
. "$ROOT/scripts/lib/tap.sh"

make_scratch
kernel=$(scripts/kernel up)
select_source_kernel up
open_tree .modules .guest
hook_into_tree
merged_config | sed '/^CONFIG_KALLOC_/d; /^CONFIG_KALLOC=/s/y$/m/' >.modules/.kunitconfig
check "it builds in the tree" tools/testing/kunit/kunit.py build "${ARCH_ARGS[@]}" --build_dir=.modules
check "it installs with the tree's modules" \
	make -s O=.modules modules_install INSTALL_MOD_PATH="$SCRATCH"

cat >"$SCRATCH/job" <<'END'
. /tap.sh
rm -r /modules /lib/modules/*
mv /data/* /lib/modules
check "modprobe kalloc" modprobe kalloc
check "it has its default arena" grep '^arena ' /sys/kernel/debug/kalloc/stats
check "it unloads" rmmod kalloc
END
tree=("$SCRATCH"/lib/modules/*)
rm -f "${tree[0]}"/{build,source}
KDIR=$kernel/build KERNEL_IMAGE=$TREE/.modules/arch/x86/boot/bzImage \
	"$ROOT/scripts/guest" --kernel local --cpus 1 --file "${tree[0]}" "$SCRATCH/job"
