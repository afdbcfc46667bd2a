// SPDX-License-Identifier: GPL-2.0
/* kalloc's default arena beside the allocators of user space. */
#include <dlfcn.h>
#include <err.h>
#include <math.h>

#include "native.h"

enum { KALLOC, MIMALLOC, TCMALLOC, JEMALLOC, GLIBC, NR_ALLOCATORS };

static struct allocator load(const char *name, const char *file)
{
	void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		errx(1, "%s", dlerror());
	return (struct allocator){
		.name = name,
		.malloc = dlsym(library, "malloc"),
		.realloc = dlsym(library, "realloc"),
		.free = dlsym(library, "free"),
	};
}

/* Each turn is two replays, so that one of them finds the processor's caches warm. */
static void measure(const struct allocator *all, struct workload *work, unsigned int rounds,
		    double *best)
{
	for (int i = 0; i < NR_ALLOCATORS; i++)
		best[i] = INFINITY;
	while (rounds--)
		for (int i = 0; i < 2 * NR_ALLOCATORS; i++)
			best[i / 2] = fmin(best[i / 2], time_replay(&all[i / 2], work));
}

static double lead_on_fastest(const double *ns)
{
	double fastest = INFINITY;

	for (int i = KALLOC + 1; i < NR_ALLOCATORS; i++)
		fastest = fmin(fastest, ns[i]);
	return fastest / ns[KALLOC];
}

static void print_row(const char *name, const double *ns)
{
	printf("%-28s", name);
	for (int i = 0; i < NR_ALLOCATORS; i++)
		printf(" %8.2f", ns[i]);
	printf(" %10.2fx %8.2fx\n", lead_on_fastest(ns), ns[GLIBC] / ns[KALLOC]);
}

void compare(struct workload *works, unsigned int n, unsigned int rounds)
{
	const struct allocator all[] = {
		[KALLOC] = allocator_of(kalloc_default_arena()),
		[MIMALLOC] = load("mimalloc", "libmimalloc.so.2"),
		[TCMALLOC] = load("tcmalloc", "libtcmalloc_minimal.so.4"),
		[JEMALLOC] = load("jemalloc", "libjemalloc.so.2"),
		[GLIBC] = load("glibc", "libc.so.6"),
	};
	double ns[NR_ALLOCATORS], mean[] = { [0 ... NR_ALLOCATORS - 1] = 1 };

	printf("Native ns per operation, with the loop; best of %u rounds\n%-28s", rounds, "trace");
	for (int i = 0; i < NR_ALLOCATORS; i++)
		printf(" %8s", all[i].name);
	printf(" %11s %9s\n", "vs fastest", "vs glibc");
	for (struct workload *work = works; work < works + n; work++) {
		measure(all, work, rounds, ns);
		print_row(work->name, ns);
		for (int i = 0; i < NR_ALLOCATORS; i++)
			mean[i] *= pow(ns[i], 1.0 / n);
	}
	print_row("geometric mean", mean);
	printf("%-*s %10.2fx %8.2fx\n", 28 + 9 * NR_ALLOCATORS, "target", 1.0, 2.0);
	printf("%-*s %11s %9s\n", 28 + 9 * NR_ALLOCATORS, "",
	       lead_on_fastest(mean) >= 1 ? "met" : "missed",
	       mean[GLIBC] >= 2 * mean[KALLOC] ? "met" : "missed");
}
