# A toy graph compiler that links skprof, on the stand-in CANN libraries of the skprof package:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/skprof && cmake --build build
#     ASCEND_PROF_SK_ON=64 build/compiler_shared
cmake_minimum_required(VERSION 3.16)
project(graph_compiler CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(skprof 0.1 REQUIRED)

# A real compiler links CANN's libraries here.
find_library(ACL acl_rt PATHS "${skprof_STANDIN_DIR}" NO_DEFAULT_PATH REQUIRED)
find_library(MSPROF profapi PATHS "${skprof_STANDIN_DIR}" NO_DEFAULT_PATH REQUIRED)

foreach(linkage shared static)
    add_executable(compiler_${linkage} main.cpp)
    target_compile_options(compiler_${linkage} PRIVATE -Wall -Wextra -Werror)
    target_include_directories(compiler_${linkage} PRIVATE "${skprof_STANDIN_DIR}")
    target_link_libraries(compiler_${linkage} PRIVATE skprof::${linkage} ${ACL} ${MSPROF})
endforeach()
