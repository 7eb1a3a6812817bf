# Each script uses cudrv as another project would. Most build the library afresh, so they run
# only in `ctest -C packaging`, which is `make test-packaging`.
if(NOT CUDRV_CPU OR sanitized OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
    return()
endif()

foreach(script add_subdirectory embed fetch_content installed mingw size)
    add_test(NAME packaging.${script} CONFIGURATIONS packaging
             COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh)
    set_tests_properties(packaging.${script} PROPERTIES LABELS packaging SKIP_RETURN_CODE 77)
    set_property(TEST packaging.${script} PROPERTY ENVIRONMENT
                 SOURCE=${PROJECT_SOURCE_DIR} BUILT=${PROJECT_BINARY_DIR}
                 STAND_IN=$<TARGET_FILE:cudrv_stand_in>)
endforeach()
