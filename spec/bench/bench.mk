# make bench [ROUNDS=5] [ROWS=1000000] [OTHER=another/build/bin/rebatch]
#   [ONLY="sqlite options files postgres loops resume scale history partitions inbox staging cursors service formats
#          load mysql"]

DUCKDB ?= $(or $(shell command -v duckdb),$(BUILD)/duckdb/bin/duckdb)

bench: all | $(call need,bench) $(call need,postgres) $(call need,mysql) $(call need,test) \
  $(FORMAT_MODULES:%=$(call need,%)) $(filter $(BUILD)/%,$(DUCKDB))
	@$(MAKE) -s all # with the modules whose headers have only just been installed
	ROUNDS="$(ROUNDS)" ROWS="$(ROWS)" OTHER="$(abspath $(OTHER))" DUCKDB="$(abspath $(DUCKDB))" \
	  spec/postgres/server with spec/mysql/server with \
	  $(BUILD)/bin/lua spec/bench/run.lua "$(abspath $(BUILD))" $(ONLY)

$(BUILD)/duckdb/bin/duckdb:
	$(call from_conda,duckdb,duckdb-cli)

.PHONY: bench
