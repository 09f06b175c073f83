# SPDX-License-Identifier: MIT
#
# make [OUT=<folder>] [static]
# make install|uninstall [PREFIX=/usr/local] [LIBDIR=...] [INCLUDEDIR=...] [LICENSEDIR=...]
#                        [DESTDIR=...]
#
# OUT can be used where it is, with PKG_CONFIG_PATH=OUT.

OUT ?= $(abspath ../build/lib)
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
LICENSEDIR ?= $(PREFIX)/share/licenses/librds

VERSION := 1.0.0
SONAME := librds.so.1
SHARED := librds.so.$(VERSION)

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Werror -fPIC -fno-semantic-interposition
override CPPFLAGS += -D_GNU_SOURCE -I../include/uapi

EXT_H := ../include/uapi/linux/rds_ext.h
UAPI := $(wildcard ../include/uapi/linux/*.h)
OBJECTS := $(patsubst %.c,$(OUT)/%.o,$(wildcard *.c))

# $(call pc,LIBDIR,INCLUDEDIR) prints librds.pc.
pc = sed -e 's|@LIBDIR@|$1|' -e 's|@INCLUDEDIR@|$2|' -e 's|@VERSION@|$(VERSION)|' librds.pc.in
# $(call links,FOLDER)
links = ln -sf $(SHARED) '$1/$(SONAME)' && ln -sf $(SONAME) '$1/librds.so'

all: static $(OUT)/$(SHARED) $(OUT)/librds.pc

static: $(addprefix $(OUT)/,librds.a include/rds.h include/linux/rds_ext.h)

$(OUT)/%.o: %.c $(wildcard *.h) $(EXT_H) Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# Renamed into place, since another build may be linking against it.
$(OUT)/librds.a: $(OBJECTS)
	$(RM) $@.new
	$(AR) rcs $@.new $^
	mv $@.new $@

$(OUT)/$(SHARED): $(OBJECTS) librds.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(OBJECTS) \
		-Wl,-soname,$(SONAME),--version-script,librds.map,--no-undefined-version,-z,defs
	$(call links,$(OUT))

$(OUT)/librds.pc: librds.pc.in Makefile
	@mkdir -p $(@D)
	$(call pc,$${pcfiledir},$${pcfiledir}/include) >$@

$(OUT)/include/rds.h: rds.h
	install -D -m 644 $< $@

$(OUT)/include/linux/rds_ext.h: $(EXT_H)
	install -D -m 644 $< $@

install: all
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' rds.h
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/linux' $(UAPI)
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(OUT)/librds.a $(OUT)/$(SHARED)
	$(call links,$(DESTDIR)$(LIBDIR))
	install -d '$(DESTDIR)$(LIBDIR)/pkgconfig'
	$(call pc,$(LIBDIR),$(INCLUDEDIR)) >'$(DESTDIR)$(LIBDIR)/pkgconfig/librds.pc'
	chmod 644 '$(DESTDIR)$(LIBDIR)/pkgconfig/librds.pc'
	install -D -m 644 -t '$(DESTDIR)$(LICENSEDIR)' ../COPYING.MIT

uninstall:
	$(RM) $(foreach file,rds.h $(UAPI:../include/uapi/%=%),'$(DESTDIR)$(INCLUDEDIR)/$(file)')
	$(RM) $(foreach file,librds.a librds.so $(SONAME) $(SHARED) pkgconfig/librds.pc, \
		'$(DESTDIR)$(LIBDIR)/$(file)')
	$(RM) '$(DESTDIR)$(LICENSEDIR)/COPYING.MIT'
	[ ! -d '$(DESTDIR)$(LICENSEDIR)' ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(LICENSEDIR)'

.PHONY: all static install uninstall
