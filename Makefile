# SPDX-License-Identifier: GPL-2.0

define HELP
Build only; these need no root and install nothing:
  make modules [KDIR=folder]   rds.ko, rds_rdma.ko and rds_tcp.ko, by default for the running kernel
  make tools                   rds-ping, rds-stress, rds-info and, with libmnl-dev, rds-ctl, in build/bin
  make lib                     librds, shared and static, with its headers and librds.pc, in build/lib
  make examples                the programs of examples/, in build/examples
  make clean

Install, under DESTDIR if that is set; see docs/install.md:
  make install [PREFIX=/usr/local]     the tools, the library, the headers and the manual
  make install-modules [KDIR=folder]   the modules, where modprobe prefers them to stock
  make uninstall, make uninstall-modules

In user space; these first install the Debian packages that are missing:
  make deb                     Debian packages of the modules (DKMS), tools and library, in build/deb
  make rpm                     the same as RPM packages, in build/rpm
  make test-install            both kinds have their files; install and uninstall do what they say
  make test-arm64              the modules cross-compile for 6.1 and 6.12 with no warning
  make test-configs            they compile in small kernels, for 64 KiB pages, and built into a kernel
  make test-manual             the man pages name every constant, flag and setting, and no other;
                               the netlink family's YAML agrees with its header
  make fuzz [T=target]         a quick pass of libFuzzer over the wire parsers and reassembly
  make fuzz SECONDS=n [SEED=n] that long for each target, by default with a new seed

In two QEMU guests; these first install the Debian packages that are missing:
  make demo                    ping, then a verified run with RDMA reads and writes
  make test                    the quicker tests on Linux 7.3, 6.12 and 6.1, and against stock RDS
  make test-debug              the tests and KUnit under KASAN, lockdep and kmemleak
  make coverage                that again, and a list of the modules' lines that did not run
  make test-adapters [ADAPTER=name]   the RDMA tests there, as mlx5, irdma, bnxt_re and qedr
  make test-stock              stock alone fails just where docs/differences.md says
  make test-kernels            what can differ between kernels, on 6.18 and on PREEMPT_RT
  make test-released           these modules work with those of the last release, on 6.12
  make test-all                every test on 7.3 and the checking kernel, the four above, packages
  make test-wireshark          tshark, with the dissector, reads what the guests sent
  make test-packages           as root: the packages and the instructions, on a clean Debian
  make test-debian13 [T=...]   as root: make demo and make test, on a clean Debian 13
  make soak [SECONDS=n] [FAULTS=n] [SEED=n]   random faults under traffic, by default for an hour
  make simulate [SEEDS=n] [SEED=n]   that many schedules in each random case of the simulator
  make shell                   a prompt in a guest
  make bench [ARGS=--help]     ours compared with stock RDS, raw verbs and plain TCP
  make lint                    checkpatch, sparse, W=1, shellcheck, mypy and luacheck

  T=program[:case]             run only this test; local, local32, pair and outside are groups
  KERNEL=7.3|6.12|6.1|6.18|rt|debug   use only this kernel, and leave nothing out on it
  MODULES=ours,stock           what guests a and b load
endef

KDIR ?= /lib/modules/$(shell uname -r)/build
RELEASE = $(shell cut -sd'"' -f2 '$(KDIR)/include/generated/utsrelease.h' 2>/dev/null)
# The folder under build/modules.
NAME = $(RELEASE)

