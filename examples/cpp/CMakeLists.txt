cmake_minimum_required(VERSION 3.16)
project(notes CXX)

set(REPOSITORY "" CACHE STRING "The git URL or the path of rumprof")
set(REVISION main CACHE STRING "Its branch, tag or commit. A real app pins a commit.")

# The light service: this app has its own uploader, and its backend names the frames.
set(RUMPROF_WITH_SERVICE ON)
set(RUMPROF_WITH_CURL OFF)
set(RUMPROF_WITH_DWARF OFF)
include(FetchContent)
FetchContent_Declare(rumprof GIT_REPOSITORY "${REPOSITORY}" GIT_TAG "${REVISION}")
FetchContent_MakeAvailable(rumprof)

add_executable(notes notes.cpp)
target_compile_features(notes PRIVATE cxx_std_17)
target_link_libraries(notes PRIVATE rumprof::rumprof_static rumprof::service_static)
# Frames are named later, from the file that has this build id.
target_compile_options(notes PRIVATE -g)
if(NOT APPLE)
  target_link_options(notes PRIVATE LINKER:--build-id,--gc-sections)
endif()
