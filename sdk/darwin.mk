# For Apple's systems only librumprof is built: no preload library, no service and no tools.
CHECK_REQUIREMENTS := true
GENERATED :=
LIBRARIES := $(BUILD)/librumprof.dylib $(BUILD)/librumprof.a
PRODUCTS := $(LIBRARIES)

# It needs no list of exports: all but the SDK's functions are compiled as hidden.
$(BUILD)/librumprof.dylib: $(HOST_OBJECTS) $(COMMON_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-install_name,@rpath/$(@F) -Wl,-dead_strip $^ -o $@
