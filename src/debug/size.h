/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KALLOC_SIZE_H
#define _KALLOC_SIZE_H

#include <linux/types.h>

int kalloc_parse_size(const char *text, size_t *size);

#endif /* _KALLOC_SIZE_H */
