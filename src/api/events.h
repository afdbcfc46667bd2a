/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KALLOC_EVENTS_H
#define _KALLOC_EVENTS_H

int kalloc_events_init(void);
void kalloc_events_exit(void);

#endif /* _KALLOC_EVENTS_H */
