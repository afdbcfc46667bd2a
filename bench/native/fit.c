// SPDX-License-Identifier: GPL-2.0
/* How tightly a policy packs a trace, on one CPU. docs/replay.md defines the two measures. */
#include <err.h>

#include "native.h"

/* Returns the heap's peak extent, or 0 if an allocation fails. */
static size_t replay_in(struct workload *work, const struct kalloc_config *config)
{
	struct allocator with = allocator_of(create_arena(config));
	bool served = replay(&with, work);
	struct kalloc_stats stats;

	kalloc_arena_stats(with.arena, &stats);
	kalloc_arena_destroy(with.arena);
	rcu_barrier();
	memset(work->slots, 0, work->trace.nr_slots * sizeof(*work->slots));
	return served ? max(stats.peak_extent_bytes, 1ULL) : 0;
}

static double utilization(struct workload *work, struct kalloc_config config)
{
	size_t extent;

	config.reserve = *(size_t *)host_param_reserve;
	config.limit = SIZE_MAX;
	extent = replay_in(work, &config);
	if (!extent)
		errx(1, "%s: no arena serves this trace", work->name);
	return (double)work->trace.peak_bytes / extent;
}

/* A larger arena can fail where a smaller one serves, so scan upward from the peak. */
static size_t smallest_arena(struct workload *work, struct kalloc_config config)
{
	config.reserve = PAGE_ALIGN(max(work->trace.peak_bytes, 1ULL));
	while (!replay_in(work, &config))
		config.reserve += PAGE_SIZE;
	return config.reserve;
}

void print_utilization(struct workload *works, unsigned int n, struct kalloc_config config)
{
	double sum = 0;

	printf("%-28s %6s\n", "trace", "util");
	for (struct workload *work = works; work < works + n; work++) {
		double util = utilization(work, config);

		printf("%-28s %6.4f\n", work->name, util);
		sum += util;
	}
	printf("%-28s %6.4f\n", "mean", sum / n);
}

void print_fit(struct workload *works, unsigned int n, struct kalloc_config config)
{
	const char *const row = "%-28s %6.3f %6.3f";
	double fits = 0, utils = 0;

	printf("%-28s %6s %6s %11s %11s\n", "trace", "fit", "util", "peak", "arena");
	for (struct workload *work = works; work < works + n; work++) {
		double util = utilization(work, config);
		size_t bytes = smallest_arena(work, config);
		double fit = (double)work->trace.peak_bytes / bytes;

		printf(row, work->name, fit, util);
		printf(" %11llu %11zu\n", work->trace.peak_bytes, bytes);
		fits += fit;
		utils += util;
	}
	printf(row, "mean", fits / n, utils / n);
	putchar('\n');
}
