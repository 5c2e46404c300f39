MODULES += xml
xml_SOURCES := csrc/binding/xml.c $(filter-out %/encode.c,$(wildcard csrc/formats/xml/*.c))
xml_HEADERS := expat.h
xml_LIBS := -lexpat -lyajl -lz -Wl,-z,nodelete
