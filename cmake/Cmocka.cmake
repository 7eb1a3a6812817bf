# Defines the target cudrv_cmocka, from an installed cmocka or else from its source.

option(CUDRV_GET_CMOCKA "Download cmocka's source if cmocka is missing" OFF)
set(CUDRV_CMOCKA_SOURCE ${PROJECT_BINARY_DIR}/cmocka CACHE PATH "The folder of cmocka's source")

if(NOT CMAKE_CROSSCOMPILING)
    find_path(CMOCKA_INCLUDE_DIR cmocka.h)
    find_library(CMOCKA_LIBRARY cmocka)
endif()
if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
    add_library(cudrv_cmocka INTERFACE)
    target_include_directories(cudrv_cmocka SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
    target_link_libraries(cudrv_cmocka INTERFACE ${CMOCKA_LIBRARY})
    return()
endif()

set(cmocka_c ${CUDRV_CMOCKA_SOURCE}/src/cmocka.c)
if(CUDRV_GET_CMOCKA AND NOT EXISTS ${cmocka_c})
    execute_process(COMMAND ${CMAKE_COMMAND} -DFOLDER=${CUDRV_CMOCKA_SOURCE}
                            -P ${CMAKE_CURRENT_LIST_DIR}/GetCmocka.cmake)
endif()

if(EXISTS ${cmocka_c})
    # It is one file, and its own configure step would take longer than compiling it.
    add_library(cudrv_cmocka STATIC ${cmocka_c})
    target_include_directories(cudrv_cmocka SYSTEM PUBLIC ${CUDRV_CMOCKA_SOURCE}/include)
    target_compile_options(cudrv_cmocka PRIVATE -w)
    target_compile_definitions(cudrv_cmocka PRIVATE
        HAVE_INTTYPES_H HAVE_SIGNAL_H HAVE_STRINGS_H HAVE_SNPRINTF HAVE_VSNPRINTF
        HAVE_GCC_THREAD_LOCAL_STORAGE "$<$<BOOL:${UNIX}>:HAVE_SIGLONGJMP;HAVE_STRSIGNAL>")
elseif(CUDRV_GET_CMOCKA)
    # Or every later configure of this folder would try, and fail, again.
    unset(CUDRV_GET_CMOCKA CACHE)
    message(FATAL_ERROR "The tests need cmocka, which could not be had")
else()
    message(STATUS "cmocka was not found, so the tests are left out; `make test` gets it")
endif()
