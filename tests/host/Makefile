# SPDX-License-Identifier: GPL-2.0
# Builds the module's own source into host programs. Run from the top of the tree by
# scripts/lib/host-build.sh: make -f tests/host/Makefile KIND=native|fuzz|meter OUT=DIR DIR/PROGRAM

module := kalloc.c $(filter-out src/debug/debugfs% src/debug/owners.c src/debug/s%.c, \
	$(wildcard src/*/*.c))
shared := $(module) bench/module/trace.c $(wildcard tests/host/stub/*.c)
objects = $(patsubst %.c,$(OUT)/%.o,$(1))

# The stubs are included ahead of every file, so each kernel header is an empty file.
headers := $(addprefix $(OUT)/include/,$(sort $(shell \
	sed -nE 's,^\#include <((linux|trace)/.*)>,\1,p' kalloc.[ch] src/*.h src/*/*.[ch] \
	bench/module/trace.[ch])))

flags := -std=gnu11 -D_GNU_SOURCE -g -Wall -Werror -fno-strict-aliasing -fno-strict-overflow \
	 -fno-delete-null-pointer-checks -I$(OUT)/include -include tests/host/stub/mm.h

# As Debian builds its x86-64 kernel, less the thunks against speculation.
kernel_flags := -O2 -DHOST_CHECKS=0 -fno-PIE -ftls-model=local-exec -mgeneral-regs-only \
	-mno-red-zone -fconserve-stack -fstack-protector-strong -ftrivial-auto-var-init=zero \
	-mmemset-strategy=unrolled_loop:128:noalign,libcall:-1:noalign \
	-fcf-protection=branch -fno-jump-tables -falign-functions=16 -falign-jumps=1 -falign-loops=1

ifeq ($(KIND),native)
CC := gcc
flags += -O2 -DHOST_CHECKS=0 -DHOST_METER=0 -fno-PIE -no-pie -ftls-model=local-exec
$(call objects,$(module)): flags += $(kernel_flags)
else ifeq ($(KIND),meter)
CC := clang
flags += -O2 -DHOST_CHECKS=1 -DHOST_METER=1
link_flags := -no-pie

$(call objects,$(module)): $(OUT)/%.o: %.c tests/host/Makefile tests/host/meter.awk | $(headers)
	mkdir -p $(@D)
	gcc $(flags) -UHOST_CHECKS $(kernel_flags) -MD -MP -MT $@ -S -o $(@:.o=.s) $<
	awk -f tests/host/meter.awk $(@:.o=.s) | gcc -x assembler -c -o $@ -
else
CC := clang
flags += -O1 -DHOST_CHECKS=1 -DHOST_METER=0 -fsanitize=address,undefined -fno-sanitize-recover=all
$(call objects,$(module) bench/module/trace.c): flags += -fsanitize=fuzzer-no-link \
	-fno-sanitize-coverage=trace-cmp,stack-depth
endif

$(OUT)/native: $(call objects,$(shared) $(wildcard bench/native/*.c))
	$(CC) $(flags) -o $@ $^ -lm

$(OUT)/fuzz-ops $(OUT)/fuzz-bugs: $(call objects,$(addprefix tests/host/fuzz/,model.c refusal.c \
	sequence.c flood.c))
$(OUT)/fuzz-%: $(call objects,$(shared) tests/host/fuzz/%.c)
	$(CC) $(flags) $(link_flags) -fsanitize=fuzzer -o $@ $^

.SECONDARY:

$(OUT)/%.o: %.c tests/host/Makefile | $(headers)
	mkdir -p $(@D)
	$(CC) $(flags) -MD -MP -c -o $@ $<

$(headers):
	mkdir -p $(@D)
	touch $@

-include $(shell find $(OUT) -name '*.d')
