/* SPDX-License-Identifier: GPL-2.0 */
/*
 * CPUs, contexts, locks and deferred work. One thread plays every CPU in turn.
 *
 * The fast paths cost about what the kernel's do: a thread-local offset and
 * counter stand for %gs, and a spinlock is a real atomic. Turning IRQs off is
 * only a store, and a tracepoint lacks its no-op.
 */
#ifndef _HOST_CPU_H
#define _HOST_CPU_H

#include "base.h"

#define HOST_CPUS	4

#define PREEMPT_MASK	0x000000ffU
#define RCU_OFFSET	0x00000100U	/* a reader may be preempted, but must not sleep */
#define HARDIRQ_OFFSET	0x00010000U
#define NMI_OFFSET	0x00100000U
#define NO_NEED_RESCHED	0x80000000U	/* as on x86: the count reaches 0 only to reschedule */

struct host_cpu {
	unsigned long offset;
	unsigned long irqs_off;
	unsigned int preempt_count;
	unsigned int id;
};

extern __thread struct host_cpu host_cpu;
extern unsigned long host_cpu_offset[HOST_CPUS];
extern unsigned int host_nr_cpus, host_nr_online, host_online_mask;
extern unsigned int host_spinlocks_held, host_mutexes_held;

void __noreturn __printf(1, 2) host_fail(const char *format, ...);
void host_interruptible(void);

