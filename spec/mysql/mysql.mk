# What `make test-servers` needs for MySQL. Some of its specs keep a repository, or a target, in PostgreSQL.

SERVER_TAGS += mysql
SERVER_PACKAGES += mysql postgres
WITH_SERVERS += spec/mysql/server with spec/postgres/server with
