// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the kalloc calls that a guest test asks for, and nothing else. A command
 * is a line written to the parameter "do": a verb from commands[], up to three
 * numbers, and for some verbs words. The write fails if the call does.
 */
#include <asm/apic.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/nmi.h>
#include <linux/prandom.h>

#include "../../kalloc.h"

#define SLOTS		8192
#define CHURN_BLOCKS	256
#define MAX_THREADS	8
#define TICK_NS		50000

typedef int (*threadfn_t)(void *data);

struct command {
	long a, b, c;
	char word[KALLOC_NAME_MAX], policy[32], flags[32];
};

static struct kalloc_arena *arena, *created;
static void *slots[SLOTS];
static gfp_t gfp = GFP_KERNEL;
static struct task_struct *threads[MAX_THREADS];
static unsigned int nr_threads;
static atomic_t nmi_wanted;
static size_t nmi_size;

/* What the threads have got done, and the longest that "tick" was kept from a block. */
static unsigned long rounds, worst_ns;
module_param(rounds, ulong, 0644);
module_param(worst_ns, ulong, 0644);

/* The calls of the last "nmi" that failed. */
static unsigned int nmi_refusals;
module_param(nmi_refusals, uint, 0444);

static int do_stop(const struct command *cmd)
{
	while (nr_threads)
		kthread_stop(threads[--nr_threads]);
	return 0;
}

/* Goes back to the default arena. */
static int do_destroy(const struct command *cmd)
{
	do_stop(cmd);
	kalloc_arena_destroy(created);
	created = NULL;
	arena = kalloc_default_arena();
	memset(slots, 0, sizeof(slots));
	return 0;
}

/* RESERVE LIMIT 0 NAME POLICY [FLAGS] */
static int do_create(const struct command *cmd)
{
	struct kalloc_config config = { .reserve = cmd->a, .limit = cmd->b, .policy = cmd->policy };
	int err = do_destroy(cmd) ?: kalloc_parse_flags(cmd->flags, &config.flags);

	if (err)
		return err;
	created = kalloc_arena_create(cmd->word, &config);
	if (!IS_ERR(created))
		arena = created;
	return PTR_ERR_OR_ZERO(created);
}

static int do_reset(const struct command *cmd)
{
	kalloc_arena_reset(arena);
	memset(slots, 0, sizeof(slots));
	return 0;
}

/* 0 0 0 NAME: the gfp of later calls */
static int do_gfp(const struct command *cmd)
{
	static const char *const names[] = { "kernel", "atomic", "nowarn", "noretry", "nofail" };
	static const gfp_t masks[] = {
		GFP_KERNEL, GFP_ATOMIC, GFP_KERNEL | __GFP_NOWARN, GFP_KERNEL | __GFP_NORETRY,
		GFP_KERNEL | __GFP_NOFAIL,
	};
	int i = match_string(names, ARRAY_SIZE(names), cmd->word);

	if (i >= 0)
		gfp = masks[i];
	return min(i, 0);
}

static void **end_slot(const struct command *cmd)
{
	return &slots[cmd->a + cmd->b];
}

static int store(void **slot, void *block)
{
	if (block)
		*slot = block;
	return block ? 0 : -ENOMEM;
}

/* FIRST COUNT SIZE, as for the next three */
static int do_alloc(const struct command *cmd)
{
	void **slot;
	int err = 0;

	for (slot = &slots[cmd->a]; slot < end_slot(cmd); slot++)
		err = store(slot, kalloc(arena, cmd->c, gfp)) ?: err;
	return err;
}

static int do_realloc(const struct command *cmd)
{
	void **slot;
	int err = 0;

	for (slot = &slots[cmd->a]; slot < end_slot(cmd); slot++)
		err = store(slot, kalloc_realloc(arena, *slot, cmd->c, gfp)) ?: err;
	return err;
}

static int do_bulk(const struct command *cmd)
{
	return kalloc_bulk(arena, cmd->c, gfp, cmd->b, &slots[cmd->a]) ? 0 : -ENOMEM;
}

