# Defines skprof::shared and skprof::static, and skprof_STANDIN_DIR, the folder of the simulated
# CANN libraries for trying an integration without an NPU. The wheel has only skprof::shared.
get_filename_component(_skprof_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(skprof_STANDIN_DIR "${_skprof_prefix}/lib/skprof/standin")

if(NOT TARGET skprof::shared)
    add_library(skprof::shared SHARED IMPORTED)
    set_target_properties(skprof::shared PROPERTIES
        IMPORTED_LOCATION "${_skprof_prefix}/lib/libskprof.so.0"
        IMPORTED_SONAME libskprof.so.0
        INTERFACE_INCLUDE_DIRECTORIES "${_skprof_prefix}/include")

endif()
if(NOT TARGET skprof::static AND EXISTS "${_skprof_prefix}/lib/libskprof.a")
    add_library(skprof::static STATIC IMPORTED)
    set_target_properties(skprof::static PROPERTIES
        IMPORTED_LOCATION "${_skprof_prefix}/lib/libskprof.a"
        INTERFACE_INCLUDE_DIRECTORIES "${_skprof_prefix}/include"
        INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()
unset(_skprof_prefix)
