# SPDX-License-Identifier: MIT
# Builds the examples into OUT, with librds.a from LIB and its headers from INCLUDE.

OUT ?= $(abspath ../build/examples)
LIB ?= $(abspath ../build/lib)
INCLUDE ?= $(LIB)/include
CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Werror
override CPPFLAGS += -D_GNU_SOURCE -I$(INCLUDE)

PROGRAMS := $(addprefix $(OUT)/,hello block-server block-client)

HAVE_URING := $(shell $(CC) -E -include liburing.h - </dev/null >/dev/null 2>&1 && echo yes)
ifdef HAVE_URING
PROGRAMS += $(OUT)/uring
else
$(info uring is not built: install liburing-dev (or liburing-devel), and run make again)
endif

all: $(PROGRAMS) $(OUT)/hello.py

$(OUT)/hello: hello.c
$(OUT)/uring: uring.c
$(OUT)/uring: override LDLIBS += -luring
$(OUT)/block-server: $(addprefix block/,server.c disk.c disk.h common.h)
$(OUT)/block-client: $(addprefix block/,client.c worker.c worker.h common.h)

$(PROGRAMS): $(LIB)/librds.a Makefile
	@mkdir -p $(OUT)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) $(LIB)/librds.a $(LDLIBS)

$(OUT)/hello.py: hello.py
	install -D $< $@

.PHONY: all