static int do_kmalloc(const struct command *cmd)
{
	void **slot;
	int err = 0;

	for (slot = &slots[cmd->a]; slot < end_slot(cmd); slot++)
		err = store(slot, kmalloc(cmd->c, gfp)) ?: err;
	return err;
}

/* FIRST COUNT, as for the next */
static int do_kfree(const struct command *cmd)
{
	void **slot;

	for (slot = &slots[cmd->a]; slot < end_slot(cmd); slot++)
		kfree(*slot);
	return 0;
}

static int do_free_bulk(const struct command *cmd)
{
	kalloc_free_bulk(cmd->b, &slots[cmd->a]);
	return 0;
}

/* FIRST COUNT [STEP]. The slots keep their pointers, for a test to misuse. */
static int do_free(const struct command *cmd)
{
	void **slot;

	for (slot = &slots[cmd->a]; slot < end_slot(cmd); slot += cmd->c ?: 1)
		kalloc_free(*slot);
	return 0;
}

/* SLOT 0 ALIGN: 64 bytes */
static int do_aligned(const struct command *cmd)
{
	return store(&slots[cmd->a], kalloc_aligned(arena, 64, cmd->c, gfp));
}

/* SLOT 0 OFFSET: change a byte */
static int do_poke(const struct command *cmd)
{
	((u8 *)slots[cmd->a])[cmd->c] ^= 0xff;
	return 0;
}

/* 0 0 SIZE: allocate, and forget the blocks, until a call fails */
static int do_fill(const struct command *cmd)
{
	while (kalloc(arena, cmd->c, gfp))
		cond_resched();
	return 0;
}

/* Give one of @count slots a new block, of up to @max bytes and mostly far fewer. */
static void replace(void **blocks, unsigned int count, u32 max, struct rnd_state *random)
{
	u32 r = prandom_u32_state(random);
	void **slot = &blocks[prandom_u32_state(random) % count];

	kalloc_free(*slot);
	*slot = kalloc(arena, 1 + (reciprocal_scale(r, max) >> (u8)r % 10), gfp);
}

/* FIRST COUNT MAX: replace the blocks in these slots, at random and 20 times over */
static int do_renew(const struct command *cmd)
{
	struct rnd_state random;
	unsigned int i;

	prandom_seed_state(&random, get_random_u32());
	for (i = 0; i < 20 * cmd->b; i++)
		replace(&slots[cmd->a], cmd->b, cmd->c, &random);
	return 0;
}

static void next_round(void)
{
	WRITE_ONCE(rounds, READ_ONCE(rounds) + 1);
	cond_resched();
}

static int churn(void *max)
{
	void **blocks = kcalloc(CHURN_BLOCKS, sizeof(*blocks), GFP_KERNEL | __GFP_NOFAIL);
	struct rnd_state random;

	prandom_seed_state(&random, current->pid);
	while (!kthread_should_stop()) {
		replace(blocks, CHURN_BLOCKS, (long)max ?: SZ_16K, &random);
		next_round();
	}
	kalloc_free_bulk(CHURN_BLOCKS, blocks);
	kfree(blocks);
	return 0;
}

static int flicker(void *unused)
{
	const struct kalloc_config config = { .reserve = SZ_64K, .flags = KALLOC_TRACK };

	while (!kthread_should_stop()) {
		struct kalloc_arena *brief = kalloc_arena_create("brief", &config);

		if (WARN_ON(IS_ERR(brief)))
			continue;
		kalloc_free(kalloc(brief, 100, GFP_KERNEL));
		usleep_range(100, 1000);
		kalloc_arena_destroy(brief);
		next_round();
	}
	return 0;
}

/* A real-time user, who asks at fixed times for a block that no cache holds. */
static int tick(void *unused)
{
	sched_set_fifo(current);
	while (!kthread_should_stop()) {
		ktime_t due = ktime_add_ns(ktime_get(), TICK_NS);

		set_current_state(TASK_UNINTERRUPTIBLE);
		schedule_hrtimeout(&due, HRTIMER_MODE_ABS);
		kalloc_free(kalloc(arena, SZ_16K, GFP_KERNEL));
		worst_ns = max_t(long, worst_ns, ktime_sub(ktime_get(), due));
		next_round();
	}
	return 0;
}

