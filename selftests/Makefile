# SPDX-License-Identifier: GPL-2.0
#
# make OUT=<folder> KSELFTEST=<the kernel's tools/testing/selftests> [local]
#
# Builds the programs of local/, pair/ and outside/ into those folders of OUT.

OUT ?= $(abspath ../build/selftests)

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Wno-unused-parameter -Werror -pthread
override CPPFLAGS += -D_GNU_SOURCE -I. -I../lib -I../include/uapi -isystem $(KSELFTEST) -MMD -MP

programs := $(basename $(wildcard local/*.c pair/*.c outside/lib/*.c bench/*.c))
scripts := $(basename $(wildcard local/*.sh pair/*.sh pair/*.py outside/*.sh bench/*.sh))
sourced := $(wildcard pair/*.bash outside/lib/*.bash lib/*.py)
from_kernel := $(addprefix outside/lib/,msg_zerocopy kselftest-folder)
library := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard lib/*.c))
of_install := $(addprefix local/lib/,caller-shared caller-static functions)

all: $(addprefix $(OUT)/,$(programs) $(scripts) $(sourced) $(from_kernel) $(of_install))

local: $(addprefix $(OUT)/,$(filter local/%,$(programs)))

$(OUT)/obj/%.o: %.c
	$(if $(KSELFTEST),,$(error KSELFTEST must name the folder of kselftest_harness.h))
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(OUT)/obj/lib.a: $(library)
	$(RM) $@
	$(AR) rcs $@ $^

$(addprefix $(OUT)/,$(programs)): $(OUT)/%: $(OUT)/obj/%.o $(OUT)/obj/lib.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(OUT)/%: %.sh
	install -D $< $@

$(OUT)/%: %.py
	install -D $< $@

$(addprefix $(OUT)/,$(sourced)): $(OUT)/%: %
	install -D $< $@

# Not ours, so not held to our warnings.
$(OUT)/outside/lib/msg_zerocopy: $(KSELFTEST)/net/msg_zerocopy.c
	@mkdir -p $(@D)
	$(CC) -O2 -o $@ $<

$(OUT)/outside/lib/kselftest-folder:
	@mkdir -p $(@D)
	echo '$(KSELFTEST)' >$@

# librds is built again here, since this may be the compiler for 32-bit programs.
librds := $(OUT)/obj/librds
librds_sources := $(wildcard ../lib/* ../include/uapi/linux/*.h)
make_librds = $(MAKE) -C ../lib OUT='$(librds)' CPPFLAGS=

$(librds)/librds.a: $(librds_sources)
	+$(make_librds) static
	touch $@

users := $(addprefix $(OUT)/,$(filter local/library% pair/library% bench/traffic bench/blocks,$(programs)))
$(users): $(librds)/librds.a
# A static getaddrinfo() draws a warning, but needs nothing more for numbers and /etc/hosts.
$(users): LDLIBS += $(if $(filter -static,$(LDFLAGS)),-Xlinker --no-warnings)

# What local/library-install examines. These see only what was installed.
prefix := $(OUT)/local/lib/prefix
installed := $(prefix)/lib/pkgconfig/librds.pc
pkg_config := PKG_CONFIG_LIBDIR='$(dir $(installed))' pkg-config librds
cxx = $(CXX) -std=c++11 -Wall -Wextra -Wpedantic -Werror -o $@ $< $$($(pkg_config) --cflags)

$(installed): $(librds)/librds.a
	$(RM) -r '$(prefix)'
	+$(make_librds) install PREFIX='$(prefix)' DESTDIR=

$(OUT)/local/lib/caller-shared: local/lib/caller.cc $(installed)
	$(cxx) $$($(pkg_config) --libs)

$(OUT)/local/lib/caller-static: local/lib/caller.cc $(installed)
	$(cxx) -Wl,-Bstatic $$($(pkg_config) --libs --static) -Wl,-Bdynamic

$(OUT)/local/lib/functions: $(installed)
	echo '#include <rds.h>' | $(CC) -std=c11 -Wpedantic -Werror $$($(pkg_config) --cflags) \
		-fsyntax-only -aux-info '$(librds)/declared' -xc -
	sed -nE 's|^/\* .*/include/rds\.h:[^(]*\b(\w+) \(.*|\1|p' '$(librds)/declared' >$@

$(addprefix $(OUT)/,$(filter pair/wire%,$(programs))): LDLIBS += -lrdmacm -libverbs
$(OUT)/pair/uring: LDLIBS += -luring

-include $(wildcard $(OUT)/obj/*/*.d $(OUT)/obj/*/*/*.d)

.PHONY: all local $(OUT)/outside/lib/kselftest-folder
