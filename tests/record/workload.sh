# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Runs in a guest: prints ftrace's text of a known workload, then the sample's stats.

# shellcheck source=../guest/lib/puppet.sh
. /data/puppet.sh

load
insmod /modules/kalloc_leaky.ko
create known $M 0
puppet alloc 900 5 64

cd $TRACING || exit 1
echo mono >trace_clock
echo 0 >options/hash-ptr
echo 'kalloc:* kmem:kmalloc kmem:kfree' >set_event
puppet alloc 0 300 40
puppet realloc 0 100 900
puppet free 50 150
puppet free 900 5
puppet reset
puppet kmalloc 0 50 100
puppet kfree 0 30
echo 400 >/sys/module/kalloc_leaky/parameters/receive
echo 0 >tracing_on
puppet kfree 30 20
cat trace "$ARENAS/leaky/stats"
