MODULES += postgres
postgres_SOURCES := csrc/binding/postgres.c $(wildcard csrc/db/postgres/*.c)
postgres_SHARES := csrc/db/sql_text.c
postgres_HEADERS := libpq-fe.h
LIBPQ_INCDIR ?= $(shell pg_config --includedir 2>/dev/null)
postgres_FLAGS := $(LIBPQ_INCDIR:%=-isystem %)
postgres_LIBS := -lpq
postgres_PACKAGES := libpq
