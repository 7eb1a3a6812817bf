# cudrv_add_stand_in(TARGET [WITHOUT symbol...])
#
# Builds a stand-in driver in a folder of its own, since each has the real driver's file name.
function(cudrv_add_stand_in target)
    cmake_parse_arguments(PARSE_ARGV 1 stand_in "" "" WITHOUT)
    set(folder ${PROJECT_SOURCE_DIR}/src/cpu/device/stand_in)
    add_library(${target} MODULE ${folder}/exports.c ${folder}/images.c ${folder}/settings.c)
    target_link_libraries(${target} PRIVATE cudrv_internal)
    foreach(symbol IN LISTS stand_in_WITHOUT)
        target_compile_definitions(${target} PRIVATE ${symbol}=without_${symbol})
    endforeach()

    string(REGEX REPLACE "^cudrv_" "" output ${target})
    set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${output})
    if(WIN32)
        set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME nvcuda)
    else()
        set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
        # Its threads outlive any dlclose.
        target_link_options(${target} PRIVATE LINKER:-soname,libcuda.so.1 LINKER:-z,nodelete
                            LINKER:--exclude-libs,ALL)
    endif()
endfunction()

cudrv_add_stand_in(cudrv_stand_in)
