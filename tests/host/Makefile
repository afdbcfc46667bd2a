# SPDX-License-Identifier: GPL-2.0
# Builds the module's own source into host programs. Run from the top of the tree by
# scripts/lib/host-build.sh: make -f tests/host/Makefile KIND=native|fuzz OUT=DIR DIR/PROGRAM

module := kalloc.c $(filter-out src/debug/debugfs% src/debug/owners.c src/debug/size.c, \
	$(wildcard src/*/*.c))
shared := $(module) bench/module/trace.c $(wildcard tests/host/stub/*.c)
objects = $(patsubst %.c,$(OUT)/%.o,$(1))

# The stubs are included ahead of every file, so each kernel header is an empty file.
headers := $(addprefix $(OUT)/include/,$(sort $(shell \
	sed -nE 's,^\#include <((linux|trace)/.*)>,\1,p' kalloc.[ch] src/*.h src/*/*.[ch] \
	bench/module/trace.[ch])))

flags := -std=gnu11 -D_GNU_SOURCE -g -Wall -Werror -fno-strict-aliasing -fno-strict-overflow \
	 -fno-delete-null-pointer-checks -I$(OUT)/include -include tests/host/stub/mm.h

ifeq ($(KIND),native)
CC := gcc
flags += -O2 -DHOST_CHECKS=0 -fno-PIE -no-pie -ftls-model=local-exec
# As Debian builds its x86-64 kernel, less the thunks against speculation.
$(call objects,$(module)): flags += -mgeneral-regs-only -mno-red-zone -fconserve-stack \
	-fstack-protector-strong -ftrivial-auto-var-init=zero -fcf-protection=branch \
	-fno-jump-tables -falign-functions=16 -falign-jumps=1 -falign-loops=1
else
CC := clang
flags += -O1 -DHOST_CHECKS=1 -fsanitize=address,undefined -fno-sanitize-recover=all
$(call objects,$(module) bench/module/trace.c): flags += -fsanitize=fuzzer-no-link \
	-fno-sanitize-coverage=trace-cmp,stack-depth
endif

$(OUT)/native: $(call objects,$(shared) $(wildcard bench/native/*.c))
	$(CC) $(flags) -o $@ $^ -lm

$(OUT)/fuzz-ops $(OUT)/fuzz-bugs: $(call objects,$(addprefix tests/host/fuzz/,model.c sequence.c))
$(OUT)/fuzz-%: $(call objects,$(shared) tests/host/fuzz/%.c)
	$(CC) $(flags) -fsanitize=fuzzer -o $@ $^

.SECONDARY:

$(OUT)/%.o: %.c tests/host/Makefile | $(headers)
	mkdir -p $(@D)
	$(CC) $(flags) -MD -MP -c -o $@ $<

$(headers):
	mkdir -p $(@D)
	touch $@

-include $(shell find $(OUT) -name '*.d')