/* A real-time user who never sleeps, and keeps all the blocks that it gets. */
static int hog(void *size)
{
	sched_set_fifo(current);
	while (!kthread_should_stop())
		if (kalloc(arena, (long)size, GFP_ATOMIC | __GFP_NOWARN))
			WRITE_ONCE(rounds, READ_ONCE(rounds) + 1);
	return 0;
}

/* CPU 0 SIZE NAME: start a thread, which runs until "stop" */
static int do_start(const struct command *cmd)
{
	static const char *const names[] = { "churn", "flicker", "tick", "hog" };
	static const threadfn_t functions[] = { churn, flicker, tick, hog };
	int i = match_string(names, ARRAY_SIZE(names), cmd->word);
	struct task_struct *thread;

	if (i < 0 || nr_threads == MAX_THREADS || cmd->a >= nr_cpu_ids)
		return -EINVAL;
	thread = kthread_create(functions[i], (void *)cmd->c, "%s", names[i]);
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	kthread_bind(thread, cmd->a);
	wake_up_process(thread);
	threads[nr_threads++] = thread;
	return 0;
}

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	void *block;

	if (!atomic_read(&nmi_wanted))
		return NMI_DONE;
	block = kalloc(arena, nmi_size, GFP_ATOMIC);
	nmi_refusals += !block;
	kalloc_free(block);
	atomic_set_release(&nmi_wanted, 0);
	return NMI_HANDLED;
}

/* CPU COUNT SIZE [all]: allocate and free in NMI on that CPU. Without "all", a failure ends it. */
static int do_nmi(const struct command *cmd)
{
	int err = register_nmi_handler(NMI_LOCAL, on_nmi, 0, KBUILD_MODNAME), i;

	if (err)
		return err;
	nmi_size = cmd->c;
	nmi_refusals = 0;
	for (i = 0; i < cmd->b && (*cmd->word || !nmi_refusals); i++) {
		atomic_set_release(&nmi_wanted, 1);
		preempt_disable();
		apic->send_IPI_mask(cpumask_of(cmd->a), NMI_VECTOR);
		preempt_enable();
		do
			usleep_range(100, 200);
		while (atomic_read_acquire(&nmi_wanted));
	}
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
	return nmi_refusals ? -ENOMEM : 0;
}

#define COMMAND(verb) { #verb, do_##verb }

static const struct {
	const char *verb;
	int (*run)(const struct command *cmd);
} commands[] = {
	COMMAND(create), COMMAND(destroy), COMMAND(reset), COMMAND(gfp), COMMAND(alloc),
	COMMAND(realloc), COMMAND(bulk), COMMAND(kmalloc), COMMAND(kfree), COMMAND(free),
	COMMAND(free_bulk), COMMAND(aligned), COMMAND(poke), COMMAND(fill), COMMAND(start),
	COMMAND(stop), COMMAND(nmi), COMMAND(renew),
};

static int run_command(const char *line, const struct kernel_param *param)
{
	struct command cmd = {};
	char verb[16];
	int i;

	if (sscanf(line, "%15s %ld %ld %ld %63s %31s %31s", verb, &cmd.a, &cmd.b, &cmd.c, cmd.word,
		   cmd.policy, cmd.flags) < 1)
		return -EINVAL;
	if (strcmp(verb, "create") && (cmd.a < 0 || cmd.b < 0 || cmd.a + cmd.b > SLOTS))
		return -ERANGE;
	arena = arena ?: kalloc_default_arena();
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(verb, commands[i].verb))
			return commands[i].run(&cmd);
	return -EINVAL;
}
module_param_call(do, run_command, NULL, NULL, 0200);

static void __exit puppet_exit(void)
{
	do_destroy(NULL);
}
module_exit(puppet_exit);

MODULE_DESCRIPTION("Makes kalloc calls for the guest tests");
MODULE_LICENSE("GPL");
