// SPDX-License-Identifier: GPL-2.0
/*
 * An input is a machine and an arena, then steps. Each step is a legal use of
 * kalloc, and may be interrupted by others at any barrier or marked access.
 */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "model.h"

#define MAX_EFFORT	3000

/* Memory for kalloc_arena_create_in(), which has no struct page. */
#define RANGE		((void *)0x300000000000)
#define RANGE_BYTES	SZ_16M

struct input input;

static void (*extra_step)(void);
static unsigned int period, volleys;	/* of the interrupts that the next step gets */
static bool patient;			/* they wait until IRQs are on */
static size_t last_size;

static size_t pick_size(void)
{
	static const size_t edges[] = {
		0, KALLOC_MAX_SIZE, KALLOC_MAX_SIZE + 1, SZ_4M, SZ_2M, U32_MAX, 1UL << 32, SIZE_MAX,
	};
	unsigned int kind = pick(64);

	if (kind < 16)
		return last_size;
	if (kind < 34)
		last_size = 1 + pick(128);
	else if (kind < 48)
		last_size = 1 + pick(SZ_1K);
	else if (kind < 56)
		last_size = 1 + pick(SZ_16K);
	else if (kind < 62)
		last_size = BIT(5 + pick(12)) - 24 + pick(32);
	else if (kind < 63)
		return 1 + pick(BIT(16 + pick(7)));
	else
		return pick_from(edges);
	return last_size;
}

static gfp_t pick_gfp(void)
{
	gfp_t gfp = preemptible() && pick(2) ? GFP_KERNEL : GFP_ATOMIC;
	unsigned int kind = pick(64);

	if (kind == 63)
		return gfp | (pick(2) ? __GFP_DMA : __GFP_NOFAIL);
	return gfp | (kind & 1 ? __GFP_NOWARN : 0) | (kind >= 40 ? __GFP_ZERO : 0);
}

static unsigned int pick_cpu(void)
{
	unsigned int cpu = pick(host_nr_cpus);

	return cpu_online(cpu) ? cpu : smp_processor_id();
}

static const char *pick_policy(void)
{
	unsigned int n = 0;

	while (kalloc_policy_name(n))
		n++;
	/* The default has as much code as all the others. */
	return kalloc_policy_name(pick(2) ? pick(n) : 0);
}

static size_t pick_bytes(void)
{
	return pick(BIT(2 + pick(10))) * PAGE_SIZE;
}

/* Steps for any context. */

static void step_alloc(void)
{
	size_t size = pick_size();

	model_alloc(size, 1, pick_gfp());
}

static void step_free(void)
{
	if (model.nr_live)
		model_free(pick(model.nr_live));
}

static size_t pick_align(void)
{
	return BIT(1 + pick(one_in(8) ? 21 : 12));
}

static void step_aligned(void)
{
	size_t size = pick_size(), align = pick_align();

	model_alloc(size, align, pick_gfp());
}

static void step_realloc(void)
{
	size_t size, had, align;
	unsigned int i;

	if (!model.nr_live)
		return;
	i = pick(model.nr_live);
	had = model.live[i].size;
	size = pick(2) ? pick_size() : had / 2 + pick(had + 16);
	align = one_in(4) ? pick_align() : 1;
	model_realloc(i, size, align, pick_gfp());
}

static void step_bulk(void)
{
	size_t size = pick_size(), n = pick(size > SZ_64K ? 3 : 64);

	model_alloc_bulk(size, pick_gfp(), n);
}

static void step_free_bulk(void)
{
	unsigned int i = pick(model.nr_live ?: 1);

	if (model.nr_live)
		model_free_bulk(i, pick(64));
}

/* Steps for a task, while other tasks may be in the middle of a call. */

void step_migrate(void)
{
	host_switch_cpu(pick_cpu());
}

static void step_trim(void)
{
	size_t before = host_pages_held, given;
	unsigned long interrupts = model.interrupts;

	note("trim\n");
	given = kalloc_arena_trim(model.arena);
	if (model.interrupts != interrupts || model.depth)
		return;
	if (!model.config.min_free)
		expect(given == (before - host_pages_held) * PAGE_SIZE);
	else if (!host_faults.injected && !model.harm && model.config.align <= PAGE_SIZE &&
		 held_bytes() + SZ_4M <= model.config.limit)
		expect(model_check_stats().free_bytes >= model.config.min_free);
}

