cudrv_add_conformance_test(engine_random_kernels SOURCES random_kernels.c NO_STAND_IN
                           LIBRARIES cudrv_test_support)
if(NOT CUDRV_CPU)
    return()
endif()

foreach(topic kernel_bugs refusals limits)
    cudrv_add_test(engine_${topic} SOURCES ${topic}.c LIBRARIES cudrv_test_support
                   DEFINITIONS SANITIZED=$<BOOL:${sanitized}>)
endforeach()
foreach(topic lane_loops support_table)
    cudrv_add_test(engine_${topic} SOURCES ${topic}.c LIBRARIES cudrv_test_support INTERNAL)
endforeach()
