# SPDX-License-Identifier: GPL-2.0
# Builds the programs into OUT. They need only the C library, and rds-ctl libmnl.
# Without that, rds-info lacks -p, and the metrics of each peer and socket.
# librds is linked in, from the folder LIB where lib/Makefile has built it.
# The parts of the Wireshark dissector are joined into the one file DISSECTOR.

OUT ?= $(abspath ../build/bin)
LIB ?= $(abspath ../build/lib)
DISSECTOR ?= $(abspath ../build/wireshark/rds.lua)
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
DATADIR ?= $(PREFIX)/share/rds-linux
CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Werror
override CPPFLAGS += -D_GNU_SOURCE -I. -I../lib -I../include/uapi

PROGRAMS := rds-ctl rds-info rds-ping rds-stress
TARGETS := $(addprefix $(OUT)/,$(PROGRAMS))
COMPLETIONS := $(wildcard completion/*)
DATA := $(DISSECTOR) ../Documentation/netlink/specs/rds.yaml
SHARED := $(wildcard common/*.[ch] ../include/uapi/linux/*.h) ../lib/rds.h $(LIB)/librds.a

HAVE_MNL := $(shell $(CC) $(CPPFLAGS) -E -include libmnl/libmnl.h - </dev/null >/dev/null 2>&1 \
	&& echo yes)

ifdef HAVE_MNL
BUILT := $(TARGETS)
all: $(BUILT)
$(OUT)/rds-ctl $(OUT)/rds-info: $(wildcard netlink/*.[ch])
$(OUT)/rds-ctl: $(wildcard rds-ctl/qualify/*.[ch])
$(OUT)/rds-ctl $(OUT)/rds-info: override LDLIBS += -lmnl
$(OUT)/rds-info: override CPPFLAGS += -DHAVE_MNL
# An rds-info from before rds-ctl could be built lacks libmnl.
$(OUT)/rds-info: $(OUT)/rds-ctl
else
LEFT_OUT := rds-info/dumps.c rds-info/paths.c
BUILT := $(filter-out %/rds-ctl,$(TARGETS))
all: $(BUILT)
	@echo 'rds-ctl is not built: install libmnl-dev (or libmnl-devel), and run make again' >&2
endif

all: $(DISSECTOR)

$(DISSECTOR): wireshark/join.sh $(wildcard wireshark/*.lua)
	@mkdir -p $(@D)
	sh $< >$@.new
	mv $@.new $@

.SECONDEXPANSION:
$(TARGETS): $(OUT)/%: $$(wildcard %/*.[ch]) $(SHARED) Makefile
	@mkdir -p $(OUT)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ \
		$(filter-out $(LEFT_OUT),$(filter %.c,$^)) $(filter %.a,$^) $(LDLIBS)

install: all
	install -D -t '$(DESTDIR)$(BINDIR)' $(BUILT)
	install -D -m 644 -t '$(DESTDIR)$(COMPLETIONDIR)' $(COMPLETIONS)
	install -D -m 644 -t '$(DESTDIR)$(DATADIR)' $(DATA)

uninstall:
	$(RM) $(foreach file,$(PROGRAMS),'$(DESTDIR)$(BINDIR)/$(file)')
	$(RM) $(foreach file,$(notdir $(COMPLETIONS)),'$(DESTDIR)$(COMPLETIONDIR)/$(file)')
	$(RM) $(foreach file,$(notdir $(DATA)),'$(DESTDIR)$(DATADIR)/$(file)')
	[ ! -d '$(DESTDIR)$(DATADIR)' ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(DATADIR)'

clean:
	$(RM) $(TARGETS) $(DISSECTOR)

.PHONY: all install uninstall clean
