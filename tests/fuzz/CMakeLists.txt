if(NOT CUDRV_CPU)
    return()
endif()

# The library must have been compiled with -fsanitize=fuzzer-no-link; fuzz.sh sees to that.
foreach(target load run)
    add_executable(fuzz_${target} EXCLUDE_FROM_ALL ${target}.c target.c mutator.c)
    target_link_libraries(fuzz_${target} PRIVATE cudrv_internal)
    target_include_directories(fuzz_${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()

# The run target loads too, so it replays the findings of both. Two ordinary modules keep it
# working while there are none.
file(GLOB findings CONFIGURE_DEPENDS findings/*)
cudrv_add_test(fuzz_findings SOURCES replay.c run.c target.c LIBRARIES cudrv_test_support
               ARGS ${findings} ${PROJECT_SOURCE_DIR}/tests/support/kernels.ptx
                    ${PROJECT_SOURCE_DIR}/tests/bench/speed/kernels.ptx)
