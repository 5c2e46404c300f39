# make test-servers runs the specs that need some other server than PostgreSQL. Each kind of server has a .mk
# file that adds to SERVER_TAGS, to SERVER_PACKAGES (groups of .ci/packages) and to WITH_SERVERS.

comma := ,

test-servers:
	@$(MAKE) -s all $(foreach group,$(SERVER_PACKAGES),$(call need,$(group)))
	$(WITH_SERVERS) $(MAKE) test \
	  SPECS="--tags=$(subst $() ,$(comma),$(strip $(SERVER_TAGS))) $(SPECS)"

.PHONY: test-servers
