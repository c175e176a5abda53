# The libraries alone, for an app's add_subdirectory or FetchContent. The Makefile builds the rest.
# docs/reference/install.md describes the targets and options.
cmake_minimum_required(VERSION 3.16...3.25)
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_CURRENT_BINARY_DIR)
  message(FATAL_ERROR "This would overwrite rumprof's Makefile. Give cmake another folder with -B.")
endif()
project(rumprof LANGUAGES C)

option(RUMPROF_WITH_SERVICE "Add rumprof::service, which needs other libraries" OFF)
option(RUMPROF_WITH_CURL "Let the service upload and fetch flags, with libcurl" ON)
if(APPLE)
  set(has_elfutils OFF)
else()
  set(has_elfutils ON)
endif()
option(RUMPROF_WITH_DWARF "Let the service name frames, with libelf, libdw and libiberty" ${has_elfutils})

include(sdk/cmake/folders.cmake)
include(sdk/cmake/targets.cmake)

rumprof_add_objects(rumprof_common_objects ${COMMON_FOLDERS})
rumprof_add_objects(rumprof_host_objects ${HOST_FOLDERS})
rumprof_add_library(rumprof rumprof rumprof_host_objects sdk/host/exports.map)

if(RUMPROF_WITH_SERVICE)
  include(sdk/cmake/service.cmake)
endif()
