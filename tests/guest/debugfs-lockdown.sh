# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# guest: --file tests/guest/lib/puppet.sh --cpus 1
# kernels: 6.12
# Lockdown lasts until a reboot, so this test has a guest to itself.

# shellcheck source=lib/puppet.sh
. /data/puppet.sh

load
create a $((64 * K)) 0 slab track
puppet alloc 0 2 100
mount -t securityfs securityfs /sys/kernel/security
echo integrity >/sys/kernel/security/lockdown

for file in ../../stats stats classes histogram map check owners; do
	check "$file can be read" grep -q . $file
done
for file in policy limit fail trim reset_peak; do
	refuses "$file is shut" "not permitted" put 0 $file
done
