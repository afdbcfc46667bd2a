/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's types, attributes, arithmetic, strings, lists, log and module glue. */
#ifndef _HOST_BASE_H
#define _HOST_BASE_H

#include <asm/errno.h>
#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64;
typedef int8_t s8;
typedef int32_t s32;
typedef long long s64;
typedef u64 dma_addr_t;

#define KERNEL_VERSION(a, b, c)	(((a) << 16) + ((b) << 8) + (c))
#define LINUX_VERSION_CODE	KERNEL_VERSION(6, 12, 0)
#define IS_ENABLED(option)	HOST_##option
#define __is_defined(name)	HOST_##name

#define HOST_FUZZ			(HOST_CHECKS || HOST_METER)
#define HOST_MODULE			1
#define HOST_CONFIG_KALLOC_TEXTBOOK	1
#define HOST_CONFIG_DEBUG_ATOMIC_SLEEP	HOST_CHECKS
#define HOST_CONFIG_KASAN_GENERIC	0

#define __uninitialized
#define __cold			__attribute__((__cold__))
#define __packed		__attribute__((__packed__))
#define __aligned(n)		__attribute__((__aligned__(n)))
#define __section(name)		__attribute__((__section__(name)))
#define __maybe_unused		__attribute__((__unused__))
#define __noreturn		__attribute__((__noreturn__))
#define __printf(a, b)		__attribute__((__format__(printf, a, b)))
#define noinline		__attribute__((__noinline__))
#define fallthrough		__attribute__((__fallthrough__))
#define __alloc_size(...)
#define __realloc_size(...)
#define __init
#define __exit
#define __force
#define __percpu
#define __rcu
#define __read_mostly
#define __ro_after_init
#define SMP_CACHE_BYTES		64
#define ____cacheline_aligned	__aligned(SMP_CACHE_BYTES)
#define ____cacheline_aligned_in_smp ____cacheline_aligned
#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)
#define static_assert(x, ...)	extern char host_static_assert[(x) ? 1 : -1] __maybe_unused
#define BUILD_BUG_ON(x)		static_assert(!(x))
#define OPTIMIZER_HIDE_VAR(x)	asm("" : "+r" (x))
#define _RET_IP_		((unsigned long)__builtin_return_address(0))
#define ARRAY_SIZE(a)		(sizeof(a) / sizeof(*(a)))
#define container_of(p, type, member) ((type *)((void *)(p) - offsetof(type, member)))

#define U8_MAX	UINT8_MAX
#define U16_MAX	UINT16_MAX
#define S32_MAX	INT32_MAX
#define U32_MAX	UINT32_MAX
#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define GENMASK(h, l)		((~0UL << (l)) & (~0UL >> (63 - (h))))
#define BITS_PER_LONG		64
#define REPEAT_BYTE(x)		(~0UL / 0xff * (x))
#define BITS_TO_LONGS(n)	DIV_ROUND_UP(n, BITS_PER_LONG)
#define DECLARE_BITMAP(name, n)	unsigned long name[BITS_TO_LONGS(n)]
#define round_down(x, a)	((x) & ~((typeof(x))(a) - 1))
#define round_up(x, a)		round_down((x) + ((typeof(x))(a) - 1), a)
#define ALIGN			round_up
#define ALIGN_DOWN		round_down
#define IS_ALIGNED(x, a)	(!((x) & ((typeof(x))(a) - 1)))
#define PTR_ALIGN(p, a)		((typeof(p))ALIGN((unsigned long)(p), a))
#define PTR_ALIGN_DOWN(p, a)	((typeof(p))ALIGN_DOWN((unsigned long)(p), a))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define mul_u64_u64_shr(a, b, shift)	((u64)((__uint128_t)(a) * (b) >> (shift)))
#define div_u64(n, d)		((u64)(n) / (u32)(d))
#define min(a, b)		({ __auto_type _a = (a); __auto_type _b = (b); _a < _b ? _a : _b; })
#define max(a, b)		({ __auto_type _a = (a); __auto_type _b = (b); _a > _b ? _a : _b; })
#define min3(a, b, c)		min(a, min(b, c))
#define min_not_zero(a, b)	(!(a) ? (b) : !(b) ? (a) : min(a, b))
#define max3(a, b, c)		max(a, max(b, c))
#define clamp(x, lo, hi)	min(hi, max(x, lo))
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define clamp_t(type, x, lo, hi) min_t(type, hi, max_t(type, x, lo))
#define abs(x)			({ __auto_type _x = (x); _x < 0 ? -_x : _x; })
#define swap(a, b)		({ __auto_type _t = (a); (a) = (b); (b) = _t; })
#define __ffs(x)		((unsigned long)__builtin_ctzl(x))
#define __fls(x)		(63UL ^ __builtin_clzl(x))
#define ilog2(x)		((int)__fls(x))
#define rounddown_pow_of_two(x)	BIT(ilog2(x))
#define roundup_pow_of_two(x)	BIT(order_base_2(x))
#define struct_size(p, member, n) (sizeof(*(p)) + sizeof(*(p)->member) * (n))

