# Finds what librumprof-service needs with the options given, and adds its targets.
find_package(PkgConfig REQUIRED)
pkg_check_modules(RUMPROF_PACKAGES REQUIRED ${SERVICE_PACKAGES})
set(service_libraries ${RUMPROF_PACKAGES_LINK_LIBRARIES})
set(service_includes ${RUMPROF_PACKAGES_INCLUDE_DIRS})

macro(rumprof_require command variable wanted)
  if("${command}" STREQUAL "library")
    find_library(${variable} ${wanted})
  elseif("${command}" STREQUAL "header")
    find_path(${variable} ${wanted})
  else()
    find_program(${variable} ${wanted})
  endif()
  mark_as_advanced(${variable})
  if(NOT ${variable})
    message(FATAL_ERROR "rumprof::service needs the ${command} ${wanted}. On Debian, "
      "tools/setup.sh libraries installs it. Or name its place in ${variable}.")
  endif()
endmacro()

foreach(library ${SERVICE_PLAIN_LIBRARIES})
  rumprof_require(library RUMPROF_LIBRARY_${library} ${library})
  list(APPEND service_libraries "${RUMPROF_LIBRARY_${library}}")
endforeach()
rumprof_require(header RUMPROF_MBEDTLS_HEADERS mbedtls/md.h)
rumprof_require(program RUMPROF_PROTOC protoc)
rumprof_require(program RUMPROF_PROTOC_GEN_C protoc-gen-c)

set(generated "${PROJECT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${generated}/proto/profile.pb-c.c" "${generated}/proto/profile.pb-c.h"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${generated}"
  COMMAND "${RUMPROF_PROTOC}" "--plugin=protoc-gen-c=${RUMPROF_PROTOC_GEN_C}" "--c_out=${generated}"
    proto/profile.proto
  DEPENDS proto/profile.proto WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)

rumprof_add_objects(rumprof_service_objects ${SERVICE_FOLDERS})
target_sources(rumprof_service_objects PRIVATE "${generated}/proto/profile.pb-c.c")
target_include_directories(rumprof_service_objects BEFORE PRIVATE "${generated}")
target_include_directories(rumprof_service_objects SYSTEM PRIVATE ${service_includes}
  "${RUMPROF_MBEDTLS_HEADERS}")
rumprof_add_library(service rumprof-service rumprof_service_objects sdk/service/exports.map
  ${service_libraries} m ${CMAKE_DL_LIBS})
