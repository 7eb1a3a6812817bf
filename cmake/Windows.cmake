# What programs and DLLs need on Windows.

if(top_level)
    # A program finds a DLL beside itself.
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

if(MINGW)
    # Otherwise libgcc's DLL, and winpthreads', would have to go along.
    add_link_options(-static)
endif()

# gcc cannot align a Windows stack beyond 16 bytes, yet spills AVX registers as if it had.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    set(avx_spill_options -Wa,-muse-unaligned-vector-move)
endif()

# Makes a program's arguments, file names and environment UTF-8, as they are elsewhere.
add_library(cudrv_utf8_program INTERFACE)
if(MSVC)
    target_sources(cudrv_utf8_program INTERFACE ${CMAKE_CURRENT_LIST_DIR}/windows/utf8.manifest)
else()
    add_library(cudrv_utf8_manifest OBJECT EXCLUDE_FROM_ALL
                ${CMAKE_CURRENT_LIST_DIR}/windows/utf8.rc)
    target_include_directories(cudrv_utf8_manifest PRIVATE ${CMAKE_CURRENT_LIST_DIR}/windows)
    target_sources(cudrv_utf8_program INTERFACE $<TARGET_OBJECTS:cudrv_utf8_manifest>)
endif()

# The DLL exports what the header declares.
set(def_file ${PROJECT_BINARY_DIR}/cudrv.def)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/cudrv.h)
file(READ include/cudrv.h header_text)
string(REGEX MATCHALL "\nCUDRV_API[^(]*" exports "${header_text}")
list(TRANSFORM exports REPLACE ".*[ *\n]" "    ")
list(JOIN exports "\n" exports)
file(GENERATE OUTPUT ${def_file} CONTENT "LIBRARY cudrv.dll\nEXPORTS\n${exports}\n")
