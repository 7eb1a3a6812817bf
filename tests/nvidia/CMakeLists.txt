if(NOT CUDRV_NVIDIA_TOOLS)
    cudrv_skip_test(nvidia "it needs CUDRV_NVIDIA_TOOLS, in a native build; see docs/building.md")
    return()
endif()

file(GLOB toolkit ${CUDRV_NVIDIA_TOOLS}/cuda13/targets/*-linux)
set(stub_driver ${toolkit}/lib/stubs/libcuda.so)
set(real_driver ${CUDRV_NVIDIA_TOOLS}/driver/cuda-compat/libcuda.so.1)
if(NOT EXISTS ${toolkit}/include/nvrtc.h OR NOT EXISTS ${stub_driver} OR NOT EXISTS ${real_driver})
    message(FATAL_ERROR "${CUDRV_NVIDIA_TOOLS} lacks NVIDIA's files; "
                        "`tests/nvidia/get_tools.sh cuda13 driver` installs them")
endif()

set(header ${PROJECT_SOURCE_DIR}/include/cudrv.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX MATCHALL "CUDRV_ATTRIBUTE_[A-Z0-9_]+ =" attributes "${text}")
string(REGEX REPLACE "CUDRV_ATTRIBUTE_([A-Z0-9_]+) =;?" "X(\\1)\n" attributes "${attributes}")
file(GENERATE OUTPUT public_attributes.h CONTENT "${attributes}")

cudrv_add_test(nvidia SOURCES against_headers.c against_nvrtc.c test_libraries.c
               LIBRARIES cudrv_test_support cudrv_internal_headers
               DEFINITIONS "STUB_DRIVER=\"${stub_driver}\"" "REAL_DRIVER=\"${real_driver}\"")
target_include_directories(test_nvidia SYSTEM PRIVATE ${toolkit}/include ${CMAKE_CURRENT_BINARY_DIR})
