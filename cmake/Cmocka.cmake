# Defines the target cudrv_cmocka where cmocka is found.

option(CUDRV_GET_CMOCKA "Download cmocka into the build folder if it is missing" OFF)

set(own_cmocka ${PROJECT_BINARY_DIR}/cmocka)
macro(find_cmocka)
    find_path(CMOCKA_INCLUDE_DIR cmocka.h PATHS ${own_cmocka}/usr/include)
    find_library(CMOCKA_LIBRARY cmocka PATHS ${own_cmocka}/usr/lib
                 PATH_SUFFIXES ${CMAKE_LIBRARY_ARCHITECTURE})
endmacro()

find_cmocka()
if(CUDRV_GET_CMOCKA AND NOT (CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY))
    execute_process(COMMAND ${CMAKE_COMMAND} -DFOLDER=${own_cmocka}
                            -P ${CMAKE_CURRENT_LIST_DIR}/GetCmocka.cmake)
    find_cmocka()
endif()

if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
    add_library(cudrv_cmocka INTERFACE)
    target_include_directories(cudrv_cmocka SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
    target_link_libraries(cudrv_cmocka INTERFACE ${CMOCKA_LIBRARY})
elseif(CUDRV_GET_CMOCKA)
    # Or every later configure of this folder would try, and fail, again.
    unset(CUDRV_GET_CMOCKA CACHE)
    message(FATAL_ERROR "The tests need cmocka, which could not be had")
else()
    message(STATUS "cmocka was not found, so the tests are left out; `make test` gets it")
endif()
