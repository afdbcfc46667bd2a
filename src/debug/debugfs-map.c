// SPDX-License-Identifier: GPL-2.0
/*
 * The "map" file. One piece of a chunk at a time is copied to a buffer and printed from
 * there, so a reader who pauses holds no lock, and the whole takes linear time.
 */
#include <linux/module.h>
#include <linux/seq_file.h>

#include "../heap/walk.h"
#include "debugfs.h"

struct entry {
	u32 offset:24, kind:8;
	u32 size;
	u16 slot_size;
	u8 taken, slots;
};

/* A chunk by its first ref, and the bytes of it that are done. */
struct place {
	u32 ref, offset;
};

struct map {
	struct kalloc_pool *pool;
	struct entry *entries;
	u32 capacity, count;
	loff_t first;		/* the position of the chunk's own line; its entries follow */
	u32 number, size, brk, room;
	struct place stop;
	void *start;
	bool damaged;
};

static void record(struct kalloc_block block, const struct kalloc_info *info, void *arg)
{
	struct map *map = arg;

	if (map->count < map->capacity)
		map->entries[map->count] = (struct entry){
			.offset = block.p - map->start,
			.kind = info->kind,
			.size = block_size(block),
			.slot_size = info->usable,
			.taken = info->taken,
			.slots = info->slots,
		};
	map->count++;
}

/* False if there is no piece after @from. The count may come out above the capacity. */
static bool copy_piece(struct map *map, struct place from)
{
	struct kalloc_pool *pool = map->pool;
	struct kalloc_chunk *chunk;
	u32 ref = from.ref;
	void *end;

	mutex_lock(&pool->mutex);
	for (; (chunk = kalloc_chunks_next(&pool->chunks, ref)); ref++) {
		ref = chunk_first_ref(chunk);
		end = chunk->base + (ref == from.ref ? from.offset : 0);
		/* A piece that has become part of a new chunk since is left out. */
		if (end > chunk->base && kalloc_chunk_holds(chunk, end - 1) &&
		    kalloc_chunk_holds(chunk, end))
			continue;
		if (!kalloc_chunk_next_piece(chunk, &map->start, &end))
			continue;
		map->count = 0;
		map->damaged = kalloc_survey_piece(chunk, map->start, end, record, map);
		map->size = end - map->start;
		map->stop = (struct place){ ref, end - chunk->base };
		map->brk = clamp(READ_ONCE(chunk->brk), map->start, end) - map->start;
		map->room = pool_room_estimate(pool, chunk);
		break;
	}
	mutex_unlock(&pool->mutex);
	return chunk;
}

/* Returns 1, 0 after the last chunk, or an error. */
static int next_piece(struct map *map)
{
	loff_t first = map->first + map->count + 1;
	struct place from = map->stop;

	while (copy_piece(map, from)) {
		if (map->count <= map->capacity) {
			map->first = first;
			map->number++;
			return 1;
		}
		kvfree(map->entries);
		map->entries = kvmalloc_array(2 * map->count, sizeof(*map->entries), GFP_KERNEL);
		map->capacity = map->entries ? 2 * map->count : 0;
		map->count = 0;
		map->stop = from;
		map->first = first - 1;
		if (!map->entries)
			return -ENOMEM;
	}
	return 0;
}

/* Position 0 is the heading, which counts as a chunk without entries. */
static void *map_start(struct seq_file *m, loff_t *pos)
{
	struct map *map = m->private;

	if (*pos < map->first)
		*map = (struct map){ map->pool, map->entries, map->capacity };
	while (*pos > map->first + map->count) {
		int more = next_piece(map);

		if (more <= 0)
			return ERR_PTR(more);
	}
	return *pos == map->first ? SEQ_START_TOKEN : &map->entries[*pos - map->first - 1];
}

static void *map_next(struct seq_file *m, void *v, loff_t *pos)
{
	++*pos;
	return map_start(m, pos);
}

static void map_stop(struct seq_file *m, void *v)
{
}

static int map_show(struct seq_file *m, void *v)
{
	static const char *const kinds[] = {
		[KALLOC_USED] = "used", [KALLOC_CACHED] = "cached", [KALLOC_FREE] = "free",
		[KALLOC_DEAD] = "dead", [KALLOC_RUN] = "run",
	};
	const struct map *map = m->private;
	const struct entry *entry = v;

	if (v == SEQ_START_TOKEN && !map->number) {
		seq_printf(m, "arena %s policy %s\n", map->pool->name,
			   READ_ONCE(map->pool->policy)->name);
	} else if (v == SEQ_START_TOKEN) {
		seq_printf(m, "chunk %u size %u break %u room %u%s\n", map->number - 1, map->size,
			   map->brk, map->room, map->damaged ? " damaged" : "");
	} else {
		seq_puts(m, kinds[entry->kind]);
		seq_put_decimal_ull(m, " ", entry->offset);
		seq_put_decimal_ull(m, " ", entry->size);
		if (entry->kind == KALLOC_RUN)
			seq_printf(m, " %u %u %u", entry->slot_size, entry->taken, entry->slots);
		seq_putc(m, '\n');
	}
	return 0;
}

static const struct seq_operations map_ops = {
	.start = map_start,
	.next = map_next,
	.stop = map_stop,
	.show = map_show,
};

static int map_open(struct inode *inode, struct file *file)
{
	struct map *map = __seq_open_private(file, &map_ops, sizeof(*map));

	if (!map)
		return -ENOMEM;
	map->pool = ((struct kalloc_view *)inode->i_private)->pool;
	return 0;
}

static int map_release(struct inode *inode, struct file *file)
{
	struct map *map = ((struct seq_file *)file->private_data)->private;

	kvfree(map->entries);
	return seq_release_private(inode, file);
}

const struct file_operations kalloc_map_fops = {
	.owner = THIS_MODULE,
	.open = map_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = map_release,
};
