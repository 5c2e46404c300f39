MODULES += mysql
mysql_SOURCES := csrc/binding/mysql.c $(wildcard csrc/db/mysql/*.c)
mysql_SHARES := csrc/db/sql_text.c
mysql_HEADERS := mariadb_version.h
MARIADB_INCDIR ?= $(shell mariadb_config --variable=pkgincludedir 2>/dev/null)
mysql_FLAGS := $(MARIADB_INCDIR:%=-isystem %)
mysql_LIBS := -lmariadb
mysql_PACKAGES := libmariadb
