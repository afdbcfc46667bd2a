// SPDX-License-Identifier: GPL-2.0
/*
 * kalloc_bench: replays traces and times kalloc beside its peers.
 *
 * A line written to /sys/kernel/debug/kalloc_bench runs as a command, and the
 * file then holds the reply.
 */
#include <linux/cpumask.h>
#include <linux/debugfs.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "command.h"

static DEFINE_MUTEX(command_lock);	/* held over a command, and over reading its reply */
static struct dentry *command_file;
static char reply_text[SZ_256K];
static size_t reply_len;
static struct trace loaded;

static __printf(1, 0) void vreply(const char *fmt, va_list ap)
{
	reply_len += vscnprintf(reply_text + reply_len, sizeof(reply_text) - reply_len, fmt, ap);
}

void reply(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	vreply(fmt, ap);
	va_end(ap);
}

/* Adds the field "error" to the reply and returns @err. */
int reply_error(int err, const char *fmt, ...)
{
	va_list ap;

	reply("error=");
	va_start(ap, fmt);
	vreply(fmt, ap);
	va_end(ap);
	reply("\t");
	return err;
}

/* The trace's peak if each block took just what kmalloc rounds its size up to. */
static int reply_kmalloc_peak(const struct trace *trace)
{
	size_t *sizes = kvcalloc(trace->nr_slots, sizeof(*sizes), GFP_KERNEL);
	const struct trace_op *op;
	u64 live = 0, peak = 0;

	if (!sizes)
		return -ENOMEM;
	for (op = trace->ops; op < trace->ops + trace->nr_ops; op++) {
		live -= sizes[op->slot];
		sizes[op->slot] = op->type == TRACE_FREE ? 0 : kmalloc_size_roundup(op->size);
		live += sizes[op->slot];
		peak = max(peak, live);
	}
	kvfree(sizes);
	reply_field("kmalloc_peak_bytes", peak);
	return 0;
}

/* Reads up to @most bytes of a file into *@data, for kvfree(). Returns how many, or an error. */
ssize_t read_file(const char *path, size_t most, void **data)
{
	struct file *file = filp_open(path, O_RDONLY | O_LARGEFILE, 0);
	loff_t pos = 0;
	ssize_t size;

	if (IS_ERR(file))
		return reply_error(PTR_ERR(file), "cannot open file='%s': %pe", path, file);
	size = min_t(loff_t, i_size_read(file_inode(file)), most);
	*data = kvmalloc(size, GFP_KERNEL);
	if (!*data || kernel_read(file, *data, size, &pos) != size) {
		kvfree(*data);
		size = reply_error(-EIO, "cannot read the file");
	}
	fput(file);
	return size;
}

static int load_command(const struct args *args)
{
	struct trace_error error;
	ssize_t size;
	void *text;
	int err;

	trace_release(&loaded);
	/* One byte past the limit is enough for the reader to refuse the file. */
	size = read_file(args->file, TRACE_MAX_BYTES + 1, &text);
	if (size < 0)
		return size;
	err = trace_parse(&loaded, text, size, &error);
	kvfree(text);
	if (err && error.line)
		return reply_error(err, "line %u: %s", error.line, error.cause);
	if (err)
		return reply_error(err, "%s", error.cause);

	reply_field("ops", loaded.nr_ops);
	reply_field("peak_bytes", loaded.peak_bytes);
	reply_field("peak_ops", loaded.peak_ops);
	reply_field("sizeless_line", loaded.sizeless_line);
	reply_field("weight", loaded.weight);
	reply_field("declared_ops", loaded.declared_ops);
	return reply_kmalloc_peak(&loaded);
}

static int policies_command(const struct args *args)
{
	unsigned int i;

	for (i = 0; kalloc_policy_name(i); i++)
		reply("policy=%s\n", kalloc_policy_name(i));
	return 0;
}

static const struct {
	const char *name;
	int (*run)(const struct args *args);
} commands[] = {
	{ "load", load_command },
	{ "policies", policies_command },
	{ "replay", replay_command },
	{ "resume", resume_command },
	{ "open", open_command },
	{ "close", close_command },
	{ "time", time_command },
	{ "race", race_command },
	{ "hostile", hostile_command },
	{ "watch", watch_command },
	{ "duel", duel_command },
	{ "age", age_command },
	{ "fit", fit_command },
	{ "serve", serve_command },
	{ "wait", wait_command },
	{ "lifecycle", lifecycle_command },
};