static void step_shrink(void)
{
	note("shrinker\n");
	host_shrink();
}

static void step_check(void)
{
	note("check\n");
	model.effort += model.nr_live / 16;
	expect(!kalloc_arena_check(model.arena) || model.harm);
}

static void step_roundup(void)
{
	size_t size = pick_size(), rounded = kalloc_size_roundup(model.arena, size);

	note("roundup %zu -> %zu\n", size, rounded);
	expect(rounded >= size && kalloc_size_roundup(model.arena, rounded) == rounded);
}

/* Steps for when no other call is under way. */

static bool is_boundary_tag(const char *policy)
{
	return strstr(policy, "plicit-") || strstr(policy, "segregated") == policy;
}

static void step_set_policy(void)
{
	const char *from = model.config.policy, *to = pick_policy();
	bool legal = from == to || (is_boundary_tag(from) && is_boundary_tag(to));

	note("set policy %s\n", to);
	model.effort += model.nr_live / 16;
	expect(kalloc_arena_set_policy(model.arena, to) == (legal ? 0 : -EINVAL));
	if (legal)
		model.config.policy = to;
}

static void step_set_limit(void)
{
	size_t limit = one_in(8) ? SIZE_MAX : PAGE_SIZE + pick_bytes();
	bool legal = model.range_bytes ? limit == model.range_bytes : limit >= model.config.reserve;

	note("set limit %zu\n", limit);
	if (legal) {
		model.config.limit = limit;
		model.ceiling = max(model.ceiling, limit);
	}
	expect(kalloc_arena_set_limit(model.arena, limit) == (legal ? 0 : -EINVAL));
}

static void step_free_rcu(void)
{
	if (model.nr_live)
		model_free_rcu(pick(model.nr_live));
}

static void step_wait(void)
{
	size_t size = pick_size();

	model_wait(size, pick(2) ? pick(4) : pick(8 * HZ));
}

static void step_allow_evictions(void)
{
	model.evictable = pick(64);
}

static void step_irq_work(void)
{
	note("irq_work\n");
	host_run_irq_work();
}

static void step_hotplug(void)
{
	unsigned int cpu = pick(host_nr_cpus);

	if (cpu == smp_processor_id())
		return;
	note("cpu %u goes %s\n", cpu, cpu_online(cpu) ? "offline" : "online");
	host_set_online(cpu, !cpu_online(cpu));
}

static void step_fail_kernel(void)
{
	host_faults.pages = pick(256);
	host_faults.kmalloc = pick(2) << pick(8);
	host_first_page = pick(64) * (MAX_ORDER_NR_PAGES - 1);
}

static void step_inject(void)
{
	unsigned int nth = one_in(4) ? pick(8) : 0, every = one_in(4) ? pick(8) : 0;

	model.injecting = nth || every;
	kalloc_arena_inject_faults(model.arena, nth, every);
}

/* A block just freed can be had again: on this CPU, or on any if the call may sleep. */
static void step_again(void)
{
	unsigned long before = disturbances();
	struct block block;
	gfp_t gfp = GFP_ATOMIC;

	if (!model.nr_live)
		return;
	block = model_free(pick(model.nr_live));
	if (pick(2)) {
		gfp = GFP_KERNEL;
		step_migrate();
	}
	if (block.align && !model_alloc(block.size, block.align, gfp))
		expect(has_policy("bump") || !promises_hold() ||
		       disturbances() != before);
}

/* The rest are never interrupted. */

static void step_largest(void)
{
	size_t largest;

	model_settle();
	largest = model_check_stats().largest_free;
	note("largest_free is %zu\n", largest);
	expect(model_alloc(largest, 1, GFP_ATOMIC) || !promises_hold());
}

static void expect_only_reserve(void)
{
	struct kalloc_stats stats = model_check_stats();

	expect(model.harm || model.config.min_free || stats.reserved_bytes == model.config.reserve);
	expect(model.harm || !stats.cached_bytes);
}

static void step_reset(void)
{
	if (!one_in(4))
		return;
	note("reset\n");
	model_forget_blocks();
	kalloc_arena_reset(model.arena);
	expect_only_reserve();
}

static void step_arm(void)
{
	period = 1 + pick(pick(2) ? 16 : 128);
	volleys = 1 + pick(8);
	patient = pick(2);
}

