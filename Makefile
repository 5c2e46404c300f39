# docs/contributing/development.md describes the targets.

BUILD ?= build
LUA ?= lua5.4
LUA_INCDIR ?= /usr/include/lua5.4
CFLAGS ?= -O2 -g
LIBFLAG ?= -shared
C_RULES = -std=c11 -D_GNU_SOURCE -Icsrc -isystem $(LUA_INCDIR) -fPIC -fno-plt -fvisibility=hidden -pthread \
	-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes

VERSION := 1.1.0

VERBOSE := $(filter 1,$(V))
ifndef VERBOSE
.SILENT:
MAKEFLAGS += --no-print-directory
endif

# For a make within this one: all cores, unless the user has chosen.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# A part that needs a further library is a module of its own. Its module.mk adds NAME to MODULES, and
# sets NAME_SOURCES, _HEADERS and _LIBS, and if need be _FLAGS, _SHARES (sources that are not its
# own) and _PACKAGES (its group in .ci/packages, if that has another name).
include $(wildcard csrc/*/module.mk csrc/*/*/module.mk)
# Those that the fuzzers and the benchmarks read files with.
FORMAT_MODULES := archive xlsx xml

objects = $(1:csrc/%.c=$(BUILD)/obj/%.o)
has_headers = $(shell $(CC) $(CPPFLAGS) $($(1)_FLAGS) $($(1)_HEADERS:%=-include %) -E -xc /dev/null \
  >/dev/null 2>&1 && echo yes)
