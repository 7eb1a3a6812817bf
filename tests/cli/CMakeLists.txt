# Python's parser judges the JSON.
if(CMAKE_HOST_WIN32 OR NOT WIN32)
    find_program(CUDRV_PYTHON NAMES python3 python)
endif()

add_library(cli_test_support INTERFACE)
target_compile_definitions(cli_test_support INTERFACE
                           "CUDRV_COMMAND=\"$<TARGET_FILE:cudrv_cli>\""
                           "PYTHON=\"$<$<BOOL:${CUDRV_PYTHON}>:${CUDRV_PYTHON}>\"")
add_dependencies(cli_test_support cudrv_cli)

cudrv_add_test(cli_usage SOURCES test_usage.c LIBRARIES cli_test_support cudrv_test_support)
if(CUDRV_CPU)
    cudrv_add_test(cli_check SOURCES test_check.c LIBRARIES cli_test_support cudrv_test_support)
    cudrv_add_test(cli_info SOURCES test_info.c LIBRARIES cli_test_support cudrv_test_support
                   DEFINITIONS "STAND_IN=\"$<TARGET_FILE:cudrv_stand_in>\"")
    add_dependencies(test_cli_info cudrv_stand_in)
endif()
if(CUDRV_CPU AND UNIX AND NOT CMAKE_CROSSCOMPILING)
    cudrv_add_test(cli_run SOURCES test_run.c LIBRARIES cli_test_support cudrv_test_support)
else()
    cudrv_skip_test(cli_run "it needs the CPU device, in a native build for Linux")
endif()
