# SPDX-License-Identifier: GPL-2.0
# In a guest: prints the pages that are neither free nor on any of the kernel's own accounts.

function set(name, value) {
	name = "/proc/sys/vm/" name
	print value >name
	close(name)
}

function count(pages) {
	# This also frees the pages of dead processes that wait in each CPU's LRU batches.
	set("drop_caches", 1)
	set("stat_refresh", 1)
	while ((getline <"/proc/zoneinfo") > 0) {
		if ($1 == "managed")
			pages += $2
		if ($1 ~ /^(count:|nr_(free|anon|file|page_table)_pages|nr_slab_.*)$/)
			pages -= $2
	}
	# Loading modules splits the direct map, at a page table for each 2M and each 1G.
	while ((getline <"/proc/meminfo") > 0) {
		if ($1 == "VmallocUsed:" || $1 == "Percpu:" || ($1 == "KernelStack:" && !stacks_mapped))
			pages -= $2 / 4
		if ($1 == "DirectMap4k:")
			pages -= $2 / 2048
		if ($1 == "DirectMap1G:")
			pages += $2 / 1048576
	}
	close("/proc/zoneinfo")
	close("/proc/meminfo")
	return int(pages)
}

BEGIN {
	# With CONFIG_VMAP_STACK, tasks' stacks are part of VmallocUsed.
	while ((getline <"/proc/vmallocinfo") > 0)
		stacks_mapped += /irqstack/
	# The counters are not read at one moment, so take the first count that comes up five times.
	do
		now = count(0)
	while (++seen[now] < 5)
	print now
}
