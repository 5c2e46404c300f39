spec-libraries: $(BUILD)/lib/faults.so $(BUILD)/lib/fork.so

# These are built plain even beside sanitized code, for system tools load the first one too.
$(BUILD)/lib/%.so: spec/crash/%.c | $(call need,build)
	@mkdir -p $(@D)
	$(CC) $(C_RULES) -Werror -O2 -shared $< -o $@

# make test-crash [EVERY=1]
test-crash:
	REBATCH_SWEEP_ALL=1 REBATCH_SWEEP_EVERY=$(or $(EVERY),1) $(MAKE) test SPECS="spec/crash/sweep_spec.lua $(SPECS)"

# make soak [KILLS=10000] [SEED=n]
soak: | $(call need,build) $(call need,test) $(call need_for,archive xlsx xml)
	$(MAKE) $(JOBS) all spec-libraries
	REBATCH_BUILD="$(abspath $(BUILD))" $(BUILD)/bin/lua spec/crash/soak.lua $(or $(KILLS),10000) $(SEED)

.PHONY: spec-libraries test-crash soak
