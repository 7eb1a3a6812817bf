# For run_wrapper.py and the bindings' benchmarks. None of it is a test.
if(NOT WIN32)
    add_library(noop_driver MODULE EXCLUDE_FROM_ALL noop_driver.c)
    target_link_libraries(noop_driver PRIVATE cudrv_internal_headers)
    add_executable(wrapper_cost EXCLUDE_FROM_ALL wrapper_cost.c)
    target_link_libraries(wrapper_cost PRIVATE cudrv)
endif()
