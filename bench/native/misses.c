// SPDX-License-Identifier: GPL-2.0
/*
 * How often the keyed checks miss a caller's bug, that is, the calls that meet it
 * log nothing. The arena is one chunk of the largest size, which is the worst case.
 * It has no caches, so that a freed block has a free block's tag and links.
 */
#include "../../src/pages/pagemap.h"
#include "native.h"

#define MIN_SIZE	129
#define MAX_SIZE	SZ_4K
#define TRIALS_PER_KEY	1000000

static const char *policy;
static struct kalloc_arena *arena;
static unsigned int nr_blocks;
static struct {
	u32 *p;
	size_t size;
} blocks[SZ_4M / MIN_SIZE];

static u32 below(u32 n)
{
	return (u64)get_random_u32() * n >> 32;
}

static size_t random_size(void)
{
	return MIN_SIZE + below(MAX_SIZE - MIN_SIZE);
}

/* A slot of a run has none, and that of a block at the start of a frame is out of reach. */
static bool has_tag(const void *p)
{
	return !starts_frame(p) && !kalloc_frame_of(p)->class;
}

/* New keys, and an arena full of live blocks of random data. */
static void start_over(void)
{
	const struct kalloc_config config = { SZ_4M, .policy = policy, .flags = KALLOC_NO_CACHE };

	kalloc_arena_destroy(arena);
	host_unload();
	host_load(1, get_random_u64());
	arena = create_arena(&config);
	for (nr_blocks = 0;;) {
		size_t size = random_size();
		u32 *p = kalloc(arena, size, GFP_ATOMIC);

		if (!p)
			return;
		for (size_t i = 0; i < size / sizeof(*p); i++)
			p[i] = get_random_u32();
		if (has_tag(p))
			blocks[nr_blocks++] = (typeof(*blocks)){ p, size };
	}
}

/* Free @p with @word in front of it. A refusal changes nothing, so the arena can go on. */
static void free_with(u32 *p, u32 word)
{
	swap(p[-1], word);
	kalloc_free(p);
	p[-1] = word;
}

static void interior_pointer(void)
{
	unsigned int i = below(nr_blocks);

	free_with(blocks[i].p + 2 * (1 + below(blocks[i].size / 8 - 1)), get_random_u32());
}

static void live_tag_word(void)
{
	u32 *p = blocks[below(nr_blocks)].p;

	free_with(p, p[-1] ^ (1 + below(U32_MAX)));
}

static void live_tag_byte(void)
{
	u32 *p = blocks[below(nr_blocks)].p;

	free_with(p, p[-1] ^ (1 + below(U8_MAX)) << 8 * below(4));
}

/* Overwrite word @i of a freed block between two live ones, then have it again and free it. */
static void write_after_free(int i)
{
	size_t size;
	u32 *p[3];

	do {
		size = random_size();
		kalloc_arena_reset(arena);
		kalloc_bulk(arena, size, GFP_ATOMIC, ARRAY_SIZE(p), (void **)p);
	} while (!has_tag(p[1]));
	kalloc_free(p[1]);
	p[1][i] ^= 1 + below(U32_MAX);
	kalloc_free(kalloc(arena, size, GFP_ATOMIC));
}

static void free_tag_word(void)
{
	write_after_free(-1);
}

static void link_word(void)
{
	write_after_free(below(2));
}

static void count_misses(const char *name, void (*trial)(void), u64 trials)
{
	u64 misses = 0;

	for (u64 i = 0; i < trials; i++) {
		unsigned long lines;

		if (i % TRIALS_PER_KEY == 0)
			start_over();
		lines = host_log_lines;
		trial();
		host_run_all_work();
		if (host_log_lines == lines) {
			misses++;
			start_over();
		}
	}
	printf("%-11s %-44s %11llu %7llu\n", policy, name, trials, misses);
}

void print_misses(const char *of_policy, u64 trials)
{
	/* These trials take that much longer. */
	const u64 fewer = DIV_ROUND_UP(trials, 50);

	policy = of_policy ?: kalloc_policy_name(0);
	printf("%-11s %-44s %11s %7s\n", "policy", "bug", "trials", "missed");
	count_misses("interior pointer, 8-byte aligned", interior_pointer, trials);
	count_misses("live block's tag: a random word", live_tag_word, trials);
	count_misses("live block's tag: one byte", live_tag_byte, fewer);
	count_misses("free block's tag: a random word", free_tag_word, fewer);
	count_misses("free block's link: a random word", link_word, fewer);
}
