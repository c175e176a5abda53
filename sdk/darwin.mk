# For Apple's systems only the SDK's two libraries are built: no preload library and no tools.
ifeq ($(WITH_DWARF),1)
$(error WITH_DWARF=1 needs elfutils, which is not built for Apple's systems)
endif
LIBRARIES := $(addprefix $(BUILD)/,librumprof.dylib librumprof.a librumprof-service.dylib \
	librumprof-service.a)
PRODUCTS := $(LIBRARIES)
CHECK_ALL := true

# They need no list of exports: all but the SDK's functions are compiled as hidden.
LINK_DYLIB = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-install_name,@rpath/$(@F) -Wl,-dead_strip

$(BUILD)/librumprof.dylib: $(HOST_OBJECTS) $(COMMON_OBJECTS)
	$(LINK_DYLIB) $^ -o $@

$(BUILD)/librumprof-service.dylib: $(SERVICE_OBJECTS) $(COMMON_OBJECTS) $(BUILD)/service-options
	$(LINK_DYLIB) $(filter %.o,$^) $(SERVICE_LIBS) -o $@
