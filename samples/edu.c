// SPDX-License-Identifier: GPL-2.0
/*
 * A driver for QEMU's "edu" device (-device edu), whose DMA engine copies between memory
 * and a buffer of its own. /dev/kalloc-edu is a queue of messages. A write sends one through
 * the device, from one block of a DMA arena into another, and a read takes the oldest.
 *
 * Messages differ in size, so a dma_pool would need one pool for each size, and has no cap.
 */
#include <kalloc.h>
#include <linux/iopoll.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>

#define EDU_SOURCE	0x80
#define EDU_TARGET	0x88
#define EDU_COUNT	0x90
#define EDU_COMMAND	0x98
#define EDU_RUN		BIT(0)
#define EDU_TO_MEMORY	BIT(1)
#define EDU_BUFFER	0x40000
#define EDU_ADDRESS_BITS 28

/* Some versions of QEMU refuse a transfer that reaches the buffer's last byte. */
#define MESSAGE_MAX	4095

struct message {
	struct list_head link;
	size_t size;
	u8 bytes[];
};

/* A file can stay open after the device has gone, so this is not the device's to free. */
static struct {
	void __iomem *registers;
	struct kalloc_arena *arena;
	struct list_head queue;
} edu;

static DEFINE_MUTEX(edu_mutex);	/* over all of that, and the DMA engine */

static int transfer(dma_addr_t source, dma_addr_t target, size_t size, u32 direction)
{
	u32 command;

	writel(source, edu.registers + EDU_SOURCE);
	writel(target, edu.registers + EDU_TARGET);
	writel(size, edu.registers + EDU_COUNT);
	writel(EDU_RUN | direction, edu.registers + EDU_COMMAND);
	return readl_poll_timeout(edu.registers + EDU_COMMAND, command, !(command & EDU_RUN),
				  10 * USEC_PER_MSEC, 10 * USEC_PER_SEC);
}

static int send(const char __user *from, size_t size)
{
	struct message *in __free(kalloc_free) =
		kalloc(edu.arena, struct_size(in, bytes, size), GFP_KERNEL | __GFP_NOWARN);
	void *out __free(kalloc_free) = kalloc(edu.arena, size, GFP_KERNEL | __GFP_NOWARN);
	int err;

	if (!in || !out)
		return -ENOBUFS;
	if (copy_from_user(out, from, size))
		return -EFAULT;
	err = transfer(kalloc_dma_addr(out), EDU_BUFFER, size, 0) ?:
	      transfer(EDU_BUFFER, kalloc_dma_addr(in->bytes), size, EDU_TO_MEMORY);
	if (err) {
		/* The device may yet reach them, so both blocks stay until the arena goes. */
		in = NULL;
		out = NULL;
		return err;
	}
	in->size = size;
	list_add_tail(&no_free_ptr(in)->link, &edu.queue);
	return 0;
}

static ssize_t edu_write(struct file *file, const char __user *from, size_t size, loff_t *pos)
{
	int err;

	size = min_t(size_t, size, MESSAGE_MAX);
	if (!size)
		return 0;
	mutex_lock(&edu_mutex);
	err = edu.arena ? send(from, size) : -ENODEV;
	mutex_unlock(&edu_mutex);
	return err ?: size;
}

static ssize_t receive(char __user *to, size_t room)
{
	struct message *message = list_first_entry_or_null(&edu.queue, struct message, link);
	size_t size = message ? message->size : 0;

	if (!message)
		return 0;
	if (size > room)
		return -EMSGSIZE;
	if (copy_to_user(to, message->bytes, size))
		return -EFAULT;
	list_del(&message->link);
	kalloc_free(message);
	return size;
}

static ssize_t edu_read(struct file *file, char __user *to, size_t room, loff_t *pos)
{
	ssize_t ret;

	mutex_lock(&edu_mutex);
	ret = edu.arena ? receive(to, room) : -ENODEV;
	mutex_unlock(&edu_mutex);
	return ret;
}

static const struct file_operations edu_fops = {
	.owner = THIS_MODULE,
	.read = edu_read,
	.write = edu_write,
};

static struct miscdevice edu_file = { MISC_DYNAMIC_MINOR, "kalloc-edu", &edu_fops };

/* A second device is turned away here, since the arena's name is taken. */
static int edu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct kalloc_config config = { .reserve = SZ_8K, .limit = SZ_32K };
	struct kalloc_arena *arena;
	int err;

	err = pcim_enable_device(pdev) ?: pcim_iomap_regions(pdev, BIT(0), KBUILD_MODNAME) ?:
	      dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(EDU_ADDRESS_BITS));
	if (err)
		return err;
	arena = dmam_kalloc_arena_create(&pdev->dev, "edu", &config);
	if (IS_ERR(arena))
		return PTR_ERR(arena);
	pci_set_master(pdev);

	mutex_lock(&edu_mutex);
	edu.registers = pcim_iomap_table(pdev)[0];
	INIT_LIST_HEAD(&edu.queue);
	edu.arena = arena;
	mutex_unlock(&edu_mutex);
	return misc_register(&edu_file);
}

/* Messages that nobody has read go with the arena. */
static void edu_remove(struct pci_dev *pdev)
{
	misc_deregister(&edu_file);
	mutex_lock(&edu_mutex);
	edu.arena = NULL;
	mutex_unlock(&edu_mutex);
	pci_clear_master(pdev);
}

static const struct pci_device_id edu_ids[] = { { PCI_DEVICE(0x1234, 0x11e8) }, {} };

static struct pci_driver edu_driver = {
	.name = KBUILD_MODNAME,
	.id_table = edu_ids,
	.probe = edu_probe,
	.remove = edu_remove,
};
module_pci_driver(edu_driver);

MODULE_DESCRIPTION("A driver for QEMU's edu device, with its DMA buffers from kalloc");
MODULE_LICENSE("GPL");
