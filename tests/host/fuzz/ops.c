// SPDX-License-Identifier: GPL-2.0
/* The fuzz target for callers that keep the rules. */
#include "model.h"

int fuzz_one(const u8 *data, size_t len)
{
	run_sequence(data, len, NULL);
	return 0;
}
