# A real two-node Slurm and a real PostgreSQL, both on loopback. Slurm's daemons need root.
test-cluster: | $(call need,postgres) $(call need,cluster)
	$(MAKE) test-postgres SPECS="--pattern=_check $(or $(SPECS),spec/cluster)"

.PHONY: test-cluster
