// SPDX-License-Identifier: GPL-2.0
/*
 * A client with two planted bugs, which docs/debugging.md hunts down. It keeps
 * the latest messages that it has received, and a label.
 *
 *   echo 1000 >/sys/module/kalloc_leaky/parameters/receive
 *   echo text >/sys/module/kalloc_leaky/parameters/label
 */
#include <kalloc.h>
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#define HISTORY		256

struct message {
	u32 sequence;
	u32 length;
	void *body;
};

/* The lock of the module's parameters guards all of these. */
static struct kalloc_arena *arena;
static struct message *history[HISTORY];
static u32 sequence;
static char *label;

static char *flags = "";
module_param(flags, charp, 0444);
MODULE_PARM_DESC(flags, "the arena's flags, such as track,debug");

static noinline struct message *new_message(void)
{
	struct message *message = kalloc_zalloc(arena, sizeof(*message), GFP_KERNEL);

	if (message)
		message->sequence = ++sequence;
	return message;
}

static noinline int read_body(struct message *message)
{
	message->length = 40 + hash_32(message->sequence, 10);
	message->body = kalloc_zalloc(arena, message->length, GFP_KERNEL);
	return message->body ? 0 : -ENOMEM;
}

static bool is_corrupt(const struct message *message)
{
	return message->sequence % 10 == 0;
}

static void free_message(struct message *message)
{
	if (message)
		kalloc_free(message->body);
	kalloc_free(message);
}

static int receive_one(void)
{
	struct message *message = new_message();
	int err = message ? read_body(message) : -ENOMEM;

	if (err || is_corrupt(message)) {
		/* The first bug: this forgets the body. */
		kalloc_free(message);
		return err;
	}
	swap(message, history[sequence % HISTORY]);
	free_message(message);
	return 0;
}

static int set_receive(const char *text, const struct kernel_param *param)
{
	unsigned int count;
	int err = arena ? kstrtouint(text, 0, &count) : -ENODEV;

	while (!err && count--) {
		err = fatal_signal_pending(current) ? -EINTR : receive_one();
		cond_resched();
	}
	return err;
}
module_param_call(receive, set_receive, NULL, NULL, 0200);
MODULE_PARM_DESC(receive, "write a number, once loaded, to receive so many messages");

static int set_label(const char *text, const struct kernel_param *param)
{
	size_t length = strcspn(text, "\n");
	char *copy;

	if (!arena)
		return -ENODEV;
	if (!length)
		return -EINVAL;
	/* The second bug: no room for the NUL. */
	copy = kalloc(arena, length, GFP_KERNEL);
	if (!copy)
		return -ENOMEM;
	memcpy(copy, text, length);
	copy[length] = '\0';
	swap(copy, label);
	kalloc_free(copy);
	return 0;
}
module_param_call(label, set_label, NULL, NULL, 0200);
MODULE_PARM_DESC(label, "write a line, once loaded, to replace the label");

static int __init leaky_init(void)
{
	struct kalloc_config config = { .reserve = SZ_256K, .limit = SZ_1M };
	struct kalloc_arena *created;
	int err = kalloc_parse_flags(flags, &config.flags);

	if (err)
		return err;
	created = kalloc_arena_create("leaky", &config);
	if (IS_ERR(created))
		return PTR_ERR(created);
	kernel_param_lock(THIS_MODULE);
	arena = created;
	kernel_param_unlock(THIS_MODULE);
	return 0;
}
module_init(leaky_init);

static void __exit leaky_exit(void)
{
	unsigned int i;

	/* The parameters' files outlive this function. */
	kernel_param_lock(THIS_MODULE);
	for (i = 0; i < HISTORY; i++)
		free_message(history[i]);
	kalloc_free(label);
	kalloc_arena_destroy(arena);
	arena = NULL;
	kernel_param_unlock(THIS_MODULE);
}
module_exit(leaky_exit);

MODULE_DESCRIPTION("A kalloc client with a leak and an overflow to find");
MODULE_LICENSE("GPL");
