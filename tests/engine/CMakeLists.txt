cudrv_add_conformance_test(engine_random_kernels SOURCES random_kernels.c NO_STAND_IN
                           LIBRARIES cudrv_isa_harness)
cudrv_add_ptxas_test(engine_random_kernels)
if(NOT CUDRV_CPU)
    return()
endif()

cudrv_add_test(engine_kernel_bugs SOURCES kernel_bugs.c LIBRARIES cudrv_isa_harness)
cudrv_add_ptxas_test(engine_kernel_bugs)
foreach(topic refusals limits)
    cudrv_add_test(engine_${topic} SOURCES ${topic}.c LIBRARIES cudrv_test_support
                   DEFINITIONS SANITIZED=$<BOOL:${sanitized}>)
endforeach()
foreach(topic lane_loops support_table)
    cudrv_add_test(engine_${topic} SOURCES ${topic}.c LIBRARIES cudrv_test_support INTERNAL)
endforeach()