static inline int order_base_2(unsigned long n)
{
	return n > 1 ? ilog2(n - 1) + 1 : 0;
}

static inline bool is_power_of_2(unsigned long n)
{
	return n && !(n & (n - 1));
}

static inline size_t size_mul(size_t a, size_t b)
{
	return __builtin_mul_overflow(a, b, &a) ? SIZE_MAX : a;
}

static inline u32 hash_32(u32 value, unsigned int bits)
{
	return value * 0x61c88647 >> (32 - bits);
}

static inline u32 hash_long(u64 value, unsigned int bits)
{
	return value * 0x61c8864680b583eb >> (64 - bits);
}

/* The finalizer of SplitMix64. It stands in for jhash, and makes the random numbers. */
static inline u64 host_mix(u64 x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

static inline u32 jhash_3words(u32 a, u32 b, u32 c, u32 key)
{
	return host_mix(host_mix((u64)a << 32 | key) + ((u64)b << 32 | c));
}

#define jhash_2words(a, b, key)	jhash_3words(a, b, 0, key)

u64 get_random_u64(void);
#define get_random_u32()	((u32)get_random_u64())
#define get_random_long		get_random_u64

#define ERR_PTR(err)		((void *)(long)(err))
#define PTR_ERR(p)		((long)(p))
#define IS_ERR(p)		((unsigned long)(p) >= -4095UL)
#define IS_ERR_OR_NULL(p)	((unsigned long)(p) - 1 >= -4096UL)
#define DEFINE_FREE(...)

int __printf(3, 4) scnprintf(char *buffer, size_t size, const char *format, ...);
#define strscpy(to, from, size)	scnprintf(to, size, "%s", from)

static inline void *memchr_inv(const void *p, int c, size_t n)
{
	const u8 *bytes = p;

	if (!n || (*bytes == (u8)c && !memcmp(bytes, bytes + 1, n - 1)))
		return NULL;
	while (*bytes == (u8)c)
		bytes++;
	return (void *)bytes;
}

static inline void memset_p(void **to, void *value, size_t n)
{
	while (n--)
		*to++ = value;
}

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD(name)		struct list_head name = { &name, &name }
#define list_empty(head)	((head)->next == (head))
#define list_last_entry(head, type, member) container_of((head)->prev, type, member)
#define list_for_each_entry(pos, head, member)						\
	for (struct list_head *_l = (head)->next;					\
	     _l != (head) && (pos = container_of(_l, typeof(*pos), member)); _l = _l->next)

static inline void list_add_tail(struct list_head *item, struct list_head *head)
{
	*item = (struct list_head){ head, head->prev };
	head->prev->next = item;
	head->prev = item;
}

static inline void list_del(struct list_head *item)
{
	item->prev->next = item->next;
	item->next->prev = item->prev;
	*item = (struct list_head){};
}

/* The C library prints the letter of an extension such as %pS after the address. */
void host_log(const char *format, ...);
#define pr_err		host_log
#define pr_warn		host_log
#define pr_warn_once	host_log

struct ratelimit_state {
};

#define ratelimit_default_init(state)	((void)(state))
#define ratelimit_set_flags(state, flags) ((void)(state))

bool __ratelimit(struct ratelimit_state *state);

/* Tracepoints are never on. */
#define TP_PROTO(...)	__VA_ARGS__
#define DECLARE_EVENT_CLASS(...)
#define HOST_EVENT(name, ...)						\
	static inline void trace_##name(__VA_ARGS__) {}			\
	static inline bool trace_##name##_enabled(void) { return false; }
#define TRACE_EVENT(name, proto, ...)		HOST_EVENT(name, proto)
#define DEFINE_EVENT(class, name, proto, ...)	HOST_EVENT(name, proto)
#define DEFINE_EVENT_FN				DEFINE_EVENT

struct kernel_param {
	void *arg;
};

struct kernel_param_ops {
	int (*set)(const char *text, const struct kernel_param *param);
	int (*get)(char *buffer, const struct kernel_param *param);
};

extern int (*const host_module_init)(void);
extern void (*const host_module_exit)(void);

#define EXPORT_SYMBOL_GPL(symbol)
#define MODULE_DESCRIPTION(text)
#define MODULE_LICENSE(text)
#define MODULE_PARM_DESC(name, text)
#define module_param(name, type, mode)
#define module_param_cb(name, ops, arg, mode)				\
	const struct kernel_param_ops *const host_ops_##name = ops;	\
	void *const host_param_##name = arg
#define postcore_initcall(fn)			int (*const host_module_init)(void) = fn
#define module_exit(fn)				void (*const host_module_exit)(void) = fn

#endif /* _HOST_BASE_H */
