// SPDX-License-Identifier: GPL-2.0
#include <linux/atomic.h>
#include <linux/random.h>
#include <linux/string.h>
#include <trace/events/printk.h>

#include "../src/heap/report.h"
#include "log.h"

#define KEPT_LINES	16
#define LINE_BYTES	320

static char lines[KEPT_LINES][LINE_BYTES];
static atomic_t nr_lines;

static void keep_line(void *unused, const char *text, size_t len)
{
	unsigned int n;

	if (!str_has_prefix(text, "kalloc: ") && !str_has_prefix(text, "BUG: KASAN: "))
		return;
	n = atomic_fetch_inc(&nr_lines);
	if (n < KEPT_LINES)
		strscpy(lines[n], text, min_t(size_t, len + 1, LINE_BYTES));
}

/* Until there are random bytes, %p prints the same for every address. */
int kt_log_start(struct kunit_suite *suite)
{
	return wait_for_random_bytes() ?: register_trace_console(keep_line, NULL);
}

void kt_log_stop(struct kunit_suite *suite)
{
	unregister_trace_console(keep_line, NULL);
}

void kt_log_clear(void)
{
	kalloc_reports_flush();
	atomic_set(&nr_lines, 0);
}

unsigned int kt_log_lines(void)
{
	kalloc_reports_flush();
	return atomic_read(&nr_lines);
}

bool kt_logged(const char *format, ...)
{
	char text[LINE_BYTES];
	unsigned int kept = min(kt_log_lines(), KEPT_LINES), i;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (i = 0; i < kept; i++)
		if (strstr(lines[i], text))
			return true;
	return false;
}
