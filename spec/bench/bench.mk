# make bench [ROUNDS=5] [ROWS=1000000] [ONLY="sqlite files postgres resume scale history partitions"]

bench: all | $(call need,bench) $(call need,postgres)
	ROUNDS="$(ROUNDS)" ROWS="$(ROWS)" spec/postgres/server with $(BUILD)/bin/lua spec/bench/run.lua \
	  "$(abspath $(BUILD))" $(ONLY)

.PHONY: bench
