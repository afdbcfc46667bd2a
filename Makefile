# SPDX-License-Identifier: GPL-2.0
# Kbuild says what the module is made of; this file only starts things.

KDIR ?= /lib/modules/$(shell uname -r)/build

# Settings reach the scripts through the environment, unexpanded, so that a path
# with a dollar sign in it stays what the user typed.
define keep_as_text
override $(1) := $$(value $(1))
export $(1)
endef
$(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))), \
	$(eval $(call keep_as_text,$(name)))))

SCRIPTS := demo test lint kunit bench replay report shell stress coverage matrix deb \
	   fuzz bench-native

.PHONY: all clean headers help install uninstall $(SCRIPTS)

all: headers
	$(MAKE) -C '$(KDIR)' M='$(CURDIR)' modules

headers:
	@test -f '$(KDIR)/Makefile' || { \
		echo 'No kernel headers in $(KDIR).'; \
		echo 'Install them (on Debian, linux-headers-amd64) or set KDIR=.'; \
		echo '"make demo" needs neither: it runs kalloc in QEMU.'; \
		exit 1; } >&2

clean:
	sed 's|/$$||' .gitignore | while read -r pattern; do \
		find . -name .git -prune -o -name "$$pattern" -prune -exec rm -r {} +; \
	done

install: all
install uninstall: headers
	@scripts/install $@ '$(KDIR)'

$(SCRIPTS):
	@scripts/$@

help:
	@echo 'all        build kalloc.ko against KDIR= (the running kernel)'
	@echo 'install    install it, its header and its symbol versions [DESTDIR=]'
	@echo 'uninstall  remove them [DESTDIR=]'
	@echo 'deb        build a DKMS package'
	@echo 'clean      remove what was built in this folder'
	@echo
	@echo 'These install what they need and run kalloc in QEMU only:'
	@echo 'demo       load the module, replay a kernel trace, compare with kmalloc'
	@echo 'shell      a prompt with the modules loaded [KERNEL=]'
	@echo 'replay     replay TRACE=FILE_OR_FOLDER [POLICY= MM= FLAGS= FORMAT= KERNEL=]'
	@echo 'report     draw a report on TRACE=FILE [MM=]'
	@echo 'bench      kalloc beside its peers [KERNEL= SAVE= BASELINE=]'
	@echo 'test       lint, KUnit, guest tests and host tests'
	@echo 'lint       the static checks alone'
	@echo 'kunit      the KUnit suites alone [FILTER= KERNEL=]'
	@echo 'stress     all contexts, hotplug and memory pressure at once [KERNEL=]'
	@echo 'coverage   line coverage of the module'
	@echo 'matrix     every kernel, architecture, compiler and way to install'
	@echo
	@echo 'These build the allocator into programs for this machine:'
	@echo 'bench-native  native time beside mimalloc, tcmalloc, jemalloc and glibc'
	@echo 'fuzz          the fuzzers, a minute each'
