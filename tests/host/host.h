/* SPDX-License-Identifier: GPL-2.0 */
/* What a host program can do to the simulated machine that the module runs on. */
#ifndef _HOST_H
#define _HOST_H

#include "../../kalloc.h"

/**
 * struct host_faults - when the next simulated events come; 0: never
 * @pages: the page allocator fails for each set bit, from the lowest, one bit a call
 * @kmalloc: the same for kmalloc() and the per-CPU allocator
 * @steps: @interrupt is called at this many barriers, atomics and marked accesses from now
 * @interrupt: see @steps
 * @grace_period: optional; called before RCU callbacks run
 * @injected: counts the allocations that were made to fail
 */
struct host_faults {
	u32 pages, kmalloc;
	unsigned int steps;
	void (*interrupt)(void);
	void (*grace_period)(void);
	unsigned long injected;
};

extern struct host_faults host_faults;
extern bool host_verbose;		/* print the kernel's log */
extern unsigned long host_log_lines;
extern size_t host_pages_held, host_objects_held;
extern size_t host_pages_taken;		/* ever */
extern size_t host_first_page;		/* where the page allocator starts to look */

/* The default arena's parameters, each a size_t; to be set before host_load(). */
extern void *const host_param_reserve, *const host_param_limit;

/* The same @seed gives the same keys. Unloading fails unless all memory has come back. */
void host_load(unsigned int cpus, u64 seed);
void host_unload(void);

void host_cpus_init(unsigned int cpus);
void host_switch_cpu(unsigned int cpu);
void host_set_online(unsigned int cpu, bool online);

/* Call @fn on @cpu with IRQs off and @context, such as NMI_OFFSET, in its preempt count. */
void host_interrupt(unsigned int cpu, unsigned int context, void (*fn)(void *), void *arg);

/* Each runs what is queued, and says whether there was any. */
bool host_run_irq_work(void);
bool host_run_work(void);
void host_run_all_work(void);

bool host_should_fail(u32 *pattern, gfp_t gfp);
void host_shrink(void);

/**
 * struct host_meter - the module's instructions; all 0 unless the build has HOST_METER
 * @total: so far, less those of interrupts that have returned
 * @stretch: since IRQs or preemption went off
 * @stretch_bound: the program fails after a longer stretch; 0: never
 */
struct host_meter {
	unsigned long total, stretch, stretch_bound;
};

extern struct host_meter host_meter;

/* About what the kernel's own functions take, where a stub stands for one. */
enum {
	COST_SPINLOCK = 12,
	COST_RATELIMIT = 60,
	COST_IRQ_WORK = 80,
	COST_CALL_RCU = 120,
};

#if HOST_METER
void host_meter_block(void *pc, unsigned long instructions);
void host_meter_end_stretch(void);

/* Fail if more than @bound instructions have run since the total was @since. */
void host_meter_expect(unsigned long since, unsigned long bound);
#else
static inline void host_meter_block(void *pc, unsigned long instructions) {}
static inline void host_meter_end_stretch(void) {}
static inline void host_meter_expect(unsigned long since, unsigned long bound) {}
#endif

#define host_charge(cost)	host_meter_block(__builtin_return_address(0), cost)

#endif /* _HOST_H */
