// SPDX-License-Identifier: GPL-2.0
/* Which jobs each allocator can do, and how it is set up to do them well. */
#include <linux/log2.h>
#include <linux/string.h>
#include <linux/vmalloc.h>

#include "peer.h"

#define MEMPOOL_MIN_OBJECTS	16
#define GEN_POOL_BYTES		SZ_64M
#define GEN_POOL_MIXED_GRANULE	32

static const char * const peer_names[NR_PEERS] = {
	[PEER_NONE] = "none",
	[PEER_KALLOC] = "kalloc",
	[PEER_KMALLOC] = "kmalloc",
	[PEER_NOLOCK] = "kmalloc_nolock",
	[PEER_KMEM_CACHE] = "kmem_cache",
	[PEER_MEMPOOL] = "mempool",
	[PEER_GEN_POOL] = "gen_pool",
};

static const char * const call_names[NR_CALLS] = {
	[CALL_PLAIN] = "plain",
	[CALL_NOWARN] = "nowarn",
	[CALL_ATOMIC] = "atomic",
	[CALL_ZEROED] = "zeroed",
	[CALL_ALIGNED] = "aligned",
	[CALL_CONSTANT] = "constant",
	[CALL_BULK] = "bulk",
};

/* Whether @trace only allocates and frees real blocks. Sets @size if they are all alike. */
static bool is_simple(const struct trace *trace, size_t *size)
{
	const struct trace_op *op;
	bool alike = true;

	for (op = trace->ops; op < trace->ops + trace->nr_ops; op++) {
		if (op->type == TRACE_REALLOC || !op->size)
			return false;
		alike &= op->size == trace->ops->size;
	}
	if (alike)
		*size = trace->ops->size;
	return true;
}

static size_t largest_block(const struct trace *trace)
{
	u32 i, largest = 0;

	for (i = 0; i < trace->nr_ops; i++)
		largest = max(largest, trace->ops[i].size);
	return largest;
}

static bool can_do(const struct peer *peer, const struct trace *trace, bool simple, bool irqs_off)
{
	bool single_uncleared = peer->call != CALL_BULK && peer->call != CALL_ZEROED;
	bool slab_legal = !irqs_off || !IS_ENABLED(CONFIG_PREEMPT_RT);

	switch (peer->kind) {
	case PEER_KMALLOC:
		return slab_legal && peer->call != CALL_BULK;
	case PEER_NOLOCK:
		return simple && largest_block(trace) <= NOLOCK_MAX_SIZE &&
		       peer->call != CALL_BULK && peer->call != CALL_ALIGNED;
	case PEER_KMEM_CACHE:
		return slab_legal && peer->object_size;
	case PEER_MEMPOOL:
		return slab_legal && peer->object_size && single_uncleared;
	case PEER_GEN_POOL:
		return simple && single_uncleared;
	default:
		return true;
	}
}

const char *peer_name(const struct peer *peer)
{
	return peer_names[peer->kind];
}

/**
 * peer_describe() - describe an allocator as a command asks for it
 * @peer: the result
 * @name: which allocator
 * @args: the command's arguments
 * @trace: the workload, or NULL if the command found none
 *
 * Return: 0, -EOPNOTSUPP with no reply if the allocator cannot do this job, or another error.
 */
int peer_describe(struct peer *peer, const char *name, const struct args *args,
		  const struct trace *trace)
{
	int kind = match_string(peer_names, NR_PEERS, name);
	int call = match_string(call_names, NR_CALLS, args->call);
	bool simple;

	if (!trace)
		return reply_error(-ENOENT, "no trace is loaded");
	if (kind < 0 || call < 0)
		return reply_error(-EINVAL, "unknown peer '%s' or call '%s'", name, args->call);
	*peer = (struct peer){
		.kind = kind,
		.call = call,
		.align = args->align,
		.config.reserve = args->reserve,
		.config.limit = args->limit,
		.config.policy = args->policy,
	};
	if (args->tight) {
		peer->config.reserve = trace->peak_bytes + trace->peak_bytes / 2 + SZ_64K;
		peer->config.limit = 0;
	}
	if (args->flags && kalloc_parse_flags(args->flags, &peer->config.flags))
		return reply_error(-EINVAL, "bad arena flags '%s'", args->flags);
	if ((args->policy || args->flags) && !peer_owns_arena(peer))
		return reply_error(-EINVAL, "policy= and flags= need reserve= or limit=");
	if (call == CALL_ALIGNED ? !is_power_of_2(args->align) : args->align)
		return reply_error(-EINVAL, "align= is a power of two, and goes with call=aligned");

	simple = is_simple(trace, &peer->object_size);
	if ((call == CALL_BULK && !peer->object_size) ||
	    (call == CALL_CONSTANT && peer->object_size != CONSTANT_SIZE))
		return reply_error(-EINVAL, "call=%s does not suit these sizes", args->call);
	return can_do(peer, trace, simple, args->worst) ? 0 : -EOPNOTSUPP;
}

