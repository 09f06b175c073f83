# SPDX-License-Identifier: GPL-2.0
#
# make OUT=<folder> KSELFTEST=<the kernel's tools/testing/selftests> [local]
#
# Builds the programs of local/, pair/ and outside/ into those folders of OUT.

OUT ?= $(abspath ../build/selftests)

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Wno-unused-parameter -Werror -pthread
override CPPFLAGS += -D_GNU_SOURCE -I. -I../include/uapi -isystem $(KSELFTEST) -MMD -MP

programs := $(basename $(wildcard local/*.c pair/*.c outside/lib/*.c bench/*.c))
scripts := $(basename $(wildcard local/*.sh pair/*.sh pair/*.py outside/*.sh))
sourced := $(wildcard pair/*.bash outside/lib/*.bash lib/*.py)
from_kernel := $(addprefix outside/lib/,msg_zerocopy kselftest-folder)
library := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard lib/*.c))

all: $(addprefix $(OUT)/,$(programs) $(scripts) $(sourced) $(from_kernel))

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

$(OUT)/pair/wire $(OUT)/pair/wire_extended: LDLIBS += -lrdmacm -libverbs

-include $(wildcard $(OUT)/obj/*/*.d $(OUT)/obj/*/*/*.d)

.PHONY: all local $(OUT)/outside/lib/kselftest-folder
