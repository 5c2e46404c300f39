MODULES += xlsx
xlsx_SOURCES := csrc/binding/xlsx.c $(filter-out %/encode.c,$(wildcard csrc/formats/xlsx/*.c))
xlsx_SHARES := csrc/formats/xml/metered.c csrc/streams/archive/zip_file.c
xlsx_HEADERS := archive.h expat.h xlsxwriter.h
xlsx_LIBS := -larchive -lexpat -lxlsxwriter -lyajl -lz -Wl,-z,nodelete
