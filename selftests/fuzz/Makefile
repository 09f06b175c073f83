# SPDX-License-Identifier: GPL-2.0
#
# make OUT=<folder> [RDS=<the module's sources>]
#
# Builds each C file of this folder into a libFuzzer program in OUT. The programs link the
# modules' receiving code unchanged, and run it in user space under ASan and UBSan. shim/ stands
# in for the kernel, and lib/ for the parts of the modules that are not linked.

OUT ?= $(abspath ../../build/fuzz)
RDS ?= ../../net/rds

CC := clang
CFLAGS := -std=gnu11 -O1 -g -fno-strict-aliasing -Wall -Werror \
	-fsanitize=address,undefined -fno-sanitize-recover=all
CPPFLAGS := -D_GNU_SOURCE -I. -I$(RDS) -I$(OUT)/include -I../../include/uapi \
	-include shim/kernel.h -MMD -MP

fuzzed := wire record message tcp/recv tcp/wire ib/recv ib/wire peer/route \
	$(addprefix channel/,receive records serve replies greeting congestion)
targets := $(addprefix $(OUT)/,$(basename $(wildcard *.c)))
objects := $(fuzzed:%=$(OUT)/obj/rds/%.o) \
	$(patsubst %.c,$(OUT)/obj/%.o,$(wildcard lib/*.c shim/*.c))

# The shim stands for every kernel header but those that user space has too.
shared_headers := linux/errno.h linux/in.h linux/in6.h linux/rds.h linux/rds_ext.h \
	linux/rds_netlink.h linux/socket.h linux/types.h
named_headers := $(shell sed -n 's/^.include <\(.*\)>/\1/p' $(RDS)/*.[ch] $(RDS)/*/*.[ch])
empty_headers := $(addprefix $(OUT)/include/, \
	$(filter-out $(shared_headers),$(sort $(named_headers))))

all: $(targets)

$(targets): $(OUT)/%: $(OUT)/obj/%.o $(objects)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^

# Only the module's code is instrumented to guide the search. The shim drops the arguments of some
# macros, which makes variables look unused or uninitialized.
$(OUT)/obj/rds/%.o: $(RDS)/%.c Makefile | $(empty_headers)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -fsanitize=fuzzer-no-link -Wno-unused -Wno-uninitialized \
		-c -o $@ $<

$(OUT)/obj/%.o: %.c Makefile | $(empty_headers)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(empty_headers):
	@mkdir -p $(@D) && touch $@

-include $(wildcard $(OUT)/obj/*.d $(OUT)/obj/*/*.d $(OUT)/obj/*/*/*.d)

.PHONY: all