BUILDABLE := $(foreach name,$(MODULES),$(if $(call has_headers,$(name)),$(name)))
ALL_SOURCES := $(wildcard csrc/*/*.c csrc/*/*/*.c)
CORE_SOURCES := $(filter-out $(foreach name,$(MODULES),$($(name)_SOURCES)),$(ALL_SOURCES))
CORE_OBJECTS := $(call objects,$(CORE_SOURCES))

all: module $(BUILDABLE:%=%-module) $(BUILD)/bin/lua $(BUILD)/bin/rebatch

# System packages. $(call need,GROUP) is a prerequisite; PACKAGES=no leaves them to the user.

PACKAGES ?= yes
need = $(if $(filter yes,$(PACKAGES)),$(BUILD)/packages/$(1))
need_for = $(foreach name,$(1),$(call need,$(or $($(name)_PACKAGES),$(name))))

# $(call from_conda,FOLDER,PACKAGE) is the recipe for a program that Debian lacks.
define from_conda
	@command -v micromamba >/dev/null || { echo "Put $(@F) on PATH, or install micromamba so" \
	  "that it can be taken from conda-forge." >&2; exit 1; }
	micromamba create -y -q -p "$(abspath $(BUILD))/$(1)" -c conda-forge $(2)
endef

.PRECIOUS: $(BUILD)/packages/%
$(BUILD)/packages/%: .ci/packages
	@CC="$(CC)" LUA="$(LUA)" LUA_INCDIR="$(LUA_INCDIR)" .ci/packages $*
	@mkdir -p $(@D) && touch $@

# The module, and commands that use it from the checkout

module: $(BUILD)/lib/rebatch/core.so

announce = $(or $(announced),$(eval announced := true)$(info Compiling into $(BUILD); V=1 shows the commands))

$(BUILD)/obj/%.o: csrc/%.c | $(call need,build)
	@mkdir -p $(@D)$(if $(announce),)
	$(CC) $(C_RULES) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# It is never unloaded, for a callback may close Lua while the module's allocator is in place.
$(BUILD)/lib/rebatch/core.so: $(CORE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(LIBFLAG) -Wl,-z,nodelete -pthread $(CFLAGS) $(LDFLAGS) $^ -o $@ -lsqlite3 -lz -lyajl -lnettle -lm

# The core exports nothing, so a module takes its own copy of what it needs from this archive.
$(BUILD)/obj/shared.a: $(call objects,$(filter csrc/base/% csrc/rows/% csrc/streams/% csrc/formats/%,$(CORE_SOURCES)))
	rm -f $@ && $(AR) rcs $@ $^

define optional_module
.PHONY: $(1)-module install-$(1)-files
$(1)-module: $(BUILD)/lib/rebatch/$(1).so

$(call objects,$($(1)_SOURCES)) $($(1)_SOURCES:csrc/%.c=$(BUILD)/lint/%.ok): C_RULES += $($(1)_FLAGS)

$(BUILD)/lib/rebatch/$(1).so: $(call objects,$($(1)_SOURCES) $($(1)_SHARES)) $(BUILD)/obj/shared.a
	@mkdir -p $$(@D)
	$$(CC) $$(LIBFLAG) -pthread $$(CFLAGS) $$(LDFLAGS) $$^ -o $$@ $($(1)_LIBS) -lm

install-$(1)-files:
	mkdir -p "$$(LIBDIR)/rebatch"
	cp $(BUILD)/lib/rebatch/$(1).so "$$(LIBDIR)/rebatch/"
endef
$(foreach name,$(MODULES),$(eval $(call optional_module,$(name))))

INTERPRETER = $(LUA)

$(BUILD)/bin/lua: Makefile
	@mkdir -p $(@D)
	@printf '%s\n' '#!/bin/sh' \
	  'export LUA_PATH_5_4="$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;$${LUA_PATH_5_4:-$${LUA_PATH:-;}}"' \
	  'export LUA_CPATH_5_4="$(abspath $(BUILD))/lib/?.so;$${LUA_CPATH_5_4:-$${LUA_CPATH:-;}}"' \
	  'exec "$(INTERPRETER)" "$$@"' > $@
	@chmod +x $@

$(BUILD)/bin/rebatch: Makefile
	@mkdir -p $(@D)
	@printf '%s\n' '#!/bin/sh' 'exec "$(abspath $(BUILD))/bin/lua" "$(CURDIR)/lua/bin/rebatch" "$$@"' > $@
	@chmod +x $@

demo: | $(call need,build) $(call need,demo)
	$(MAKE) $(JOBS) all
	@examples/import-products/demo "$(abspath $(BUILD))/bin" $(BUILD)/demo

clean:
	rm -rf $(BUILD)

# Specs

# A second make sees the headers that have only just been installed, and so builds their modules.
test: | $(call need,build) $(call need,test) $(call need_for,curl $(FORMAT_MODULES))
	$(MAKE) $(JOBS) all spec-libraries
	REBATCH_BUILD="$(abspath $(BUILD))" V=$(VERBOSE) $(BUILD)/bin/lua spec/support/run.lua $(SPECS)

test-postgres: | $(call need,postgres)
	spec/postgres/server with $(MAKE) test

test-libreoffice: | $(call need,libreoffice)
	REBATCH_LIBREOFFICE=1 $(MAKE) test SPECS=spec/files/xlsx_writer_spec.lua

test-sanitized:
	$(MAKE) $(JOBS) sanitized-specs BUILD=$(BUILD)/asan SANITIZE=address,undefined RUNTIME=asan

test-threads:
	$(MAKE) $(JOBS) sanitized-specs BUILD=$(BUILD)/tsan SANITIZE=thread RUNTIME=tsan SPECS="--tags=overlap $(SPECS)"

ifdef SANITIZE
override CFLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=$(SANITIZE) -fno-sanitize-recover=all
override LDFLAGS += -Wl,-z,nodelete
INTERPRETER = $(abspath $(BUILD))/bin/lua-$(RUNTIME)
REPORTS = $(abspath $(BUILD))/reports
REPORTING = exitcode=99:log_path='$(REPORTS)/report'
# Up to GCC 13, the leak check now and then misreads a module's thread-local block, and crashes.
ASAN_QUIRKS = verify_asan_link_order=0:intercept_tls_get_addr=0

# The runtime must load first. A copy of the interpreter that names it keeps it out of the system
# tools that specs start, which LD_PRELOAD would reach.
$(BUILD)/bin/lua-$(RUNTIME): | $(call need,sanitize)
	@mkdir -p $(@D)
	patchelf --add-needed "$$($(CC) -print-file-name=lib$(RUNTIME).so)" --output $@ "$$(command -v $(LUA))"

# Reports go to files, so that one from a process that was expected to fail is still seen.
sanitized-specs: $(BUILD)/bin/lua-$(RUNTIME) all
	@rm -rf "$(REPORTS)" && mkdir "$(REPORTS)"
	@REBATCH_SANITIZED=1 ASAN_OPTIONS="$(REPORTING):$(ASAN_QUIRKS)" TSAN_OPTIONS="$(REPORTING)" \
	  UBSAN_OPTIONS="$(REPORTING):print_stacktrace=1" $(MAKE) test; status=$$?; \
	  if grep -rh '' "$(REPORTS)"; then exit 1; fi; exit $$status
endif

# Static checks

LUALS ?= $(or $(shell command -v lua-language-server),$(BUILD)/luals/bin/lua-language-server)

lint: lint-c lint-lua lint-types

LINTED_SOURCES := $(CORE_SOURCES) $(foreach name,$(BUILDABLE),$($(name)_SOURCES))

lint-c: $(LINTED_SOURCES:csrc/%.c=$(BUILD)/lint/%.ok) | $(call need,lint)
	find csrc spec -name '*.[ch]' -exec clang-format --dry-run --Werror {} +

$(BUILD)/lint/%.ok: csrc/%.c $(BUILD)/obj/%.o .clang-tidy | $(call need,lint)
	@mkdir -p $(@D)
	$(CC) $(C_RULES) $(CPPFLAGS) -O2 -Werror -S $< -o /dev/null
	clang-tidy --quiet $< -- $(C_RULES) $(CPPFLAGS) -fno-caret-diagnostics
	@touch $@

lint-lua: | $(call need,lint)
	luacheck --quiet . lua/bin/rebatch

lint-types: | $(filter $(BUILD)/%,$(LUALS))
	$(LUALS) --check lua --checklevel=Warning --configpath="$(CURDIR)/.luarc.json" \
	  --logpath="$(abspath $(BUILD))/lint/types" --metapath="$(abspath $(BUILD))/lint/meta"

$(BUILD)/luals/bin/lua-language-server:
	$(call from_conda,luals,lua-language-server)

.PHONY: test-postgres test-libreoffice
.PHONY: all module demo clean test test-sanitized test-threads sanitized-specs
.PHONY: lint lint-c lint-lua lint-types
.DELETE_ON_ERROR:
-include $(ALL_SOURCES:csrc/%.c=$(BUILD)/obj/%.d)
include rockspec/packages.mk $(wildcard spec/*/*.mk)
