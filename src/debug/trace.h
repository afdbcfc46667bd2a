/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kalloc

#if !defined(_KALLOC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _KALLOC_TRACE_H

#include <linux/tracepoint.h>

/* Strings print as "%-s": with options/hash-ptr off, Linux 6.1 leaves out a plain "%s". */
#define assign_arena(name) strscpy(__get_str(arena), name, __get_dynamic_array_len(arena))

/* A block is traced after it is allocated and before it is freed, so events never cross. */
DECLARE_EVENT_CLASS(kalloc_block,
		    TP_PROTO(const char *arena, unsigned long caller, const void *ptr, size_t size),
		    TP_ARGS(arena, caller, ptr, size),
		    TP_STRUCT__entry(__string(arena, arena)
				     __field(unsigned long, call_site)
				     __field(const void *, ptr)
				     __field(size_t, size)),
		    TP_fast_assign(assign_arena(arena);
				   __entry->call_site = caller;
				   __entry->ptr = ptr;
				   __entry->size = size;),
		    TP_printk("arena=%-s call_site=%pS ptr=%p size=%zu", __get_str(arena),
			      (void *)__entry->call_site, __entry->ptr, __entry->size));

/* size: as asked for */
DEFINE_EVENT(kalloc_block, kalloc_alloc,
	     TP_PROTO(const char *arena, unsigned long caller, const void *ptr, size_t size),
	     TP_ARGS(arena, caller, ptr, size));

/* size: usable */
DEFINE_EVENT(kalloc_block, kalloc_free,
	     TP_PROTO(const char *arena, unsigned long caller, const void *ptr, size_t size),
	     TP_ARGS(arena, caller, ptr, size));

/* One event whether or not the block moves; there is no alloc or free beside it. */
TRACE_EVENT(kalloc_realloc,
	    TP_PROTO(const char *arena, unsigned long caller, const void *old, const void *ptr,
		     size_t size),
	    TP_ARGS(arena, caller, old, ptr, size),
	    TP_STRUCT__entry(__string(arena, arena)
			     __field(unsigned long, call_site)
			     __field(const void *, old)
			     __field(const void *, ptr)
			     __field(size_t, size)),
	    TP_fast_assign(assign_arena(arena);
			   __entry->call_site = caller;
			   __entry->old = old;
			   __entry->ptr = ptr;
			   __entry->size = size;),
	    TP_printk("arena=%-s call_site=%pS old=%p ptr=%p size=%zu", __get_str(arena),
		      (void *)__entry->call_site, __entry->old, __entry->ptr, __entry->size));

TRACE_EVENT(kalloc_fail,
	    TP_PROTO(const char *arena, unsigned long caller, size_t size, const char *cause),
	    TP_ARGS(arena, caller, size, cause),
	    TP_STRUCT__entry(__string(arena, arena)
			     __field(unsigned long, call_site)
			     __field(size_t, size)
			     __array(char, cause, 16)),
	    TP_fast_assign(assign_arena(arena);
			   __entry->call_site = caller;
			   __entry->size = size;
			   strscpy(__entry->cause, cause, sizeof(__entry->cause));),
	    TP_printk("arena=%-s call_site=%pS size=%zu cause=%-s", __get_str(arena),
		      (void *)__entry->call_site, __entry->size, __entry->cause));

/* Every block goes at once: the arena is reset or destroyed. */
TRACE_EVENT(kalloc_reset,
	    TP_PROTO(const char *arena),
	    TP_ARGS(arena),
	    TP_STRUCT__entry(__string(arena, arena)),
	    TP_fast_assign(assign_arena(arena);),
	    TP_printk("arena=%-s", __get_str(arena)));

DECLARE_EVENT_CLASS(kalloc_chunk,
		    TP_PROTO(const char *arena, size_t bytes, size_t reserved),
		    TP_ARGS(arena, bytes, reserved),
		    TP_STRUCT__entry(__string(arena, arena)
				     __field(size_t, bytes)
				     __field(size_t, reserved)),
		    TP_fast_assign(assign_arena(arena);
				   __entry->bytes = bytes;
				   __entry->reserved = reserved;),
		    TP_printk("arena=%-s bytes=%zu reserved=%zu", __get_str(arena), __entry->bytes,
			      __entry->reserved));

DEFINE_EVENT(kalloc_chunk, kalloc_grow,
	     TP_PROTO(const char *arena, size_t bytes, size_t reserved),
	     TP_ARGS(arena, bytes, reserved));

DEFINE_EVENT(kalloc_chunk, kalloc_shrink,
	     TP_PROTO(const char *arena, size_t bytes, size_t reserved),
	     TP_ARGS(arena, bytes, reserved));

#endif /* _KALLOC_TRACE_H */

/* Kbuild puts this folder on the include path of the file that creates the tracepoints. */
#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