#define WORD(name)	{ #name, offsetof(struct args, name), false }
#define NUMBER(name)	{ #name, offsetof(struct args, name), true }

static const struct {
	const char *name;
	size_t offset;
	bool number;
} arguments[] = {
	WORD(file), WORD(peer), WORD(call), WORD(policy), WORD(flags), WORD(pattern), WORD(stop),
	NUMBER(reserve), NUMBER(limit), NUMBER(align), NUMBER(blocks), NUMBER(size), NUMBER(ops),
	NUMBER(passes), NUMBER(cold), NUMBER(threads), NUMBER(remote), NUMBER(worst),
	NUMBER(budget_ms), NUMBER(samples), NUMBER(tight), NUMBER(rounds), NUMBER(turn),
	WORD(damage), NUMBER(alike), NUMBER(fill), NUMBER(thin), NUMBER(trim),
};

static int set_argument(struct args *args, const char *name, char *value)
{
	unsigned int i;
	char *end;

	for (i = 0; value && i < ARRAY_SIZE(arguments); i++) {
		void *field = (void *)args + arguments[i].offset;

		if (strcmp(name, arguments[i].name))
			continue;
		if (!arguments[i].number) {
			*(const char **)field = value;
			return 0;
		}
		*(size_t *)field = memparse(value, &end);
		if (end == value || *end)
			return reply_error(-EINVAL, "%s takes a number, not '%s'", name, value);
		return 0;
	}
	return reply_error(-EINVAL, "'%s' is not a known NAME=VALUE argument", name);
}

static int run_command(char *line)
{
	struct args args = {
		.trace = loaded.ops ? &loaded : NULL,
		.file = "",
		.peer = "kalloc",
		.call = "plain",
		.passes = 3,
		.threads = 1,
	};
	const char *verb = strsep(&line, " ");
	char *name, *value;
	unsigned int i;

	while (line && *line) {
		line = next_arg(skip_spaces(line), &name, &value);
		if (set_argument(&args, name, value))
			return -EINVAL;
	}
	if (!args.passes || args.passes > MAX_PASSES)
		return reply_error(-EINVAL, "passes= is from 1 to %u", MAX_PASSES);
	if (!args.threads || args.threads > num_online_cpus())
		return reply_error(-EINVAL, "threads= is from 1 to the number of CPUs");
	if (strcmp(verb, "resume"))
		replay_abandon();
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(verb, commands[i].name))
			return commands[i].run(&args);
	return reply_error(-EINVAL, "unknown command '%s'", verb);
}

static ssize_t command_write(struct file *file, const char __user *buf, size_t len, loff_t *pos)
{
	char *line = len <= PATH_MAX ? memdup_user_nul(buf, len) : ERR_PTR(-E2BIG);
	int err;

	if (IS_ERR(line))
		return PTR_ERR(line);
	mutex_lock(&command_lock);
	reply_len = 0;
	err = run_command(strim(line));
	if (err && !strnstr(reply_text, "error=", reply_len))
		reply_error(err, "%pe", ERR_PTR(err));
	if (reply_len && reply_text[reply_len - 1] == '\t')
		reply_text[reply_len - 1] = '\n';
	mutex_unlock(&command_lock);
	kfree(line);
	return err ?: len;
}

static ssize_t command_read(struct file *file, char __user *buf, size_t len, loff_t *pos)
{
	ssize_t ret;

	mutex_lock(&command_lock);
	ret = simple_read_from_buffer(buf, len, pos, reply_text, reply_len);
	mutex_unlock(&command_lock);
	return ret;
}

static const struct file_operations command_fops = {
	.owner = THIS_MODULE,
	.read = command_read,
	.write = command_write,
};

static int __init bench_init(void)
{
	command_file = debugfs_create_file(KBUILD_MODNAME, 0600, NULL, NULL, &command_fops);
	return PTR_ERR_OR_ZERO(command_file);
}
module_init(bench_init);

static void __exit bench_exit(void)
{
	debugfs_remove(command_file);
	replay_abandon();
	close_command(NULL);
	trace_release(&loaded);
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Trace replay and benchmarks for kalloc");
MODULE_LICENSE("GPL");
