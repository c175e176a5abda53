# Compiles and links as the Makefile does. Only the public headers and -pthread reach the app.

# Files have static names in common, and the app's tools are not for this code.
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
foreach(config DEBUG RELEASE RELWITHDEBINFO MINSIZEREL)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_${config} OFF)
endforeach()
set(CMAKE_C_CLANG_TIDY "")

# An app builds only the libraries that it links.
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(only_when_linked EXCLUDE_FROM_ALL)
else()
  set(only_when_linked "")
endif()

# The sampler's cost is measured at -O2, so a build with no type gets that too.
set(is_optimized "$<NOT:$<OR:$<CONFIG:Debug>,$<CONFIG:MinSizeRel>>>")
rumprof_find_sources(cold_sources .c ${COLD_SOURCES})
set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS "$<${is_optimized}:-Os>")
rumprof_find_sources(loader_sources .c ${LOADER_SOURCES})
set_property(SOURCE ${loader_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-stack-protector)

function(rumprof_add_objects name)
  rumprof_find_sources(sources "/*.c" ${ARGN})
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(${name} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF
    C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} BEFORE PRIVATE . sdk/include ${CPU_HEADERS_${OS}})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  # No sanitizer's runtime can be entered from the signal handler, nor from the loader.
  target_compile_options(${name} PRIVATE -pthread -ffunction-sections -fdata-sections
    -fno-sanitize=all "$<${is_optimized}:-O2>")
endfunction()

# Adds rumprof::ALIAS and rumprof::ALIAS_static. Further arguments are what they link.
function(rumprof_add_library alias file objects exports)
  string(REPLACE "-" "_" name ${file})
  set(all_objects $<TARGET_OBJECTS:${objects}> $<TARGET_OBJECTS:rumprof_common_objects>)
  add_library(${name} SHARED ${only_when_linked} ${all_objects})
  add_library(${name}_static STATIC ${only_when_linked} ${all_objects})
  foreach(suffix "" _static)
    add_library(rumprof::${alias}${suffix} ALIAS ${name}${suffix})
    set_target_properties(${name}${suffix} PROPERTIES OUTPUT_NAME ${file} LINKER_LANGUAGE C)
    target_include_directories(${name}${suffix} SYSTEM INTERFACE "${PROJECT_SOURCE_DIR}/sdk/include")
    target_link_libraries(${name}${suffix} PRIVATE ${ARGN} -pthread)
  endforeach()
  set_target_properties(${name} PROPERTIES SOVERSION 1)
  if(APPLE)
    target_link_options(${name} PRIVATE LINKER:-dead_strip)
  else()
    set(exports "${PROJECT_SOURCE_DIR}/${exports}")
    set_target_properties(${name} PROPERTIES LINK_DEPENDS "${exports}")
    target_link_options(${name} PRIVATE "LINKER:--version-script=${exports}"
      LINKER:--build-id,--eh-frame-hdr
      LINKER:--gc-sections,--as-needed,-z,now,-z,nodelete,-z,noseparate-code,-z,defs)
  endif()
endfunction()
