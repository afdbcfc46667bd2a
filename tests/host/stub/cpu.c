// SPDX-License-Identifier: GPL-2.0
/* Simulated CPUs: their own memory, interrupts and locks. */
#include <sanitizer/asan_interface.h>

#include "../host.h"

/* A CPU's memory is slots: the first for static variables, and one for each allocation. */
#define SLOT_BYTES	SZ_32K
#define NR_SLOTS	8

static char memory[HOST_CPUS][NR_SLOTS][SLOT_BYTES] __aligned(PAGE_SIZE);
static unsigned int slots_taken = BIT(0);

/* A per-CPU pointer is an offset from the section, and has to be as aligned as its type. */
DEFINE_PER_CPU(char, host_percpu_alignment) ____cacheline_aligned;

__thread struct host_cpu host_cpu = { .preempt_count = NO_NEED_RESCHED };
unsigned long host_cpu_offset[HOST_CPUS];
unsigned int host_nr_cpus, host_nr_online, host_online_mask;
unsigned int host_spinlocks_held, host_mutexes_held;
int (*host_cpu_dead)(unsigned int cpu);

void host_cpus_init(unsigned int cpus)
{
	unsigned int cpu;

	host_nr_cpus = cpus;
	host_nr_online = cpus;
	host_online_mask = BIT(cpus) - 1;
	for_each_possible_cpu(cpu) {
		memcpy(memory[cpu], __start_host_percpu, __stop_host_percpu - __start_host_percpu);
		host_cpu_offset[cpu] = (uintptr_t)memory[cpu] - (uintptr_t)__start_host_percpu;
	}
	host_switch_cpu(0);
}

void host_switch_cpu(unsigned int cpu)
{
	host_cpu.id = cpu;
	host_cpu.offset = host_cpu_offset[cpu];
}

void host_set_online(unsigned int cpu, bool online)
{
	host_online_mask = (host_online_mask & ~BIT(cpu)) | online << cpu;
	host_nr_online = __builtin_popcount(host_online_mask);
	if (!online)
		host_cpu_dead(cpu);
}

void *__alloc_percpu(size_t size, size_t align)
{
	unsigned int slot = __ffs(~slots_taken), cpu;

	if (slot >= NR_SLOTS || size > SLOT_BYTES)
		host_fail("no per-CPU slot for %zu bytes", size);
	if (host_should_fail(&host_faults.kmalloc, GFP_KERNEL))
		return NULL;
	slots_taken |= BIT(slot);
	host_objects_held++;
	for_each_possible_cpu(cpu) {
		ASAN_POISON_MEMORY_REGION(memory[cpu][slot], SLOT_BYTES);
		ASAN_UNPOISON_MEMORY_REGION(memory[cpu][slot], size);
		memset(memory[cpu][slot], 0, size);
	}
	return host_shift(&memory[0][slot][0], -host_cpu_offset[0]);
}

void free_percpu(void *p)
{
	unsigned int cpu;

	if (!p)
		return;
	for_each_possible_cpu(cpu)
		ASAN_POISON_MEMORY_REGION(per_cpu_ptr(p, cpu), SLOT_BYTES);
	slots_taken &= ~BIT(((char *)per_cpu_ptr(p, 0) - memory[0][0]) / SLOT_BYTES);
	host_objects_held--;
}

void host_interrupt(unsigned int cpu, unsigned int context, void (*fn)(void *), void *arg)
{
	struct host_meter meter = host_meter;
	struct host_cpu before = host_cpu;

	host_meter.stretch = 0;
	host_switch_cpu(cpu);
	host_cpu.irqs_off = 1;
	host_cpu.preempt_count = NO_NEED_RESCHED | context;
	fn(arg);
	host_rule(host_cpu.irqs_off && host_cpu.preempt_count == (NO_NEED_RESCHED | context));
	host_meter_end_stretch();
	host_meter = meter;
	host_cpu = before;
}

void host_interruptible(void)
{
	if (host_faults.steps && !--host_faults.steps)
		host_faults.interrupt();
}

int smp_call_function_single(int cpu, void (*fn)(void *), void *arg, int wait)
{
	host_rule(!host_cpu.irqs_off);
	if (!cpu_online(cpu))
		return -ENXIO;
	host_interrupt(cpu, HARDIRQ_OFFSET, fn, arg);
	return 0;
}

bool raw_spin_trylock(raw_spinlock_t *lock)
{
	int unlocked = 0;

	host_charge(COST_SPINLOCK);
	if (!__atomic_compare_exchange_n(&lock->locked, &unlocked, 1, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return false;
	if (HOST_CHECKS)
		host_spinlocks_held++;
	preempt_disable();
	return true;
}

/* Whoever holds a lock cannot run while this thread waits for it. */
void raw_spin_lock(raw_spinlock_t *lock)
{
	if (!raw_spin_trylock(lock))
		host_fail("deadlock on a spinlock");
}

void raw_spin_unlock(raw_spinlock_t *lock)
{
	host_charge(COST_SPINLOCK);
	host_step();
	lockdep_assert_held(lock);
	__atomic_store_n(&lock->locked, 0, __ATOMIC_RELEASE);
	if (HOST_CHECKS)
		host_spinlocks_held--;
	preempt_enable();
}

bool mutex_trylock(struct mutex *mutex)
{
	if (mutex->locked)
		return false;
	mutex->locked = true;
	host_mutexes_held++;
	return true;
}

void mutex_lock(struct mutex *mutex)
{
	cond_resched();
	if (!mutex_trylock(mutex))
		host_fail("deadlock on a mutex");
}

void mutex_unlock(struct mutex *mutex)
{
	lockdep_assert_held(mutex);
	mutex->locked = false;
	host_mutexes_held--;
}
