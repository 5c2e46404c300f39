# make fuzz [FUZZ_TARGETS="csv state"] [FUZZ_SECONDS=300]
# Each target is a file of spec/fuzz/targets. Its corpus and findings go to $(BUILD)/fuzz.

FUZZ_TARGETS ?= $(basename $(notdir $(wildcard spec/fuzz/targets/*.lua)))
FUZZ_SECONDS ?= 300
# Tiny blocks put the ends of buffers inside short inputs.
FUZZ_FLAGS = -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -DRB_BLOCK_SIZE=17

fuzz: | $(call need,build) $(call need,fuzz) $(call need,test) $(FORMAT_MODULES:%=$(call need,%))
	$(MAKE) $(BUILD)/fuzz/fuzzer $(FORMAT_MODULES:%=%-module) BUILD=$(BUILD)/fuzz \
	  CC=clang CFLAGS="$(FUZZ_FLAGS)" PACKAGES=no
	@for target in $(FUZZ_TARGETS); do \
	  echo "Fuzzing $$target" && mkdir -p $(BUILD)/fuzz/corpus/$$target && \
	  LUA_PATH_5_4="lua/?.lua;lua/?/init.lua;./?.lua" LUA_CPATH_5_4="$(BUILD)/fuzz/lib/?.so" \
	  REBATCH_FUZZ_TARGET=spec.fuzz.targets.$$target \
	  $(BUILD)/fuzz/fuzzer -max_total_time=$(FUZZ_SECONDS) -max_len=600 -len_control=0 -timeout=30 \
	    -verbosity=0 -print_funcs=0 -print_final_stats=1 -dict=spec/fuzz/words.dict \
	    -artifact_prefix=$(BUILD)/fuzz/$$target- $(BUILD)/fuzz/corpus/$$target || exit 1; \
	done

$(BUILD)/fuzzer: spec/fuzz/host.c $(CORE_OBJECTS)
	$(CC) $(C_RULES) $(CFLAGS) $^ -o $@ -l$(LUA) -lsqlite3 -lz -lyajl -lnettle -lm

.PHONY: fuzz
