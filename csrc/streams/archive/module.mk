MODULES += archive
archive_SOURCES := csrc/binding/archive.c $(wildcard csrc/streams/archive/*.c)
archive_HEADERS := archive.h stdio.h bzlib.h lzma.h zstd.h
archive_LIBS := -larchive -lbz2 -llzma -lzstd -lz -Wl,-z,nodelete
