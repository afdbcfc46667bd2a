# SPDX-License-Identifier: GPL-2.0

ifneq ($(KBUILD_EXTMOD),)
obj-m += kalloc.o
else
obj-$(CONFIG_KALLOC) += kalloc.o
obj-$(CONFIG_KALLOC_KUNIT_TEST) += kunit/
endif

# The layers, from the top. Each includes only those after it.
api := alloc arena device events extent failure free grow mapping meminfo names \
       pending realloc stats trim virtual worker
api += ebb evict savings stock take wait
debug := debugfs debugfs-map debugfs-tables guard owners size stacks
textbook := buddy bump common explicit implicit place segregated simple tagged upkeep
cache := bin budget cache depot drain loan refill
slab := class run slab
heap := check heap index inspect keys lock pool repair report walk
pages := account chunk pagemap region source supply

# Outside a kernel tree there is no Kconfig, so make takes CONFIG_KALLOC_TEXTBOOK=n.
ifneq ($(KBUILD_EXTMOD),)
CONFIG_KALLOC_TEXTBOOK ?= y
subdir-ccflags-$(CONFIG_KALLOC_TEXTBOOK) += -DCONFIG_KALLOC_TEXTBOOK=1
endif

objects = $(patsubst %,src/$(1)/%.o,$($(1)))
kalloc-y := entry.o $(foreach layer,api debug cache slab heap pages,$(call objects,$(layer)))
kalloc-$(CONFIG_KALLOC_TEXTBOOK) += $(call objects,textbook)

# Most files read and write tags and links, which KASAN is told to keep everyone else from.
checked := $(call objects,pages) $(patsubst %,src/%.o,api/events api/grow api/names api/stats \
	debug/debugfs debug/debugfs-map debug/size heap/pool heap/report slab/class)
KASAN_SANITIZE := n
$(foreach file,$(checked),$(eval KASAN_SANITIZE_$(file) := y))

# Before 6.10, $(src) in a kernel tree was relative to $(srctree).
top_folder := $(if $(wildcard $(src)/kalloc.h),,$(srctree)/)$(src)
ccflags-y += -I$(top_folder)
CFLAGS_entry.o += -I$(top_folder)/src/debug
ccflags-y += '-Dpr_fmt(fmt)="kalloc: " fmt'
# Tracers are among kalloc's callers, and an entry hook costs an instruction in every call.
ccflags-remove-y += $(CC_FLAGS_FTRACE)

# GCC would clear small structures with "rep stos", which takes longer than a whole call.
ccflags-y += $(call cc-option,-mmemset-strategy=unrolled_loop:128:noalign$(comma)libcall:-1:noalign)

# A composite kalloc.ko cannot have a part named kalloc.o. Kbuild tells a part's module by
# the rule's stem, so without the pattern the built-in parameters would be entry.policy and so on.
$(obj)/entry.o: $(obj)/%.o: $(src)/kalloc.c FORCE
	$(call if_changed_rule,cc_o_c)

ifeq ($(KALLOC_EXTRAS),y)
extras := bench/module samples tests/guest tests/stress
obj-m += $(foreach dir,$(extras),$(if $(wildcard $(src)/$(dir)/Kbuild),$(dir)/))
endif
