MODULES += curl
curl_SOURCES := csrc/binding/curl.c $(wildcard csrc/http/*.c)
# The second header tells a libcurl that is new enough: 7.86.
curl_HEADERS := curl/curl.h curl/websockets.h
# It is never unloaded, for libcurl's TLS library leaves handlers behind.
curl_LIBS := -lcurl -lz -Wl,-z,nodelete
curl_PACKAGES := libcurl
