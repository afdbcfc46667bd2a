# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh
# The min_free file.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

load
create a 0 $((16 * M))
puppet gfp 0 0 0 atomic
equal "it starts at 0" 0 "$(cat min_free)"
echo 32K >min_free
equal "it reads back" 32768 "$(cat min_free)"
check "an atomic call for that much is served at once" try alloc 0 1 $((32 * K))

echo 512K >min_free
holds "a write takes effect before it returns" 'largest_free >= 512 * K'
puppet gfp 0 0 0 kernel
puppet alloc 1 2 $((3 * M))
puppet free 1 2
echo 2 >/proc/sys/vm/drop_caches
holds "the shrinker takes the rest and leaves that" 'free_bytes >= 512 * K && reserved_bytes < 3 * M'

refuses "more than the limit is refused" "out of range|not representable" put 17M min_free
refuses "so is junk" "Invalid argument" put lots min_free
equal "neither changes it" 524288 "$(cat min_free)"
echo 0 >min_free
echo 1 >trim
holds "at 0, a trim leaves nothing" 'reserved_bytes <= 64 * K'
