// SPDX-License-Identifier: GPL-2.0
/* The smallest client: create an arena, use one block of it, and give both back. */
#include <kalloc.h>
#include <linux/module.h>

static int __init hello_init(void)
{
	struct kalloc_config config = { .reserve = SZ_64K, .limit = SZ_1M };
	struct kalloc_arena *arena = kalloc_arena_create("hello", &config);
	char *text;

	if (IS_ERR(arena))
		return PTR_ERR(arena);
	text = kalloc(arena, 32, GFP_ATOMIC);	/* legal in hard IRQ and NMI too */
	if (text) {
		strscpy(text, "hello from an arena", 32);
		pr_info("%s\n", text);
	}
	kalloc_free(text);
	kalloc_arena_destroy(arena);
	return text ? 0 : -ENOMEM;
}
module_init(hello_init);

/* A module without an exit function cannot be unloaded. */
static void __exit hello_exit(void)
{
}
module_exit(hello_exit);

MODULE_DESCRIPTION("The smallest kalloc client");
MODULE_LICENSE("GPL");
