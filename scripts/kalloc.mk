# SPDX-License-Identifier: GPL-2.0
# Installed beside kalloc.h. A module that uses kalloc says, in its Kbuild:
#	include kalloc/kalloc.mk
# make looks in /usr/local/include and /usr/include by itself.

kalloc-include := $(dir $(lastword $(MAKEFILE_LIST)))

subdir-ccflags-y += -I$(kalloc-include)
KBUILD_EXTRA_SYMBOLS += $(kalloc-include)../../lib/kalloc/$(KERNELRELEASE).symvers
