# Installing, the source tarball and the Debian packages. See docs/reference/install.md.
.PHONY: install uninstall dist deb
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
TARBALL := $(BUILD)/rumprof-$(VERSION).tar.gz

quoted = '$(subst ','\'',$(1))'
with_variables = $(foreach name,$(1),$(name)=$(call quoted,$($(name))))
PLACES = $(call with_variables,PREFIX LIBDIR DESTDIR BUILD)

install: all
	@$(PLACES) $(call with_variables,VERSION SERVICE_LIBS) packaging/install.sh install

uninstall:
	@$(PLACES) packaging/install.sh uninstall

dist:
	@packaging/dist.sh $(TARBALL)

deb: dist
	@tools/setup.sh build deb
	@packaging/deb.sh $(TARBALL) $(VERSION) $(BUILD)/deb
