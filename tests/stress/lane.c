// SPDX-License-Identifier: GPL-2.0
/* A lane's arena: creating it, comparing its books with ours, and replacing it. */
#include <linux/delay.h>
#include <linux/jiffies.h>

#include "stress.h"

#define CREATE_TRIES	100
#define SETTLE_JIFFIES	(20 * HZ)

static struct kalloc_arena *create(struct lane *lane)
{
	struct kalloc_arena *arena;

	if (lane->device) {
		/* Releasing the group stands for unbinding the device. */
		if (!devres_open_group(&lane->device->dev, lane, GFP_KERNEL))
			return ERR_PTR(-ENOMEM);
		arena = dmam_kalloc_arena_create(&lane->device->dev, lane->name, &lane->config);
		if (IS_ERR(arena))
			devres_release_group(&lane->device->dev, lane);
		return arena;
	}
	if (lane->memory)
		return kalloc_arena_create_in(lane->name, &lane->config, lane->memory, OWN_BYTES);
	return kalloc_arena_create(lane->name, &lane->config);
}

/* Injected faults can fail a creation anywhere, and it must then be possible to try again. */
int stress_lane_open(struct lane *lane)
{
	unsigned int tries = 0;

	invite_faults(true);
	do {
		lane->arena = create(lane);
	} while (PTR_ERR_OR_ZERO(lane->arena) == -ENOMEM && ++tries < CREATE_TRIES);
	invite_faults(false);
	if (IS_ERR(lane->arena))
		return PTR_ERR(lane->arena);
	stress.arenas++;
	if (lane->config.flags & KALLOC_VIRTUAL)
		stress_force_mappings(lane);
	return 0;
}

/*
 * With no caller in the lane, the arena must come to count exactly our blocks.
 * It is given time but no help, so a free that an NMI put off has to finish by itself.
 */
static void audit(struct lane *lane)
{
	unsigned long deadline = jiffies + SETTLE_JIFFIES;
	u64 blocks = 0, bytes = 0;
	struct kalloc_stats stats;
	struct slot *slot;

	for (slot = lane->slots; slot < lane->slots + LANE_SLOTS; slot++) {
		if (slot->p) {
			stress_verify(lane, slot);
			bytes += kalloc_usable_size(slot->p);
			blocks++;
		}
	}
	for (;;) {
		kalloc_arena_stats(lane->arena, &stats);
		if (stats.live_blocks == blocks && stats.used_bytes == bytes)
			break;
		if (time_after(jiffies, deadline)) {
			stress_error(lane, "we hold %llu bytes in %llu blocks, not %llu in %llu",
				     bytes, blocks, stats.used_bytes, stats.live_blocks);
			break;
		}
		fsleep(USEC_PER_MSEC);
	}
	if (stats.bad_frees)
		stress_error(lane, "%llu good frees were called bad", stats.bad_frees);
	if (kalloc_arena_check(lane->arena))
		stress_error(lane, "the checker has found damage");
	stress.audits++;
}

static void empty(struct lane *lane, bool free)
{
	struct slot *slot;

	for (slot = lane->slots; slot < lane->slots + LANE_SLOTS; slot++) {
		if (free)
			kalloc_free(slot->p);
		slot->p = NULL;
	}
}

static void destroy(struct lane *lane)
{
	struct kalloc_stats stats;

	kalloc_arena_stats(lane->arena, &stats);
	stress.busy_failures += stats.busy_failures;
	/* A tracking arena would log every block that it takes with it. */
	empty(lane, lane->config.flags & KALLOC_TRACK);
	if (lane->device)
		devres_release_group(&lane->device->dev, lane);
	else
		kalloc_arena_destroy(lane->arena);
}

/* Keep the callers out, audit, and by @choice leave the arena, reset it or replace it. */
void stress_lane_recycle(struct lane *lane, u32 choice)
{
	unsigned int i;

	for (i = 0; i < LANE_SLOTS; i++)
		while (!slot_claim(&lane->slots[i]))
			fsleep(USEC_PER_MSEC);
	audit(lane);
	if (choice % 3 == 0) {
		empty(lane, false);
		kalloc_arena_reset(lane->arena);
		stress.resets++;
	} else if (choice % 3 == 1) {
		destroy(lane);
		if (stress_lane_open(lane)) {
			stress_error(lane, "the arena cannot be created again");
			return;
		}
	}
	for (i = 0; i < LANE_SLOTS; i++)
		slot_release(&lane->slots[i]);
}

/* The callers have stopped. */
void stress_lane_close(struct lane *lane)
{
	if (IS_ERR_OR_NULL(lane->arena))
		return;
	audit(lane);
	empty(lane, true);
	audit(lane);
	destroy(lane);
}
