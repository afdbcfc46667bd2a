// SPDX-License-Identifier: GPL-2.0
/* The options, which scripts/bench-native describes, and reading the traces. */
#include <err.h>
#include <getopt.h>
#include <glob.h>
#include <math.h>
#include <unistd.h>

#include "native.h"

#define MAX_COUNT	1000000

struct kalloc_arena *create_arena(const struct kalloc_config *config)
{
	struct kalloc_arena *arena;

	host_verbose = true;
	arena = kalloc_arena_create(NULL, config);
	host_verbose = false;
	if (IS_ERR(arena))
		exit(2);
	return arena;
}

/* Reads one byte more than a trace may have, so that the reader refuses a longer file. */
static void read_workload(struct workload *work, const char *path)
{
	char *text = malloc(TRACE_MAX_BYTES + 1);
	FILE *file = fopen(path, "r");
	struct trace_error error;
	size_t len;

	if (!text || !file)
		err(2, "%s", path);
	len = fread(text, 1, TRACE_MAX_BYTES + 1, file);
	if (ferror(file))
		err(2, "%s", path);
	if (trace_parse(&work->trace, text, len, &error))
		errx(2, "%s:%u: %s", path, error.line, error.cause);
	fclose(file);
	free(text);
	work->name = basename(path);
	work->slots = calloc(work->trace.nr_slots, sizeof(*work->slots));
	if (!work->slots)
		err(2, "%s", path);
}

static glob_t default_traces(void)
{
	const char *folder = getenv("DEFAULT_TRACES");
	glob_t found;

	if (!folder || chdir(folder) || glob("kernel-*.rep", 0, NULL, &found))
		errx(2, "name at least one trace");
	return found;
}

static unsigned int parse_count(const char *text)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > MAX_COUNT)
		errx(2, "'%s' is not a count from 1 to %u", text, MAX_COUNT);
	return count;
}

/* In an arena of the default one's size. */
static void repeat(struct workload *works, unsigned int n, struct kalloc_config config,
		   unsigned int times)
{
	struct allocator with;

	config.reserve = *(size_t *)host_param_reserve;
	config.limit = *(size_t *)host_param_limit;
	with = allocator_of(create_arena(&config));
	for (struct workload *work = works; work < works + n; work++) {
		double best = INFINITY;

		for (unsigned int i = 0; i < times; i++)
			best = fmin(best, time_replay(&with, work));
		printf("%-28s %u x %u operations, at best %.2f ns each\n", work->name, times,
		       work->trace.nr_ops, best);
	}
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "rounds", required_argument, NULL, 'r' },
		{ "repeat", required_argument, NULL, 'n' },
		{ "policy", required_argument, NULL, 'p' },
		{ "flags", required_argument, NULL, 'f' },
		{ "misses", required_argument, NULL, 'm' },
		{ "fit", no_argument, NULL, 't' },
		{ "util", no_argument, NULL, 'u' },
		{}
	};
	struct kalloc_config config = {};
	unsigned int rounds = 100, times = 0, millions = 0;
	struct workload *works;
	bool fit = false, util = false;
	glob_t paths;
	int option;

	host_verbose = true;
	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'r')
			rounds = parse_count(optarg);
		else if (option == 'n')
			times = parse_count(optarg);
		else if (option == 'm')
			millions = parse_count(optarg);
		else if (option == 'p')
			config.policy = optarg;
		else if (option == 't')
			fit = true;
		else if (option == 'u')
			util = true;
		else if (option != 'f' || kalloc_parse_flags(optarg, &config.flags))
			return 2;
	}
	host_verbose = false;
	host_load(1, arc4random());
	if (millions) {
		print_misses(config.policy, millions * 1000000ULL);
		return 0;
	}
	if (!fit && !util && !times && (config.policy || config.flags))
		errx(2, "--policy and --flags need --fit, --util or --repeat");

	paths = optind < argc ? (glob_t){ argc - optind, argv + optind } : default_traces();
	works = calloc(paths.gl_pathc, sizeof(*works));
	if (!works)
		err(2, NULL);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		read_workload(&works[i], paths.gl_pathv[i]);

	if (fit)
		print_fit(works, paths.gl_pathc, config);
	else if (util)
		print_utilization(works, paths.gl_pathc, config);
	else if (times)
		repeat(works, paths.gl_pathc, config, times);
	else
		compare(works, paths.gl_pathc, rounds);
	return 0;
}
