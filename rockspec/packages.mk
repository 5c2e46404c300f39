# Rocks and Debian packages. docs/how-to/install.md describes them.

TREE_OPTION = $(if $(TREE),--tree "$(TREE)",$(if $(filter 0,$(shell id -u)),,--local))
# Without --lua-dir, LuaRocks would take a build/bin/lua on PATH for the interpreter.
LUAROCKS = LUAROCKS_CONFIG="$(CURDIR)/rockspec/system-argparse.lua" luarocks --lua-version 5.4 \
  --lua-dir "$(abspath $(dir $(shell command -v $(LUA)))..)"
ARCHIVE = $(BUILD)/rebatch-$(VERSION).tar.gz

install: | $(call need,build) $(call need,rock)
	$(LUAROCKS) $(TREE_OPTION) make $(LUAROCKS_FLAGS)

$(foreach name,$(MODULES),$(eval install-$(name): | $(call need_for,$(name))))
$(MODULES:%=install-%): install-%: install
	$(LUAROCKS) $(TREE_OPTION) make rockspec/modules/rebatch-$*-$(VERSION)-1.rockspec $(LUAROCKS_FLAGS)

$(ARCHIVE):
	mkdir -p $(BUILD)
	tar -czf $@ --transform 's,^,rebatch-$(VERSION)/,' csrc lua rockspec docs examples Makefile LICENSE README.md

# A source rock is a ZIP of rockspec and sources. `luarocks pack` would want them at an absolute URL.
rock: $(ARCHIVE) | $(call need,rock)
	for rockspec in rockspec/*.rockspec rockspec/modules/*.rockspec; do \
	  rock=$(BUILD)/$$(basename $$rockspec .rockspec).src.rock; \
	  zip -qj -FS $$rock $$rockspec $(ARCHIVE) && echo $$rock || exit; \
	done

# Debian's tools build in the source's own folder, and leave the packages beside it.
deb: $(ARCHIVE) | $(call need,build) $(call need,deb) $(call need_for,$(MODULES))
	rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb && tar -xzf $(ARCHIVE) -C $(BUILD)/deb
	echo "Building the packages; the log is $(BUILD)/deb/log"
	cd $(BUILD)/deb/rebatch-$(VERSION) && cp -R rockspec/debian . && \
	  env -u MAKEFLAGS -u MAKELEVEL DEB_BUILD_OPTIONS="noautodbgsym $$DEB_BUILD_OPTIONS" \
	    dpkg-buildpackage --build=binary --no-sign $(if $(VERBOSE),,>../log 2>&1 || { tail -n 30 ../log; exit 1; })
	ls $(BUILD)/deb/*.deb

test-deb: deb | $(call need,deb-test)
	lintian --fail-on error $(BUILD)/deb/*.changes
	spec/debian/install $(BUILD)/deb

# LuaRocks and debian/rules call this, with their own folders.
install-files:
	mkdir -p "$(LIBDIR)/rebatch" "$(LUADIR)" "$(BINDIR)"
	cp $(BUILD)/lib/rebatch/core.so "$(LIBDIR)/rebatch/"
	cp -R lua/rebatch "$(LUADIR)/"
	cp lua/bin/rebatch "$(BINDIR)/"

# LuaRocks builds for its own default Lua unless told otherwise, and on Debian that is 5.1.
right-lua:
	grep -qs 'LUA_VERSION_NUM[[:space:]]*504' "$(LUA_INCDIR)/lua.h" || { \
	  echo "rebatch needs Lua 5.4, but LuaRocks chose the Lua in $(LUA_INCDIR)." >&2; \
	  echo "Add --lua-version 5.4, as in: luarocks --lua-version 5.4 make" >&2; exit 1; }

rock-module: right-lua
	$(MAKE) $(JOBS) module

.PHONY: install $(MODULES:%=install-%) $(ARCHIVE) rock deb test-deb install-files right-lua rock-module
