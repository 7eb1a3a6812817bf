# Defines the target cudrv_cmocka where cmocka is found.

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)

if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
    add_library(cudrv_cmocka INTERFACE)
    target_include_directories(cudrv_cmocka SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
    target_link_libraries(cudrv_cmocka INTERFACE ${CMOCKA_LIBRARY})
else()
    message(STATUS "cmocka was not found, so the tests are left out; `make test` gets it")
endif()
