/* SPDX-License-Identifier: GPL-2.0 */
/* The driver's settings that allocators use, for one that has no config.h beside it. */
#ifndef ALIGNMENT
#define ALIGNMENT	(2 * __SIZEOF_POINTER__)
#endif
#ifndef MAX_HEAP
#define MAX_HEAP	(20 << 20)
#endif