/* The checker drops the lock every few blocks, and the heap then changes under it. */
static void step_busy_check(void)
{
	if (!one_in(4))
		return;
	step_arm();
	patient = true;
	volleys *= 4;
	host_faults.steps = period;
	step_check();
}

static void step(void);

/* Many steps for a few bytes, so that even short inputs fill an arena. */
static void step_random(void)
{
	unsigned int n = 4 * pick(256);

	if (input.random)
		return;
	input.random = host_mix(1 + pick(BIT(16)));
	while (n-- && model.effort < MAX_EFFORT)
		step();
	input.random = 0;
}

static void step_any(void)
{
	static void (*const steps[])(void) = {
		step_alloc, step_free, step_alloc, step_free, step_realloc, step_aligned, step_bulk,
		step_free_bulk,
	};

	pick_from(steps)();
}

static void (*const task_steps[])(void) = {
	step_any, step_any, step_any, step_any, step_migrate, step_trim, step_shrink, step_check,
};

static void (*const top_steps[])(void) = {
	[0 ... 31] = step_any, step_migrate, step_migrate, step_trim, step_shrink, step_check,
	step_roundup, step_set_policy, step_set_limit, step_free_rcu, step_irq_work, model_settle,
	step_hotplug, step_fail_kernel, step_inject, step_again, step_again, step_busy_check,
	step_wait, step_allow_evictions,
};

static void (*const lone_steps[])(void) = {
	step_arm, step_arm, step_arm, step_arm, step_random, step_random, step_largest, step_reset,
	step_flood,
};

/* That IRQs are off throughout is this caller's doing. */
static void handler(void *unused)
{
	host_meter.stretch_bound = 0;
	for (int n = pick(3); n >= 0; n--)
		step_any();
}

/* Whatever could run at this point: a task, an IRQ on this or another CPU, or an NMI. */
static void interrupt(void)
{
	unsigned long instructions = host_meter.total;
	unsigned int cpu, kind;
	bool can_irq;

	if (patient && host_cpu.irqs_off) {
		host_faults.steps = 1;
		return;
	}
	cpu = model.depth ? smp_processor_id() : pick_cpu();
	kind = pick(4);
	can_irq = !host_spinlocks_held && (cpu != smp_processor_id() || !host_cpu.irqs_off);
	model.interrupts++;
	host_faults.steps = volleys && --volleys ? period : 0;
	if (in_nmi() || model.depth > 1)
		return;
	model.depth++;
	if (kind < 2 && model.depth == 1 && preemptible() && !host_mutexes_held &&
	    !model.sleeping) {
		note("{ task\n");
		pick_from(task_steps)();
	} else if (kind < 3 && can_irq) {
		note("{ IRQ\n");
		host_interrupt(cpu, HARDIRQ_OFFSET, handler, NULL);
	} else {
		note("{ NMI%s\n", host_spinlocks_held ? ", the lock held" : "");
		model.unsettled = true;
		host_interrupt(cpu, NMI_OFFSET, handler, NULL);
	}
	note("}\n");
	model.depth--;
	host_meter.total = instructions;
}

static void step(void)
{
	unsigned int i = pick(ARRAY_SIZE(top_steps) + ARRAY_SIZE(lone_steps));

	if (extra_step && one_in(6)) {
		extra_step();
	} else if (i < ARRAY_SIZE(top_steps)) {
		host_faults.steps = volleys ? period : 0;
		top_steps[i]();
		host_faults.steps = 0;
		volleys = 0;
	} else {
		lone_steps[i - ARRAY_SIZE(top_steps)]();
	}
	model.effort++;
	expect(preemptible() && !host_spinlocks_held && !host_mutexes_held);
	model_check_stats();
}

static struct kalloc_config pick_config(void)
{
	struct kalloc_config config = { .policy = pick_policy() };

