if(NOT CUDRV_CPU)
    return()
endif()

cudrv_add_test(unloading INTERNAL SOURCES unloading.c LIBRARIES cudrv_test_support
               DEFINITIONS "SHARED_LIBRARY=\"$<TARGET_FILE:cudrv>\"")
add_dependencies(test_unloading cudrv)

if(NOT WIN32)
    return()
elseif(NOT CMAKE_CROSSCOMPILING)
    cudrv_skip_test(windows "its scripts are for a cross compiler and Wine")
    return()
endif()

foreach(topic driver libraries tutorial)
    cudrv_add_script_test(windows.${topic} windows_${topic}.sh)
endforeach()
# Other tests would find the driver that it installs.
set_tests_properties(windows.driver PROPERTIES RUN_SERIAL ON)
