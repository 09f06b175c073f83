# SPDX-License-Identifier: GPL-2.0
#
# make OUT=<folder> KSELFTEST=<folder that holds kselftest_harness.h>
#
# Builds the programs for one host into OUT/local and those for two hosts
# into OUT/pair.

OUT ?= $(abspath ../build/selftests)

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Wno-unused-parameter -Werror -pthread
override CPPFLAGS += -D_GNU_SOURCE -I. -I../include/uapi -isystem $(KSELFTEST) -MMD -MP

programs := $(basename $(wildcard local/*.c pair/*.c))
scripts := $(basename $(wildcard local/*.sh pair/*.sh pair/*.py))
library := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard lib/*.c))

all: $(addprefix $(OUT)/,$(programs) $(scripts))

$(OUT)/obj/%.o: %.c
	$(if $(KSELFTEST),,$(error KSELFTEST must name the folder of kselftest_harness.h))
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(OUT)/obj/lib.a: $(library)
	$(AR) rcs $@ $^

$(addprefix $(OUT)/,$(programs)): $(OUT)/%: $(OUT)/obj/%.o $(OUT)/obj/lib.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(OUT)/%: %.sh
	install -D $< $@

$(OUT)/%: %.py
	install -D $< $@

$(OUT)/pair/wire $(OUT)/pair/wire_extended: LDLIBS += -lrdmacm -libverbs

-include $(wildcard $(OUT)/obj/*/*.d)

.PHONY: all