	config.reserve = pick_bytes();
	config.limit = one_in(4) ? SIZE_MAX : config.reserve + (pick(2) ? pick_bytes() : 0);
	config.limit = max(config.limit, PAGE_SIZE);
	config.flags = one_in(2) ? pick(KALLOC_ALL_FLAGS + 1) : 0;
	config.flags &= one_in(4) ? KALLOC_ALL_FLAGS : ~(KALLOC_DEBUG | KALLOC_TRACK | KALLOC_DMA);
	/* The host cannot map a page at a second address. */
	config.flags &= ~KALLOC_VIRTUAL;
	config.align = one_in(4) ? BIT(pick(one_in(8) ? 21 : 8)) : 0;
	config.max_block = one_in(8) ? pick(min_t(size_t, config.reserve, KALLOC_MAX_SIZE) + 1) : 0;
	config.min_free = one_in(8) ? pick_bytes() / 8 : 0;
	config.reclaim = one_in(4) ? model_reclaim : NULL;
	config.data = &model;
	note("policy %s, reserve %zu, limit %zu, flags %#x, align %u, max_block %zu\n",
	     config.policy, config.reserve, config.limit, config.flags, config.align,
	     config.max_block);
	note("min_free %zu, reclaim %d\n", config.min_free, !!config.reclaim);
	return config;
}

static void __attribute__((__constructor__)) map_range(void)
{
	if (mmap(RANGE, RANGE_BYTES, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != RANGE)
		host_fail("cannot map memory at %p: %m", RANGE);
}

/* The reserve's size, at any page of the range. */
static struct kalloc_arena *create_in_range(void)
{
	void *base = RANGE + pick(SZ_4M / PAGE_SIZE) * PAGE_SIZE;
	struct kalloc_config config;

	model.config.flags &= ~(KALLOC_BIND_NODE | KALLOC_ACCOUNT | KALLOC_VIRTUAL);
	model.config.limit = model.config.reserve;
	model.range_bytes = model.config.reserve;
	note("in the memory at %p\n", base);
	ASAN_POISON_MEMORY_REGION(RANGE, RANGE_BYTES);
	ASAN_UNPOISON_MEMORY_REGION(base, model.range_bytes);
	memset(base, pick(256), model.range_bytes);

	config = model.config;
	config.reserve = 0;
	config.limit = 0;
	return kalloc_arena_create_in("fuzz", &config, base, model.range_bytes);
}

static void use_arena(void)
{
	if (model.config.max_block)
		expect(model_alloc(model.config.max_block, 1, GFP_ATOMIC));
	while (input.next < input.end && model.effort < MAX_EFFORT)
		step();
	model_settle();
	step_check();
	model_check_contents();

	/* Otherwise the arena is destroyed with its blocks in it. */
	if (model.effort % 4) {
		while (model.nr_live)
			model_free(model.nr_live - 1);
		step_trim();
		expect_only_reserve();
		step_check();
	}
}

void run_sequence(const u8 *data, size_t len, void (*extra)(void))
{
	input = (struct input){ data, data + len };
	model = (struct model){};
	host_meter = (struct host_meter){};
	host_faults = (struct host_faults){ .interrupt = interrupt,
					    .grace_period = model_forget_waiting };
	host_verbose = getenv("KALLOC_FUZZ_LOG");
	host_first_page = 0;
	extra_step = extra;
	volleys = 0;
	last_size = 24;

	/* Mutation favours bytes such as 0xff, which would make a few set-ups far too common. */
	input.random = host_mix(1 + pick(BIT(24)));

	/* The default arena holds no page, so all that are held are the model's. */
	*(size_t *)host_param_reserve = 0;
	host_init_on_alloc = one_in(8);
	host_init_on_free = one_in(8);
	host_load(1 + pick(HOST_CPUS), input.random);
	note("%u CPUs, init_on_alloc %d, init_on_free %d\n", host_nr_cpus, host_init_on_alloc,
	     host_init_on_free);

	model.config = pick_config();
	model.ceiling = model.config.limit;
	host_meter.stretch_bound = is_plain_slab() ? STRETCH_BOUND : 0;
	if (one_in(8))
		step_fail_kernel();
	if (model.config.reserve && one_in(8))
		model.arena = create_in_range();
	else
		model.arena = kalloc_arena_create("fuzz", &model.config);
	input.random = 0;
	if (!IS_ERR(model.arena)) {
		use_arena();
		kalloc_arena_destroy(model.arena);
	} else if (PTR_ERR(model.arena) == -ENOMEM) {
		expect(host_faults.injected);
	} else {
		expect(PTR_ERR(model.arena) == -EINVAL);
		expect(model.config.max_block ||
		       (model.range_bytes && model.config.align > PAGE_SIZE));
	}
	host_unload();
}
