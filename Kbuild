# SPDX-License-Identifier: GPL-2.0

ifneq ($(KBUILD_EXTMOD),)
obj-m += kalloc.o
else
obj-$(CONFIG_KALLOC) += kalloc.o
obj-$(CONFIG_KALLOC_KUNIT_TEST) += kunit/
endif

# Files that never touch an arena's pages.
checked := arena chunk class debugfs debugfs-map events grow keys pagemap paths policy size stats
# Files that read and write tags and links, which KASAN is told to keep everyone else from.
unchecked := alloc buddy bump cache cache-set check debugfs-tables deferred failure fast-alloc \
	     fast-free fast-realloc freelist guard heap heap-check helpers index-explicit \
	     index-implicit index-pow2 index-segregated owners pool realloc rebuild run simple \
	     slab walk

kalloc-y := entry.o $(patsubst %,src/%.o,$(checked) $(unchecked))

KASAN_SANITIZE := n
$(foreach file,$(checked),$(eval KASAN_SANITIZE_src/$(file).o := y))

ccflags-y += -I$(if $(KBUILD_EXTMOD),,$(if $(filter /%,$(src)),,$(srctree)/))$(src)
ccflags-y += '-Dpr_fmt(fmt)="kalloc: " fmt'
# Tracers are among kalloc's callers, and an entry hook costs an instruction in every call.
ccflags-remove-y += $(CC_FLAGS_FTRACE)

# A composite kalloc.ko cannot have a part named kalloc.o.
$(obj)/entry.o: $(src)/kalloc.c FORCE
	$(call if_changed_rule,cc_o_c)

ifeq ($(KALLOC_EXTRAS),y)
extras := bench/module samples tests/guest tests/stress
obj-m += $(foreach dir,$(extras),$(if $(wildcard $(src)/$(dir)/Kbuild),$(dir)/))
endif
