# cudrv_embed_ptx(TARGET NAME FILE)
#
# Compiles FILE's bytes into TARGET, whose C and C++ sources can then include "NAME.h" for
#
#     extern const char *const NAME;   the bytes, followed by a NUL
#     extern const size_t NAME_size;   their number, without the NUL
#
# Call it in the folder that defines TARGET. FILE is relative to that folder, and may be the
# output of a custom command. A change to FILE rebuilds TARGET.
function(cudrv_embed_ptx target name file)
    if(NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$" OR ARGN)
        message(FATAL_ERROR "cudrv_embed_ptx takes a target, a C identifier and one file, "
                            "but was given: ${ARGV}")
    endif()
    get_filename_component(file "${file}" ABSOLUTE)
    get_property(writer GLOBAL PROPERTY cudrv_embedded_source_writer)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_embedded")
    if(CMAKE_C_COMPILER_LOADED)
        set(source "${folder}/${name}.c")
    else()
        set(source "${folder}/${name}.cpp")
    endif()

    file(GENERATE OUTPUT "${folder}/${name}.h" CONTENT "/* Written by cudrv_embed_ptx. */
#pragma once
#include <stddef.h>
#ifdef __cplusplus
extern \"C\" {
#endif
extern const char *const ${name};
extern const size_t ${name}_size;
#ifdef __cplusplus
}
#endif
")
    add_custom_command(OUTPUT "${source}"
        COMMAND "${CMAKE_COMMAND}" "-DNAME=${name}" "-DINPUT=${file}" "-DOUTPUT=${source}"
                -P "${writer}"
        DEPENDS "${file}" "${writer}"
        COMMENT "Embedding ${file}"
        VERBATIM)
    target_sources(${target} PRIVATE "${source}")
    target_include_directories(${target} PRIVATE "${folder}")
endfunction()

set_property(GLOBAL PROPERTY cudrv_embedded_source_writer
             "${CMAKE_CURRENT_LIST_DIR}/WriteEmbeddedSource.cmake")
