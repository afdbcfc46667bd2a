/* SPDX-License-Identifier: GPL-2.0 */
/* The lines that kalloc logs, and the first lines of KASAN's reports. */
#ifndef _KALLOC_TEST_LOG_H
#define _KALLOC_TEST_LOG_H

#include <kunit/test.h>

int kt_log_start(struct kunit_suite *suite);
void kt_log_stop(struct kunit_suite *suite);
void kt_log_clear(void);

/* How many lines since the log was last cleared, and whether one holds this text. */
unsigned int kt_log_lines(void);
bool __printf(1, 2) kt_logged(const char *format, ...);

/* There is exactly one line and it holds @text. Clears the log. */
#define kt_expect_line(test, text)						\
	do {									\
		struct kunit *__test = (test);					\
										\
		KUNIT_EXPECT_EQ(__test, kt_log_lines(), 1);			\
		KUNIT_EXPECT_TRUE(__test, kt_logged("%s", text));		\
		kt_log_clear();							\
	} while (0)

#endif /* _KALLOC_TEST_LOG_H */
