// SPDX-License-Identifier: GPL-2.0
/* Loading the module, its log and its random numbers, and the parts of it that are left out. */
#include <stdarg.h>

#include "../../../src/debug/debugfs.h"
#include "../../../src/debug/owners.h"
#include "../../../src/debug/size.h"
#include "../../../src/debug/stacks.h"
#include "../host.h"

static u64 random_state;
static size_t objects_before;

bool host_verbose;
unsigned long host_log_lines;

void host_load(unsigned int cpus, u64 seed)
{
	int err;

	random_state = seed;
	objects_before = host_objects_held;
	host_cpus_init(cpus);
	err = host_module_init();
	if (err)
		host_fail("the module does not load: %s", strerror(-err));
}

void host_unload(void)
{
	host_module_exit();
	if (host_pages_held || host_objects_held != objects_before)
		host_fail("%zu pages and %zu objects are lost", host_pages_held,
			  host_objects_held - objects_before);
	if (host_run_irq_work() || host_run_work())
		host_fail("work is queued after unloading");
}

u64 get_random_u64(void)
{
	return host_mix(random_state += 0x9e3779b97f4a7c15);
}

void host_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("FAILED: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	abort();
}

void host_log(const char *format, ...)
{
	char *plain, *escaped;
	va_list args;

	host_log_lines++;
	if (!host_verbose)
		return;
	plain = strdupa(format);
	escaped = strstr(plain, "%*pE");
	if (escaped)
		memcpy(escaped, "%.*s", 4);
	va_start(args, format);
	vfprintf(stderr, plain, args);
	va_end(args);
}

bool __ratelimit(struct ratelimit_state *state)
{
	host_charge(COST_RATELIMIT);
	return true;
}

int scnprintf(char *buffer, size_t size, const char *format, ...)
{
	va_list args;
	size_t len;

	va_start(args, format);
	len = vsnprintf(buffer, size, format, args);
	va_end(args);
	return size ? min(len, size - 1) : 0;
}

void kalloc_debugfs_init(void) {}
void kalloc_debugfs_exit(void) {}
void kalloc_debugfs_add(struct kalloc_view *view) {}
void kalloc_debugfs_remove(struct kalloc_view *view) {}
void kalloc_owners_report(struct kalloc_view *view) {}
void kalloc_stacks_stop(struct kalloc_view *view) {}
void kalloc_stacks_clear(struct kalloc_view *view) {}
void kalloc_stacks_add(struct kalloc_view *view, const void *p, unsigned long caller) {}
void kalloc_stacks_remove(struct kalloc_view *view, const void *p) {}

int kalloc_parse_size(const char *text, size_t *size)
{
	return -EOPNOTSUPP;
}
