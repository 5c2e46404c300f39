# What `make test-servers` needs for files on S3 and SFTP. Debian's openssh-server would start a public daemon.

MINIO ?= $(or $(shell command -v minio),$(BUILD)/minio/bin/minio)
SSHD ?= $(BUILD)/openssh/bin/sshd

SERVER_TAGS += remote
SERVER_PACKAGES += remote
WITH_SERVERS += env MINIO="$(abspath $(MINIO))" SSHD="$(abspath $(SSHD))" spec/remote/server with

test-servers: $(filter $(BUILD)/%,$(MINIO) $(SSHD))

$(BUILD)/minio/bin/minio:
	$(call from_conda,minio,minio-server)

$(BUILD)/openssh/bin/sshd:
	$(call from_conda,openssh,'openssh>=9.8')
