// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's zstd compresses and restores a file, with an arena as its
 * allocator. The limit caps zstd's own memory and both results together.
 *
 *	modprobe kalloc_zstd file=NAME
 *	cmp /lib/firmware/NAME /sys/kernel/debug/kalloc_zstd/restored
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <kalloc.h>
#include <linux/debugfs.h>
#include <linux/device.h>
#include <linux/firmware.h>
#include <linux/module.h>
#include <linux/zstd.h>

static char *file = "";
module_param(file, charp, 0444);
MODULE_PARM_DESC(file, "a file under /lib/firmware, of up to 3.9 MiB");

static unsigned int limit_kb = 16 * 1024;
module_param(limit_kb, uint, 0444);
MODULE_PARM_DESC(limit_kb, "KiB that the arena may grow to (16384)");

static struct device *dev;
static struct dentry *dir;
static struct debugfs_blob_wrapper packed, restored;

static void *arena_alloc(void *arena, size_t size)
{
	return kalloc(arena, size, GFP_KERNEL);
}

static void arena_free(void *arena, void *p)
{
	kalloc_free(p);
}

static zstd_custom_mem allocator(struct kalloc_arena *arena)
{
	zstd_custom_mem callbacks = { arena_alloc, arena_free, arena };

	return callbacks;
}

static int zstd_errno(size_t result)
{
	if (!zstd_is_error(result))
		return 0;
	pr_err("%s\n", zstd_get_error_name(result));
	return zstd_get_error_code(result) == ZSTD_error_memory_allocation ? -ENOMEM : -EINVAL;
}

static int compress(struct kalloc_arena *arena, const void *data, size_t size)
{
	zstd_parameters parameters = zstd_get_params(zstd_default_clevel(), size);
	size_t room = zstd_compress_bound(size);
	zstd_cctx *context;
	int err;

	void *out __free(kalloc_free) = kalloc(arena, room, GFP_KERNEL);

	if (!out)
		return -ENOMEM;
	context = zstd_create_cctx_advanced(allocator(arena));
	if (!context)
		return -ENOMEM;
	packed.size = zstd_compress_cctx(context, out, room, data, size, &parameters);
	zstd_free_cctx(context);
	err = zstd_errno(packed.size);
	if (err)
		return err;

	/* Give back the room that was not needed. Shrinking never fails. */
	packed.data = kalloc_realloc(arena, no_free_ptr(out), packed.size, GFP_KERNEL);
	return 0;
}

static int restore(struct kalloc_arena *arena, size_t size)
{
	void *out __free(kalloc_free) = kalloc(arena, size, GFP_KERNEL);
	zstd_dctx *context;
	int err;

	if (!out)
		return -ENOMEM;
	context = zstd_create_dctx_advanced(allocator(arena));
	if (!context)
		return -ENOMEM;
	restored.size = zstd_decompress_dctx(context, out, size, packed.data, packed.size);
	zstd_free_dctx(context);
	err = zstd_errno(restored.size);
	if (err)
		return err;

	restored.data = no_free_ptr(out);
	return 0;
}

static int round_trip(void)
{
	/* No reserve: every call may sleep, so the arena grows as it is used. */
	struct kalloc_config config = { .limit = size_mul(limit_kb, SZ_1K) };
	struct kalloc_arena *arena = devm_kalloc_arena_create(dev, "zstd", &config);
	const struct firmware *input;
	int err;

	if (IS_ERR(arena))
		return PTR_ERR(arena);
	err = request_firmware_direct(&input, file, dev);
	if (err) {
		pr_err("cannot read file \"%s\": %pe\n", file, ERR_PTR(err));
		return err;
	}
	err = compress(arena, input->data, input->size) ?: restore(arena, input->size);
	release_firmware(input);
	return err;
}

static int __init sample_init(void)
{
	int err;

	dev = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	err = round_trip();
	if (err) {
		root_device_unregister(dev);
		return err;
	}
	dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_blob("packed", 0400, dir, &packed);
	debugfs_create_blob("restored", 0400, dir, &restored);
	return 0;
}
module_init(sample_init);

static void __exit sample_exit(void)
{
	debugfs_remove(dir);
	/* The arena goes with the device, and both results with the arena. */
	root_device_unregister(dev);
}
module_exit(sample_exit);

MODULE_DESCRIPTION("zstd with a kalloc arena as its allocator");
MODULE_LICENSE("GPL");
