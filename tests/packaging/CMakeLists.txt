# Each script uses cudrv as another project would. Most build the library afresh, so they run
# only in `ctest -C packaging`, which is `make test-packaging`.
if(NOT CUDRV_CPU OR sanitized OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
    return()
endif()

foreach(script add_subdirectory embed fetch_content installed size tutorial)
    cudrv_add_script_test(packaging.${script} ${script}.sh CONFIGURATIONS packaging)
    set_tests_properties(packaging.${script} PROPERTIES LABELS packaging)
endforeach()
