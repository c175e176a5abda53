# The folders that make up each library. The Makefile and CMakeLists.txt both read this file, so it
# holds only NAME := WORDS and NAME += WORDS, in which $(NAME) and * are the only syntax.
COMMON_FOLDERS := base base/$(OS) spool spool/format flags sdk/settings
HOST_FOLDERS := sampler sampler/unwind sampler/unwind/$(ARCH) sampler/$(KERNEL) sampler/$(ARCH)
HOST_FOLDERS += sdk/host sdk/host/$(OS)

# These do no work for each thread or frame of a sample, so they are optimized for size.
COLD_SOURCES := base/file base/sized flags/* spool/* sdk/settings/* sdk/host/* sdk/host/$(OS)/*
COLD_SOURCES += sampler/annotations sampler/command_queue sampler/consent_sync sampler/late_events
COLD_SOURCES += sampler/loop sampler/sampler sampler/window_output sampler/linux/early_time
COLD_SOURCES += sampler/linux/elf_* sampler/linux/kept_* sampler/linux/link_map sampler/linux/mapped_file
COLD_SOURCES += sampler/linux/mounts sampler/linux/own_files sampler/linux/saved_names
