// SPDX-License-Identifier: GPL-2.0
/* Arenas of coherent DMA memory. tests/guest/samples-edu.sh has a device use one. */
#include <kunit/device.h>
#include <linux/dma-mapping.h>

#include "source.h"

static struct kalloc_arena *dma_arena(struct kunit *test, struct device *dev, size_t limit)
{
	struct kalloc_config config = { .reserve = SZ_64K, .limit = limit };
	struct kalloc_arena *arena = dmam_kalloc_arena_create(dev, NULL, &config);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, arena);
	return arena;
}

static void every_byte_has_its_bus_address(struct kunit *test)
{
	struct device *dev = kt_dma_device(test);
	struct kalloc_arena *arena = dma_arena(test, dev, SZ_4M);
	size_t size;

	for (size = 1; size < SZ_1M; size = 3 * size + 1) {
		void *p = kt_alloc(test, arena, size);

		KUNIT_EXPECT_EQ(test, kalloc_dma_addr(p), kt_bus_address(dev, p));
		KUNIT_EXPECT_EQ(test, kalloc_dma_addr(p + size - 1),
				kt_bus_address(dev, p) + size - 1);
	}
	KUNIT_EXPECT_GT(test, kt_stat(arena, chunks), 2);
	kt_expect_sound(test, arena);
}

static void other_pointers_have_none(struct kunit *test)
{
	struct device *dev = kt_dma_device(test);
	void *gone = kt_alloc(test, dma_arena(test, dev, 0), 64);
	void *plain = kt_alloc(test, kt_arena(test, .limit = SZ_64K, .flags = KALLOC_DMA), 64);
	void *mapped = kalloc(kt_arena(test, .limit = SZ_8M, .flags = KALLOC_VIRTUAL), SZ_4M,
			      GFP_KERNEL);
	const void *others[] = { NULL, ZERO_SIZE_PTR, test, plain, mapped, gone };
	unsigned int i;

	kunit_device_unregister(test, dev);
	for (i = 0; i < ARRAY_SIZE(others); i++)
		KUNIT_EXPECT_EQ_MSG(test, kalloc_dma_addr(others[i]), DMA_MAPPING_ERROR, "%u", i);
}

static void it_grows_to_its_limit_and_gives_back_whole_chunks(struct kunit *test)
{
	struct kalloc_arena *arena = dma_arena(test, kt_dma_device(test), SZ_1M);
	void *chain, *kept;

	KUNIT_EXPECT_GE(test, kt_exhaust(arena, 1000, KT_MAY_BLOCK, &chain), 950);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_1M);
	kt_free_chain(chain);
	kalloc_arena_trim(arena);
	KUNIT_EXPECT_EQ(test, kt_stat(arena, reserved_bytes), SZ_64K);

	kept = kalloc_realloc(arena, kt_alloc(test, arena, SZ_128K), 100, GFP_KERNEL);
	KUNIT_EXPECT_EQ(test, kalloc_arena_trim(arena), 0);
	KUNIT_EXPECT_TRUE(test, kt_holds(kept, 100, 0));
	kt_expect_sound(test, arena);
}

static void expect_refusal(struct kunit *test, struct device *dev, struct kalloc_config config,
			   const char *why)
{
	config.limit = SZ_1M;
	KUNIT_EXPECT_EQ(test, PTR_ERR(dmam_kalloc_arena_create(dev, NULL, &config)), -EINVAL);
	kt_expect_line(test, why);
}

static void what_cannot_work_is_refused(struct kunit *test)
{
	struct device *dev = kt_dma_device(test);

	expect_refusal(test, dev, (struct kalloc_config){ .flags = KALLOC_VIRTUAL }, "need pages");
	expect_refusal(test, dev, (struct kalloc_config){ .flags = KALLOC_BIND_NODE },
		       "need pages");
	if (kalloc_policy_name(1))
		expect_refusal(test, dev, (struct kalloc_config){ .policy = kalloc_policy_name(1) },
			       "only the slab policy");
	dev->coherent_dma_mask = 0;
	expect_refusal(test, dev, (struct kalloc_config){}, "cannot do coherent DMA");
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_byte_has_its_bus_address),
	KUNIT_CASE(other_pointers_have_none),
	KUNIT_CASE(it_grows_to_its_limit_and_gives_back_whole_chunks),
	KUNIT_CASE(what_cannot_work_is_refused),
	{}
};

KT_SUITE(dma, cases);