PREFIX ?= /usr/local
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/rds-linux
PAGES := $(wildcard man/*.[1-8])
# These keep their places in the tree under DOCDIR, so that the links between them work there too.
DOCS := README.md CHANGELOG.md COPYING COPYING.MIT $(PAGES) \
	$(wildcard docs/*.md docs/*.svg examples/*.c examples/*.py examples/block/*.[ch])
# $(call page,man/rds.7) is where that is installed.
page = '$(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $1))/$(notdir $1)'
UPDATES = $(DESTDIR)/lib/modules/$(or $(RELEASE),$(error There are no kernel headers in $(KDIR)))/updates
KO := rds.ko rds_rdma.ko rds_tcp.ko
# A staged tree is indexed by whoever installs it.
DEPMOD = $(if $(DESTDIR),:,depmod '$(RELEASE)')
LDCONFIG = $(if $(DESTDIR),:,[ "$$(id -u)" != 0 ] || ldconfig)

BUILD := $(CURDIR)/build
INSTALL := scripts/install-packages.sh guests
# $(call vm,KERNELS,MODULES) runs the harness with these defaults.
vm = selftests/vm/run $(addprefix --kernel ,$(or $(KERNEL),$1)) \
	$(addprefix --modules ,$(or $(MODULES),$2)) $(ARGS)
OURS := ours,ours
# The checking kernel has no stock modules.
ifneq ($(KERNEL),debug)
MIXED := ours,stock stock,ours
endif
ADAPTERS := mlx5 irdma bnxt_re qedr

MAKEFLAGS += --no-print-directory
.PHONY: help modules lib tools examples selftests local32 setup demo test test-all test-debug
.PHONY: test-adapters test-stock test-kernels test-manual test-wireshark coverage soak shell bench lint fuzz clean
.PHONY: install uninstall install-modules uninstall-modules deb test-install test-arm64 test-configs
.PHONY: rpm test-packages test-debian13 test-released simulate
.SILENT:

help:
	$(info $(HELP))
	:

modules:
	scripts/build-modules.sh '$(KDIR)' '$(BUILD)/modules/$(NAME)' \
		$(if $(CONFIG_RDS_KUNIT_TEST),CONFIG_RDS_KUNIT_TEST=y) $(if $(GCOV_PROFILE),GCOV_PROFILE=y)
	echo built build/modules/$(NAME)/net/rds/*.ko

# The lock on each output folder keeps builds that run at once apart.
lib:
	mkdir -p '$(BUILD)/lib'
	flock '$(BUILD)/lib' $(MAKE) -C lib OUT='$(BUILD)/lib'

tools: lib
	mkdir -p '$(BUILD)/bin'
	flock '$(BUILD)/bin' $(MAKE) -C tools OUT='$(BUILD)/bin' LIB='$(BUILD)/lib'

examples: lib
	mkdir -p '$(BUILD)/examples'
	flock '$(BUILD)/examples' $(MAKE) -C examples OUT='$(BUILD)/examples' \
		LIB='$(BUILD)/lib' INCLUDE='$(BUILD)/lib/include'

install: tools
	$(MAKE) -C lib install OUT='$(BUILD)/lib'
	$(MAKE) -C tools install OUT='$(BUILD)/bin' LIB='$(BUILD)/lib'
	$(foreach file,$(PAGES),install -D -m 644 $(file) $(call page,$(file)) &&) :
	$(foreach file,$(DOCS),install -D -m 644 $(file) '$(DESTDIR)$(DOCDIR)/$(file)' &&) :
	$(LDCONFIG)

uninstall:
	$(MAKE) -C lib uninstall
	$(MAKE) -C tools uninstall
	rm -f $(foreach file,$(PAGES),$(call page,$(file))) \
		$(foreach file,$(DOCS),'$(DESTDIR)$(DOCDIR)/$(file)')
	for folder in $(foreach name,examples/block examples docs man,'$(DESTDIR)$(DOCDIR)/$(name)') \
		'$(DESTDIR)$(DOCDIR)'; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder" || exit; \
	done
	$(LDCONFIG)

# It builds nothing, so that modules that were signed after their build stay signed.
# A kernel without the RDMA connection manager has no rds_rdma.ko.
install-modules:
	[ -e '$(BUILD)/modules/$(NAME)/net/rds/rds.ko' ] || \
		{ echo 'The modules for $(KDIR) are not built: run make modules first' >&2; exit 1; }
	install -D -m 644 -t '$(UPDATES)' '$(BUILD)/modules/$(NAME)/net/rds/'*.ko
	$(DEPMOD)

uninstall-modules:
	rm -f $(KO:%='$(UPDATES)/%')
	$(DEPMOD)

deb:
	scripts/install-packages.sh deb
	scripts/build-debs.sh '$(BUILD)/deb'
	echo built build/deb/*.deb

rpm:
	scripts/install-packages.sh rpm
	scripts/build-rpms.sh '$(BUILD)/rpm'
	echo built build/rpm/*.rpm

# Static, so that the host needs no 32-bit C library of its own.
local32: GOAL := CC=i686-linux-gnu-gcc LDFLAGS=-static local
selftests local32:
	mkdir -p '$(BUILD)/$@'
	source=$$(selftests/vm/kernel.sh source) && flock '$(BUILD)/$@' \
		$(MAKE) -C selftests OUT='$(BUILD)/$@' \
		KSELFTEST="$$source/tools/testing/selftests" $(GOAL)

setup:
	$(INSTALL) tests $(filter debug,$(KERNEL))

demo:
	$(INSTALL) $(filter debug,$(KERNEL))
	selftests/vm/demo $(addprefix --kernel ,$(KERNEL))

test: setup
	$(call vm,7.3 6.12 6.1,$(OURS) $(MIXED)) $(if $(KERNEL)$(MODULES)$(T),,--brief) $(T)

test-debug:
	$(MAKE) test KERNEL=debug

test-adapters:
	$(INSTALL) tests debug
	selftests/vm/run --kernel debug $(addprefix --adapter ,$(or $(ADAPTER),$(ADAPTERS))) $(ARGS) $(T)

test-stock: setup
	selftests/vm/run --differences $(ARGS) $(T)

test-kernels:
	$(INSTALL) tests debug
	selftests/vm/run --kernel 6.18 --kernel rt --brief $(ARGS) $(T)

test-released:
	$(INSTALL) tests
	selftests/vm/run --kernel 6.12 --modules ours,released --modules released,ours $(ARGS) $(T)

# Each part runs even if an earlier one has failed.
test-all:
	$(MAKE) -k test-stock test-kernels test-adapters test-released test-debug test-install \
		test-configs test-arm64 test KERNEL=7.3

test-manual:
	$(INSTALL) manual
	$(MAKE) tools
	selftests/manual/run '$(BUILD)/bin'

test-wireshark:
	$(INSTALL) tests wireshark
	selftests/wireshark/run $(T)

test-install:
	scripts/install-packages.sh deb rpm install
	selftests/package/run install

test-arm64:
	$(INSTALL) arm64
	selftests/package/run arm64

test-configs:
	$(INSTALL) debug arm64
	selftests/package/run configs built-in

test-packages:
	$(INSTALL) packages deb rpm
	selftests/package/run $(or $(T),debian dkms source)

test-debian13:
	$(INSTALL) packages
	T='$(T)' selftests/package/run debian13

coverage:
	$(MAKE) test KERNEL=debug ARGS='--coverage $(ARGS)'

# The deadline leaves time to finish the last deck of faults.
soak: KERNEL ?= debug
soak: SECONDS ?= $(if $(FAULTS),0,3600)
soak: setup
	$(call vm,,$(OURS)) --timeout $$(($(SECONDS) + 15 * $(or $(FAULTS),0) + 900)) --exec \
		"RDS_SECONDS=$(SECONDS) RDS_FAULTS=$(or $(FAULTS),0) \
		RDS_SEED=$(or $(SEED),$$(date +%s)) /stage/selftests/pair/chaos"

simulate: SEEDS ?= 1500
simulate:
	$(INSTALL) tests debug
	selftests/vm/run --kernel debug --timeout $$((2 * $(SEEDS) + 300)) \
		--exec '/stage/inside/simulate $(or $(SEED),1) $(SEEDS)'

shell: setup
	$(call vm,7.3,$(OURS)) --shell

bench:
	$(INSTALL) bench debug
	selftests/bench/run $(addprefix --kernel ,$(KERNEL)) $(ARGS)

lint:
	$(INSTALL) lint
	scripts/lint.sh

fuzz:
	scripts/install-packages.sh fuzz
	mkdir -p '$(BUILD)/fuzz'
	flock '$(BUILD)/fuzz' $(MAKE) -s -C selftests/fuzz OUT='$(BUILD)/fuzz'
	flock '$(BUILD)/fuzz' selftests/fuzz/run '$(BUILD)/fuzz' '$(SECONDS)' '$(SEED)' '$(T)'

clean:
	rm -rf '$(BUILD)'
