# SPDX-License-Identifier: GPL-2.0
# Builds the programs into OUT. They need only the C library.

OUT ?= $(abspath ../build/bin)
CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Werror
override CPPFLAGS += -D_GNU_SOURCE -I. -I../include/uapi

PROGRAMS := rds-info rds-ping rds-stress
TARGETS := $(addprefix $(OUT)/,$(PROGRAMS))
SHARED := $(wildcard common/*.[ch] ../include/uapi/linux/*.h)

all: $(TARGETS)

.SECONDEXPANSION:
$(TARGETS): $(OUT)/%: $$(wildcard %/*.[ch]) $(SHARED) Makefile
	@mkdir -p $(OUT)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)

clean:
	$(RM) $(TARGETS)

.PHONY: all clean
