# The folders that make up each library. The Makefile and CMakeLists.txt both read this file, so it
# holds only NAME := WORDS and NAME += WORDS, in which $(NAME) and * are the only syntax.
COMMON_FOLDERS := base base/$(OS) spool spool/format flags sdk/settings
# Apple's builds, Package.swift among them, compile the same files for every CPU.
CPU_FOLDERS_linux := sampler/unwind sampler/unwind/$(ARCH) sampler/$(ARCH)
CPU_FOLDERS_darwin := sampler/x86_64
CPU_HEADERS_linux := sampler/$(ARCH)
CPU_HEADERS_darwin := sampler/mach/either_cpu
HOST_FOLDERS := sampler $(CPU_FOLDERS_$(OS)) sampler/$(KERNEL) sdk/host sdk/host/$(OS)
HOST_FOLDERS += sampler/$(KERNEL)/$(LIBC)
SERVICE_FOLDERS := base/encoding proto exporter transport transport/datadog transport/protocols
SERVICE_FOLDERS += service service/remote sdk/service

# What each value of WITH_CURL and WITH_DWARF adds to the service. Packages are pkg-config's names,
# and plain libraries are those that it may not know.
CURL_FOLDERS_1 := transport/online service/remote/online
CURL_FOLDERS_0 := transport/offline service/remote/offline
CURL_PACKAGES_1 := libcurl
CURL_PACKAGES_0 :=
DWARF_FOLDERS_1 := exporter/symbolizer exporter/symbolizer/dwarf
DWARF_FOLDERS_0 := exporter/addresses
DWARF_PACKAGES_1 := libzstd liblzma libdw libelf
DWARF_PACKAGES_0 :=
DWARF_PLAIN_LIBRARIES_1 := iberty
DWARF_PLAIN_LIBRARIES_0 :=
SERVICE_FOLDERS += $(CURL_FOLDERS_$(WITH_CURL)) $(DWARF_FOLDERS_$(WITH_DWARF))
SERVICE_PACKAGES := libprotobuf-c zlib jansson $(CURL_PACKAGES_$(WITH_CURL)) $(DWARF_PACKAGES_$(WITH_DWARF))
SERVICE_PLAIN_LIBRARIES := mbedcrypto $(DWARF_PLAIN_LIBRARIES_$(WITH_DWARF))

# The loader calls into these before any runtime is ready.
LOADER_SOURCES := sampler/linux/early_time sampler/linux/glibc/load_hook

# These do no work for each thread or frame of a sample, so they are optimized for size.
COLD_SOURCES := base/file base/sized flags/* spool/* sdk/settings/* sdk/host/* sdk/host/$(OS)/*
COLD_SOURCES += sampler/annotations sampler/command_queue sampler/consent_sync sampler/late_events
COLD_SOURCES += sampler/loop sampler/sampler sampler/window_output sampler/linux/early_time
COLD_SOURCES += sampler/linux/elf_* sampler/linux/kept_* sampler/linux/link_map sampler/linux/mapped_file
COLD_SOURCES += sampler/linux/mounts sampler/linux/own_files sampler/linux/saved_names
COLD_SOURCES += sampler/linux/os sampler/linux/$(LIBC)/* sampler/linux/headroom sampler/linux/descriptors
