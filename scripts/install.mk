# make install, make uninstall and make deb. docs/install.md describes them.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/libphase
LDCONFIG ?= ldconfig

HEADERS := $(notdir $(wildcard include/*))
CMAKE_FILES := libphase-config.cmake libphase-config-version.cmake
DOCS := $(wildcard README.md docs/*.md docs/*.svg)
# Each other name in phase_begin(3) gets a link to it.
API_PAGES := $(shell sed -n '/^.SH NAME/,/^\\-/s/^\(phase_[a-z_]*\),\?$$/\1/p' man/phase_begin.3 | sed 1d)

# fill_in TEMPLATE,DESTINATION. At install time, so that `make` need not know the prefix.
fill_in = sed -e 's|@VERSION@|$(VERSION)|g; s|@SONAME@|$(SONAME)|g; s|@PREFIX@|$(PREFIX)|g; s|@LIBDIR@|$(LIBDIR)|g' \
	-e 's|@INCLUDEDIR@|$(INCLUDEDIR)|g; s|@DOCDIR@|$(DOCDIR)|g' \
	-e "s|@LIBDIR_TO_INCLUDEDIR@|$$(realpath -ms --relative-to='$(LIBDIR)' '$(INCLUDEDIR)')|g" $(1) | \
	install -D -m 644 /dev/stdin "$(DESTDIR)$(2)"

# The loader's cache is what lets a bare LD_PRELOAD=libphase.so work. A staged install leaves it to the package.
refresh_loader = $(if $(DESTDIR),,PATH="$$PATH:/sbin:/usr/sbin"; [ "$$(id -u)" != 0 ] || $(LDCONFIG))

.PHONY: can-install install uninstall deb

# Fails where installing needs sudo.
can-install:
	mkdir -p "$(DESTDIR)$(LIBDIR)" && test -w "$(DESTDIR)$(LIBDIR)"

# The variables' section comes from the options table, by way of the command's help.
$(BUILD)/libphase.7: man/libphase.7.in $(BUILD)/phase
	$(BUILD)/phase help variables | sed -E '1d; s/^  (PHASE_[A-Z_]+) +(.*)/.TP\n.B \1\n\2./; s/^ +(.*)/Values: \1./' | \
		sed -e '/^@VARIABLES@$$/{r /dev/stdin' -e 'd}' $< >$@

install: all $(BUILD)/libphase.7
	install -D -m 755 $(BUILD)/phase "$(DESTDIR)$(BINDIR)/phase"
	install -D -m 644 $(BUILD)/libphase.so "$(DESTDIR)$(LIBDIR)/libphase.so.$(VERSION)"
	ln -sf libphase.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libphase.so"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" $(HEADERS:%=include/%)
	$(call fill_in,packaging/libphase.pc.in,$(LIBDIR)/pkgconfig/libphase.pc)
	for file in $(CMAKE_FILES); do $(call fill_in,packaging/$$file.in,$(LIBDIR)/cmake/libphase/$$file) || exit; done
	$(call fill_in,man/phase.1,$(MANDIR)/man1/phase.1)
	$(call fill_in,man/phase_begin.3,$(MANDIR)/man3/phase_begin.3)
	for page in $(API_PAGES); do ln -sf phase_begin.3 "$(DESTDIR)$(MANDIR)/man3/$$page.3" || exit; done
	$(call fill_in,$(BUILD)/libphase.7,$(MANDIR)/man7/libphase.7)
	for doc in $(DOCS); do install -D -m 644 $$doc "$(DESTDIR)$(DOCDIR)/$$doc" || exit; done
	$(refresh_loader)
	@$(if $(DESTDIR),:,PATH="$$PATH:/sbin:/usr/sbin"; ldconfig -p | grep -qF '$(LIBDIR)/libphase.so' || \
		echo 'The loader does not search $(LIBDIR): use `phase run`, or LD_PRELOAD=$(LIBDIR)/libphase.so')
	@test -s $(BUILD)/cli/flame-graph.js || echo 'HTML reports will have no flame graph: scripts/install adds it'

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/phase" $(HEADERS:%="$(DESTDIR)$(INCLUDEDIR)/%") \
		$(patsubst %,"$(DESTDIR)$(LIBDIR)/%",libphase.so $(SONAME) libphase.so.$(VERSION) pkgconfig/libphase.pc) \
		$(patsubst %,"$(DESTDIR)$(MANDIR)/%",man1/phase.1 man3/phase_begin.3 $(API_PAGES:%=man3/%.3) man7/libphase.7)
	rm -f $(DOCS:%="$(DESTDIR)$(DOCDIR)/%")
	rmdir "$(DESTDIR)$(DOCDIR)/docs" "$(DESTDIR)$(DOCDIR)" 2>/dev/null || true
	rm -rf "$(DESTDIR)$(LIBDIR)/cmake/libphase"
	$(refresh_loader)

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/root PREFIX=/usr LIBDIR=/usr/lib/x86_64-linux-gnu
	packaging/make-deb $(BUILD)/deb/root $(VERSION) $(PAGE_PACKAGES) $(BUILD)
