BUILD ?= build
LUA ?= lua5.4
LUA_INCDIR ?= /usr/include/lua5.4
CFLAGS ?= -O2 -g
C_RULES = -std=c11 -D_GNU_SOURCE -Icsrc -isystem $(LUA_INCDIR) -fPIC -fvisibility=hidden -pthread \
	-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes

CORE_SOURCES := $(filter-out %postgres.c csrc/db/postgres/%,$(wildcard csrc/*/*.c csrc/*/*/*.c))
CORE_OBJECTS := $(CORE_SOURCES:csrc/%.c=$(BUILD)/obj/%.o)

all: $(BUILD)/lib/rebatch/core.so $(BUILD)/bin/lua $(BUILD)/bin/rebatch

$(BUILD)/obj/%.o: csrc/%.c
	@mkdir -p $(@D)
	$(CC) $(C_RULES) $(CFLAGS) -MMD -c $< -o $@

$(BUILD)/lib/rebatch/core.so: $(CORE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -shared -pthread $(CFLAGS) $^ -o $@ -lsqlite3 -lz -ljansson -lm

$(BUILD)/bin/lua: Makefile
	@mkdir -p $(@D)
	@printf '%s\n' '#!/bin/sh' \
	  'export LUA_PATH_5_4="$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;$${LUA_PATH_5_4:-$${LUA_PATH:-;}}"' \
	  'export LUA_CPATH_5_4="$(abspath $(BUILD))/lib/?.so;$${LUA_CPATH_5_4:-$${LUA_CPATH:-;}}"' \
	  'exec $(LUA) "$$@"' > $@
	@chmod +x $@

$(BUILD)/bin/rebatch: Makefile
	@mkdir -p $(@D)
	@printf '%s\n' '#!/bin/sh' 'exec "$(abspath $(BUILD))/bin/lua" "$(CURDIR)/lua/bin/rebatch" "$$@"' > $@
	@chmod +x $@

test: all
	REBATCH_BUILD=$(abspath $(BUILD)) $(BUILD)/bin/lua "$$(command -v busted)" $(SPECS)

.PHONY: all test
-include $(CORE_OBJECTS:.o=.d)