/* With HOST_CHECKS, the kernel's rules are enforced and interrupts can be simulated. */
#define host_rule(holds)	((void)(HOST_CHECKS && !(holds) &&			\
					(host_fail("%s: !(%s)", __func__, #holds), 0)))
#if HOST_METER && !HOST_CHECKS
#define host_step()		({ asm volatile("# host_step"); })	/* see meter.awk */
#else
#define host_step()		(HOST_CHECKS ? host_interruptible() : (void)0)
#endif
#define WARN_ON_ONCE(wrong)	((wrong) ? host_fail("%s: warning: %s", __func__, #wrong) : (void)0)

#define barrier()		({ asm volatile("" ::: "memory"); host_step(); })
#define READ_ONCE(x)		({ host_step(); *(const volatile typeof(x) *)&(x); })
#define WRITE_ONCE(x, value)	({ *(volatile typeof(x) *)&(x) = (value); host_step(); })
#define __acquire(lock)		((void)0)
#define __release(lock)		((void)0)
#define data_race(x)		(x)
#define cpu_relax()		barrier()
#define smp_rmb			barrier
#define smp_wmb			barrier
#define smp_mb			barrier
#define smp_mb__after_atomic	barrier
#define smp_load_acquire(p)	READ_ONCE(*(p))
#define smp_store_release(p, value) ({ barrier(); WRITE_ONCE(*(p), value); })
#define smp_store_mb(x, value)	((void)xchg(&(x), value))
#define xchg(p, value)		(host_step(), __atomic_exchange_n(p, value, __ATOMIC_SEQ_CST))
#define cmpxchg(p, old, new)	(host_step(), __sync_val_compare_and_swap(p, old, new))

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	long counter;
} atomic64_t, atomic_long_t;

#define atomic_read(a)		READ_ONCE((a)->counter)
#define atomic_set(a, value)	WRITE_ONCE((a)->counter, value)
#define atomic_add(n, a)	(host_step(), __sync_add_and_fetch(&(a)->counter, n))
#define atomic_inc_return(a)	atomic_add(1, a)
#define atomic_dec_return(a)	atomic_add(-1, a)
#define atomic_inc(a)		((void)atomic_inc_return(a))
#define atomic_dec(a)		((void)atomic_dec_return(a))
#define atomic_fetch_inc(a)	(atomic_inc_return(a) - 1)
#define atomic_xchg(a, value)	xchg(&(a)->counter, value)
#define atomic_cmpxchg(a, old, new) cmpxchg(&(a)->counter, old, new)
#define atomic_dec_if_positive(a) (atomic_read(a) > 0 ? atomic_dec_return(a) : -1)
#define atomic_inc_unless_negative(a) \
	(atomic_read(a) >= 0 && __sync_add_and_fetch(&(a)->counter, 1))
#define atomic_try_cmpxchg(a, old, new)							\
	(host_step(), __atomic_compare_exchange_n(&(a)->counter, old, new, false,	\
						  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
#define atomic_read_acquire	atomic_read
#define atomic_set_release(a, value) smp_store_release(&(a)->counter, value)
#define atomic_dec_return_release atomic_dec_return
#define atomic64_add		atomic_add
#define atomic_long_set		atomic_set
#define atomic_long_xchg	atomic_xchg
#define atomic64_read		atomic_read
#define atomic64_set		atomic_set
#define atomic64_inc		atomic_inc_return
#define atomic_long_read	atomic_read
#define atomic_long_add		atomic_add
#define atomic_long_inc		atomic_inc_return
#define atomic_long_sub(n, a)	atomic_add(-(long)(n), a)
#define atomic_long_dec(a)	atomic_add(-1, a)

extern char __start_host_percpu[], __stop_host_percpu[];

#define DECLARE_PER_CPU(type, name)	extern typeof(type) name
#define DEFINE_PER_CPU(type, name)	__section("host_percpu") typeof(type) name
#define host_shift(p, offset)							\
	({ uintptr_t _p = (uintptr_t)(p); OPTIMIZER_HIDE_VAR(_p); (typeof(p))(_p + (offset)); })
#define per_cpu_ptr(p, cpu)		host_shift(p, host_cpu_offset[cpu])
#define raw_cpu_ptr(p)			host_shift(p, host_cpu.offset)
#define this_cpu_ptr			raw_cpu_ptr
#define get_cpu()			({ preempt_disable(); raw_smp_processor_id(); })
#define put_cpu()			preempt_enable()
#define get_cpu_ptr(p)			({ preempt_disable(); raw_cpu_ptr(p); })
#define put_cpu_ptr(p)			preempt_enable()
#define this_cpu_read(x)		READ_ONCE(*raw_cpu_ptr(&(x)))
#define this_cpu_write(x, value)	WRITE_ONCE(*raw_cpu_ptr(&(x)), value)
#define __this_cpu_dec(x)		({ --*raw_cpu_ptr(&(x)); host_step(); })
#define housekeeping_cpu(cpu, type)	true
#define smp_processor_id()		(host_cpu.id)
#define raw_smp_processor_id		smp_processor_id
#define cpu_online(cpu)			(host_online_mask >> (cpu) & 1)
#define num_possible_cpus()		(host_nr_cpus + 0)
#define num_online_cpus()		(host_nr_online + 0)
#define for_each_possible_cpu(cpu)	for (cpu = 0; cpu < host_nr_cpus; cpu++)
#define for_each_online_cpu(cpu)	for_each_possible_cpu(cpu) if (cpu_online(cpu))

#define alloc_percpu(type)		((type *)__alloc_percpu(sizeof(type), __alignof__(type)))

void *__alloc_percpu(size_t size, size_t align);
void free_percpu(void *p);
int smp_call_function_single(int cpu, void (*fn)(void *), void *arg, int wait);

#define in_nmi()		(host_cpu.preempt_count & NMI_OFFSET)
#define preemptible()		(host_cpu.preempt_count == NO_NEED_RESCHED && !host_cpu.irqs_off)
#define might_sleep()		host_rule(preemptible())
#define cond_resched()		({ might_sleep(); host_step(); })
#define fatal_signal_pending(task) false
#define local_irq_save(flags)	({ (flags) = host_cpu.irqs_off; host_cpu.irqs_off = 1; barrier(); })
#define local_irq_restore(flags) ({ barrier(); host_cpu.irqs_off = (flags); })

static __always_inline void preempt_disable(void)
{
	host_cpu.preempt_count++;
	barrier();
}

static __always_inline void preempt_enable(void)
{
	barrier();
	host_rule(host_cpu.preempt_count & PREEMPT_MASK);
	if (unlikely(!--host_cpu.preempt_count))
		asm volatile("ud2");	/* like the kernel's call, it needs no frame */
}

typedef struct {
	int locked;
} raw_spinlock_t;

#define raw_spin_lock_init(lock)	((lock)->locked = 0)

/* Out of line, as the kernel's are. */
bool raw_spin_trylock(raw_spinlock_t *lock);
void raw_spin_lock(raw_spinlock_t *lock);
void raw_spin_unlock(raw_spinlock_t *lock);

struct mutex {
	bool locked;
};

#define DEFINE_MUTEX(name)		struct mutex name
#define mutex_is_locked(mutex)		((mutex)->locked)
#define mutex_init(mutex)		((mutex)->locked = false)
#define lockdep_assert_held(lock)	host_rule((lock)->locked)

bool mutex_trylock(struct mutex *mutex);
void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

/* RCU callbacks, work items and irq_work all wait on queues until host.h's calls run them. */
struct rcu_head {
	struct rcu_head *next;
	void (*func)(struct rcu_head *head);
};

#define rcu_read_lock()			({ host_cpu.preempt_count += RCU_OFFSET; barrier(); })
#define rcu_read_unlock()		({ barrier(); host_cpu.preempt_count -= RCU_OFFSET; })
#define rcu_dereference_raw		READ_ONCE
#define rcu_access_pointer		READ_ONCE
#define rcu_dereference_protected(p, c)	(p)
#define rcu_assign_pointer		WRITE_ONCE
#define RCU_INIT_POINTER		WRITE_ONCE
#define kvfree_rcu			kfree_rcu
#define kfree_rcu(p, field)		call_rcu(&(p)->field, (void *)offsetof(typeof(*(p)), field))

void call_rcu(struct rcu_head *head, void (*func)(struct rcu_head *head));
void rcu_barrier(void);

struct work_struct {
	void (*func)(struct work_struct *work);
};

struct irq_work {
	void (*func)(struct irq_work *work);
};

#define INIT_WORK(work, fn)	((work)->func = (fn))
#define DECLARE_WORK(name, fn)	struct work_struct name = { fn }
#define queue_work(queue, work)	schedule_work(work)
#define IRQ_WORK_INIT_HARD(fn)	((struct irq_work){ fn })

void schedule_work(struct work_struct *work);
void cancel_work_sync(struct work_struct *work);
void flush_work(struct work_struct *work);
void irq_work_queue(struct irq_work *work);
void irq_work_sync(struct irq_work *work);

/* Time passes only when the program says so. */
extern unsigned long jiffies;

#define HZ			250
#define time_after(a, b)	((long)((b) - (a)) < 0)

extern int (*host_cpu_dead)(unsigned int cpu);

#define cpuhp_setup_state_nocalls(state, name, up, down)	(host_cpu_dead = (down), 1)
#define cpuhp_remove_state_nocalls(state)			(host_cpu_dead = NULL)

#endif /* _HOST_CPU_H */