/* As peer_describe(), for a command that has one allocator and fails without it. */
int peer_choose(struct peer *peer, const struct args *args, const struct trace *trace)
{
	int err = peer_describe(peer, args->peer, args, trace);

	if (err != -EOPNOTSUPP)
		return err;
	reply_field("unsupported", 1);
	return reply_error(err, "%s cannot do this job", args->peer);
}

/* Stands in for the default arena from an "open" command to the next "close". */
static struct kalloc_arena *open_arena;

int open_command(const struct args *args)
{
	struct kalloc_config config = { .reserve = args->reserve, .limit = args->limit };
	struct kalloc_arena *arena = kalloc_arena_create(OPEN_ARENA_NAME, &config);

	if (IS_ERR(arena))
		return PTR_ERR(arena);
	open_arena = arena;
	return 0;
}

int close_command(const struct args *args)
{
	kalloc_arena_destroy(open_arena);
	open_arena = NULL;
	return 0;
}

/* Whether the arena is made for this peer alone, and so ends with it. */
bool peer_owns_arena(const struct peer *peer)
{
	return peer->config.reserve || peer->config.limit;
}

static int create_arena(struct peer *peer)
{
	struct kalloc_arena *arena = open_arena ?: kalloc_default_arena();

	if (peer_owns_arena(peer))
		arena = kalloc_arena_create(BENCH_ARENA_NAME, &peer->config);
	else if (!open_arena)
		kalloc_arena_trim(arena);	/* so that no workload inherits another's pages */
	if (IS_ERR(arena))
		return PTR_ERR(arena);
	peer->arena = arena;
	return 0;
}

static int create_cache(struct peer *peer)
{
	/* A usercopy region keeps it from being merged with another cache, and costs nothing. */
	peer->cache = kmem_cache_create_usercopy(KBUILD_MODNAME, peer->object_size, peer->align, 0,
						 0, peer->object_size, NULL);
	return peer->cache ? 0 : -ENOMEM;
}

static int create_mempool(struct peer *peer)
{
	size_t objects = max_t(size_t, peer->config.reserve / peer->object_size,
			       MEMPOOL_MIN_OBJECTS);

	peer->mempool = mempool_create_slab_pool(objects, peer->cache);
	return peer->mempool ? 0 : -ENOMEM;
}

/* Blocks of one size get one bit each, which is gen_pool's best case. */
static int create_gen_pool(struct peer *peer)
{
	size_t granule = max(peer->object_size ?: GEN_POOL_MIXED_GRANULE, peer->align);
	size_t bytes = peer->config.reserve ?: GEN_POOL_BYTES;

	peer->gen_pool = gen_pool_create(order_base_2(granule), NUMA_NO_NODE);
	peer->gen_pool_memory = vmalloc(bytes);
	if (!peer->gen_pool || !peer->gen_pool_memory)
		return -ENOMEM;
	return gen_pool_add(peer->gen_pool, (unsigned long)peer->gen_pool_memory, bytes,
			    NUMA_NO_NODE);
}

static int create(struct peer *peer)
{
	switch (peer->kind) {
	case PEER_KALLOC:
		return create_arena(peer);
	case PEER_KMEM_CACHE:
		return create_cache(peer);
	case PEER_MEMPOOL:
		return create_cache(peer) ?: create_mempool(peer);
	case PEER_GEN_POOL:
		return create_gen_pool(peer);
	default:
		return 0;
	}
}

/* Sets the allocator up. On failure, nothing is left to destroy. */
int peer_create(struct peer *peer)
{
	int err = create(peer);

	if (!err)
		return 0;
	peer_destroy(peer);
	return reply_error(err, "cannot set up %s: %pe", peer_name(peer), ERR_PTR(err));
}

/* Only an arena that peer_create() made may still have live blocks. */
void peer_destroy(struct peer *peer)
{
	if (peer_owns_arena(peer))
		kalloc_arena_destroy(peer->arena);
	mempool_destroy(peer->mempool);
	kmem_cache_destroy(peer->cache);
	if (peer->gen_pool)
		gen_pool_destroy(peer->gen_pool);
	vfree(peer->gen_pool_memory);
	peer->arena = NULL;
	peer->mempool = NULL;
	peer->cache = NULL;
	peer->gen_pool = NULL;
	peer->gen_pool_memory = NULL;
}
