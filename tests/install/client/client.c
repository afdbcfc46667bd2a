// SPDX-License-Identifier: GPL-2.0
/* A module from outside the project, built against the installed files alone. */
#include <kalloc.h>
#include <linux/err.h>
#include <linux/module.h>

static struct kalloc_arena *arena;

static int __init client_init(void)
{
	struct kalloc_config config = { .reserve = SZ_256K };

	arena = kalloc_arena_create("client", &config);
	if (IS_ERR(arena))
		return PTR_ERR(arena);
	if (kalloc(arena, 100, GFP_KERNEL))
		return 0;
	kalloc_arena_destroy(arena);
	return -ENOMEM;
}
module_init(client_init);

static void __exit client_exit(void)
{
	kalloc_arena_destroy(arena);
}
module_exit(client_exit);

MODULE_DESCRIPTION("An outside client of kalloc");
MODULE_LICENSE("GPL");
